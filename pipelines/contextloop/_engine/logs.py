"""A worker's log: one JSON object a line, on standard error."""

import json
import logging
from datetime import UTC, datetime

from contextloop._wire.settings import Settings

# Their debug output holds whole records and SASL exchanges, so it is never turned on.
_LIBRARIES = ("aiokafka", "asyncio", "faust", "mode")
# A shorter secret would blank out parts of ordinary words, which gives it away.
_MIN_SECRET_LENGTH = 6


class JsonFormatter(logging.Formatter):
    """Blanks out the secrets of the settings, whichever library may have repeated them."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        named = {**vars(settings), **settings.kafka_properties}
        self._secrets = [
            value
            for name, value in named.items()
            if name.endswith(("password", "secret", "token")) and len(value) >= _MIN_SECRET_LENGTH
        ]

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._blank(record.getMessage()),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[0]:
            entry["exception"] = self._blank(self.formatException(record.exc_info))
        return json.dumps(entry, separators=(",", ":"))

    def _blank(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text


def _is_news(record: logging.LogRecord) -> bool:
    """Faust's services each announce their start, and librdkafka remarks on a setting of our choosing."""
    message = record.getMessage()
    return not (message.endswith("]: Starting...") or "enable.gapless.guarantee is experimental" in message)


def log_as_json(settings: Settings, level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(settings))
    handler.addFilter(_is_news)
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    # It warns whenever a backlog makes a timer late.
    logging.getLogger("mode.timers").setLevel(logging.ERROR)
    chosen = logging.getLogger().level
    for library in _LIBRARIES:
        logging.getLogger(library).setLevel(
            logging.INFO if chosen == logging.DEBUG else max(chosen, logging.WARNING)
        )
