"""One set of connection settings, from arguments and `CONTEXTLOOP_*` variables."""

import dataclasses
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import urlsplit

from contextloop._errors import InvalidSetting

PASSWORD_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
OAUTH_MECHANISM = "OAUTHBEARER"

# No dots: the ACL prefix `a.` would otherwise cover the namespace `a.b` as well.
_NAMESPACE = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}")
_BROKER = re.compile(r"(?P<host>[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::(?P<port>[0-9]{1,5}))?")
_BOOLEANS = {"1": True, "true": True, "yes": True, "on": True}
_BOOLEANS |= {"0": False, "false": False, "no": False, "off": False}

_CONNECTION_PROPERTIES = re.compile(
    r"bootstrap\.servers|metadata\.broker\.list|security\.protocol|sasl\..*"
    r"|ssl\.(ca|certificate|key|keystore)\..*|enable\.ssl\.certificate\.verification"
)
_GUARANTEE_PROPERTIES = re.compile(
    r"(request\.required\.)?acks|partitioner|isolation\.level|transactional\.id|group\.id|auto\.offset\.reset"
    r"|enable\.(idempotence|gapless\.guarantee|auto\.commit|partition\.eof)|allow\.auto\.create\.topics"
)


def variable(setting: str) -> str:
    """The environment variable of a setting."""
    return f"CONTEXTLOOP_{setting.upper()}"


