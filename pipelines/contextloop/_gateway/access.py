"""Who may do what: tokens and their rights, and the hosts and origins that requests may come by.

A page on another site can make a browser send requests to a gateway on its own machine or network. The
Origin check stops those, and the Host check stops a page that points its own DNS name at the gateway.
"""

import hashlib
import ipaddress
import re
from collections.abc import Mapping, Sequence
from enum import IntEnum
from fnmatch import fnmatchcase

from contextloop._errors import InvalidSetting
from contextloop._events.conditions import is_condition_digest
from contextloop._events.types import REVIEW, Event, WrittenPlaybook
from contextloop._gateway.refusals import Refusal


def needs_admin(event: Event) -> bool:
    """This holds for every route. Advice on a failure needs only the write right."""
    if isinstance(rule := event.payload, WrittenPlaybook):
        return (
            bool(rule.action)
            or rule.when.condition is not None
            or is_condition_digest((rule.when.error or "").strip().lower())
        )
    return event.type in ("forget", REVIEW)


_HOST = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[\w.*-]+?)\.?)(?::\d{1,5})?")
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[\w.:\[\]-]+")
_TOKEN = re.compile(r"[!-~]+")


class Right(IntEnum):
    """Each includes those before it."""

    NONE = 0
    READ = 1
    WRITE = 2
    ADMIN = 3

    def require(self, needed: "Right") -> None:
        if self == Right.NONE:
            raise Refusal(401, "the token is missing or unknown; send `Authorization: Bearer <token>`")
        if self < needed:
            held, wanted = self.name.lower(), needed.name.lower()
            raise Refusal(403, f"the token has the {held} right, and this needs {wanted}")


# Weakest last, so that a token listed twice gets the lesser right.
_VARIABLES = {
    "CONTEXTLOOP_TOKEN": Right.ADMIN,
    "CONTEXTLOOP_ADMIN_TOKENS": Right.ADMIN,
    "CONTEXTLOOP_WRITE_TOKENS": Right.WRITE,
    "CONTEXTLOOP_READ_TOKENS": Right.READ,
}


class Access:
    """The rules of a gateway that listens on `host`. Raises `InvalidSetting` if they would leave it open."""

    def __init__(
        self,
        environ: Mapping[str, str],
        host: str,
        *,
        no_auth: bool = False,
        allowed_hosts: Sequence[str] = (),
        allowed_origins: Sequence[str] = (),
    ) -> None:
        self._rights = _read_tokens(environ)
        self.github_secret = environ.get("CONTEXTLOOP_GITHUB_SECRET", "").strip()
        if self._rights and no_auth:
            raise InvalidSetting("--no-auth is given and tokens are set; leave out one or the other")
        if not (self._rights or no_auth or _is_loopback(host)):
            raise InvalidSetting(
                f"--host {host} is not loopback and there is no token, so anyone who can reach it could "
                "read and write all context. Set CONTEXTLOOP_TOKEN, or pass --no-auth"
            )
        self.origins = [_allowed_origin(origin) for origin in allowed_origins]
        self._hosts = ["localhost", *map(_allowed_host, allowed_hosts)]
        if self._rights and not allowed_hosts and not _is_loopback(host):
            self._hosts.append("*")

    @property
    def has_tokens(self) -> bool:
        return bool(self._rights)

    def right(self, token: str | None) -> Right:
        if not self._rights:
            return Right.ADMIN
        return self._rights.get(_digest(token or ""), Right.NONE)

    def check_source(self, host: str, origin: str | None) -> None:
        """Refuse a request with these headers unless they are allowed."""
        host = host.lower()
        name = _host_name(host)
        if not (name and (_is_address(name) or any(fnmatchcase(name, each) for each in self._hosts))):
            raise Refusal(403, f"the Host {host[:100]!r} is not allowed; add it to --allowed-hosts")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}", *self.origins):
            raise Refusal(403, f"the Origin {origin[:100]!r} is not allowed; add it to --allowed-origins")


def _read_tokens(environ: Mapping[str, str]) -> dict[bytes, Right]:
    """Tokens are kept by digest, so that the time a lookup takes says nothing of a token."""
    rights = {}
    for variable, right in _VARIABLES.items():
        text = environ.get(variable, "").removeprefix("\ufeff").strip()
        for token in filter(None, re.split(r"[\s,]+", text) if variable.endswith("S") else [text]):
            if not _TOKEN.fullmatch(token):
                raise InvalidSetting(f"{variable} holds a token that is not printable ASCII without spaces")
            rights[_digest(token)] = right
    return rights


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def _host_name(host: str) -> str | None:
    match = _HOST.fullmatch(host)
    return match["address"] or match["name"] if match else None


def _allowed_host(host: str) -> str:
    if name := _host_name(host.lower()):
        return name
    raise InvalidSetting(f"--allowed-hosts has {host!r}; expected a name such as loop.example or *.example")


def _allowed_origin(origin: str) -> str:
    if _ORIGIN.fullmatch(plain := origin.lower().rstrip("/")):
        return plain
    raise InvalidSetting(f"--allowed-origins has {origin!r}; expected an origin such as https://app.example")


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _is_loopback(host: str) -> bool:
    return ipaddress.ip_address(host).is_loopback if _is_address(host) else host.lower() == "localhost"
