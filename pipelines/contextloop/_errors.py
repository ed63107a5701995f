"""The errors that users can catch, divided by what has to be repaired."""


class ContextLoopError(Exception):
    """The base of every error that contextloop raises."""


class InvalidEvent(ContextLoopError, ValueError):
    """An event is malformed or past a limit. `field` names the part at fault, where there is one."""

    def __init__(self, reason: str, field: str = "") -> None:
        super().__init__(f"{field}: {reason}" if field else reason)
        self.reason = reason
        self.field = field


class InvalidSetting(ContextLoopError, ValueError):
    """A setting is wrong, or the topics do not match it."""


class Unavailable(ContextLoopError, ConnectionError):
    """Kafka, the schema registry or the gateway could not be reached in time, or refused us."""