def _label(setting: str) -> str:
    return f"{setting} ({variable(setting)})"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Where Kafka and the registry are, and who we are to them. `repr` leaves out whatever may be secret."""

    brokers: str = "localhost:9092"
    namespace: str = "contextloop"
    tls: bool = False
    tls_ca_file: str = ""
    tls_cert_file: str = ""
    tls_key_file: str = ""
    tls_key_password: str = field(default="", repr=False)
    sasl_mechanism: str = ""
    sasl_username: str = ""
    sasl_password: str = field(default="", repr=False)
    oauth_token_url: str = ""
    oauth_client_id: str = ""
    oauth_client_secret: str = field(default="", repr=False)
    oauth_scope: str = ""
    oauth_token_file: str = ""
    kafka_properties: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    registry_url: str = ""
    registry_username: str = ""
    registry_password: str = field(default="", repr=False)
    registry_token: str = field(default="", repr=False)
    registry_ca_file: str = ""

    @classmethod
    def load(cls, environ: Mapping[str, str] = os.environ, /, **given: Any) -> Self:
        """Take each setting from `given` unless it is None, else from its variable, else its default."""
        names = [setting.name for setting in dataclasses.fields(cls)]
        for name in given.keys() - names:
            import difflib

            close = difflib.get_close_matches(name, names, 1)
            hint = f"did you mean {close[0]}?" if close else f"the settings are {', '.join(names)}"
            raise InvalidSetting(f"there is no setting {name!r}; {hint}")
        values = {name: text for name in names if (text := environ.get(variable(name), "")).strip()}
        values |= {name: value for name, value in given.items() if value is not None}
        return cls(**{name: _parse(name, value) for name, value in values.items()})

    def __post_init__(self) -> None:
        if not _NAMESPACE.fullmatch(self.namespace):
            raise InvalidSetting(
                f"{_label('namespace')} is {self.namespace!r}; use up to 100 letters, digits, '-' and '_', "
                "starting with a letter or digit"
            )
        self._check_files_and_urls()
        self._check_sasl()
        self._check_properties()
        self._need("tls_key_file", "tls_cert_file")
        self._need("tls_cert_file", "tls_key_file")
        self._need("registry_username", "registry_password")
        self._need("registry_password", "registry_username")

    def name(self, suffix: str) -> str:
        """The full name of a topic, consumer group or transactional id in this namespace."""
        return f"{self.namespace}.{suffix}"

    @property
    def uses_gateway(self) -> bool:
        """Whether `brokers` is the URL of a gateway, which only a client may use."""
        return self.brokers.lower().startswith(("http://", "https://"))

    @property
    def uses_tls(self) -> bool:
        return self.tls or bool(self.tls_ca_file or self.tls_cert_file)

    @property
    def security_protocol(self) -> str:
        if self.sasl_mechanism:
            return "SASL_SSL" if self.uses_tls else "SASL_PLAINTEXT"
        return "SSL" if self.uses_tls else "PLAINTEXT"

    def broker_list(self) -> list[str]:
        """Each broker as `host:port`.

        This is checked on use, since for a client `brokers` may instead be the URL of a gateway.
        """
        addresses = self.brokers.replace(",", " ").split()
        return [_broker(address) for address in addresses or [""]]

    def environment(self) -> dict[str, str]:
        """The variables, secrets included, from which a child process loads these same settings."""
        values = {setting.name: getattr(self, setting.name) for setting in dataclasses.fields(self)}
        values["tls"] = str(self.tls).lower()
        values["kafka_properties"] = shlex.join(f"{k}={v}" for k, v in self.kafka_properties.items())
        return {variable(name): value for name, value in values.items()}

    def _need(self, present: str, *others: str) -> None:
        for other in others:
            if getattr(self, present) and not getattr(self, other):
                raise InvalidSetting(f"{_label(present)} is set, so {_label(other)} must be set too")

    def _check_files_and_urls(self) -> None:
        for name, value in vars(self).items():
            if name.endswith("_file") and value and not _is_readable(value):
                shown = "the contents of a file" if "\n" in value or len(value) > 300 else repr(value)
                raise InvalidSetting(f"{_label(name)} is {shown}; expected the path of a readable file")
            if name.endswith("_url") and value:
                _check_url(name, value)

    def _check_sasl(self) -> None:
        if self.sasl_mechanism in PASSWORD_MECHANISMS:
            self._need("sasl_mechanism", "sasl_username", "sasl_password")
        elif self.sasl_mechanism == OAUTH_MECHANISM:
            if bool(self.oauth_token_url) == bool(self.oauth_token_file):
                raise InvalidSetting(
                    f"OAUTHBEARER needs either {_label('oauth_token_url')} or {_label('oauth_token_file')}"
                )
            self._need("oauth_token_url", "oauth_client_id", "oauth_client_secret")
        elif self.sasl_mechanism:
            raise InvalidSetting(
                f"{_label('sasl_mechanism')} is {self.sasl_mechanism!r}; "
                f"use {', '.join(PASSWORD_MECHANISMS)} or {OAUTH_MECHANISM}"
            )
        for credential in ("sasl_username", "sasl_password", "oauth_token_url", "oauth_token_file"):
            self._need(credential, "sasl_mechanism")

    def _check_properties(self) -> None:
        for name in self.kafka_properties:
            if _CONNECTION_PROPERTIES.fullmatch(name):
                raise InvalidSetting(
                    f"{_label('kafka_properties')} sets {name}, which would reach only one of the two Kafka "
                    "clients; use the brokers, tls_*, sasl_* and oauth_* settings"
                )
            if _GUARANTEE_PROPERTIES.fullmatch(name):
                raise InvalidSetting(
                    f"{_label('kafka_properties')} sets {name}, on which exactly-once delivery rests; "
                    "leave it out"
                )


def _parse(name: str, value: Any) -> Any:
    if name == "kafka_properties":
        return _properties(value)
    if name == "tls":
        word = str(value).strip().lower()
        if word not in _BOOLEANS:
            raise InvalidSetting(f"{_label(name)} is {value!r}; use true or false")
        return _BOOLEANS[word]
    if name == "brokers" and isinstance(value, list | tuple):
        return ",".join(value)
    if name.endswith(("_password", "_secret")):
        # A secret made from a file often ends in a newline; spaces may be meant.
        return str(value).rstrip("\r\n")
    text = str(value).strip()
    return text.upper() if name == "sasl_mechanism" else text


def _properties(value: str | Mapping[str, object]) -> dict[str, str]:
    if not isinstance(value, str):
        return {
            name: str(item).lower() if isinstance(item, bool) else str(item) for name, item in value.items()
        }
    try:
        return dict(pair.split("=", 1) for pair in shlex.split(value))
    except ValueError:
        raise InvalidSetting(
            f"{_label('kafka_properties')} is malformed; expected name=value pairs with spaces between them, "
            "such as 'client.rack=eu-1a linger.ms=2'"
        ) from None


def _broker(address: str) -> str:
    match = _BROKER.fullmatch(address)
    if not match or not 0 < int(match["port"] or 9092) < 65536:
        shown = address.rpartition("@")[2]
        raise InvalidSetting(
            f"{_label('brokers')} has {shown!r}; expected Kafka brokers as host:port, separated by commas"
        )
    return f"{match['host']}:{match['port'] or 9092}"


def _is_readable(file: str) -> bool:
    return os.path.isfile(file) and os.access(file, os.R_OK)  # noqa: PTH113 (pathlib is slow to import)


def _check_url(name: str, url: str) -> None:
    if "@" in url:
        raise InvalidSetting(f"{_label(name)} holds credentials; give them in their own settings")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise InvalidSetting(
            f"{_label(name)} is {url!r}; expected a URL that starts with http:// or https://"
        )
