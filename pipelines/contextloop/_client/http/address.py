"""Where a gateway is, and who we are to it. `contextloop hook` needs this without the rest of the client."""

import contextlib
import os
import re
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, urlsplit

from contextloop._errors import InvalidSetting
from contextloop._wire.settings import Settings

if TYPE_CHECKING:
    import ssl


class Address:
    """`prefix` is the URL's path, and `tls` is None for plain HTTP."""

    def __init__(self, settings: Settings, token: str | None) -> None:
        self.url = settings.brokers.rstrip("/")
        parts = _split(self.url)
        self.netloc, self.prefix = parts.netloc, parts.path
        self.host, self.port = parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
        self.tls = _tls_context(settings) if parts.scheme == "https" else None
        self.headers = {"Content-Type": "application/json"}
        if token := (os.environ.get("CONTEXTLOOP_TOKEN", "") if token is None else token).strip():
            if not re.fullmatch(r"[!-~]+", token):
                raise InvalidSetting("the token (CONTEXTLOOP_TOKEN) must be printable ASCII without spaces")
            self.headers["Authorization"] = f"Bearer {token}"


def _split(url: str) -> SplitResult:
    """The URL must be printable ASCII with no `@`, since a password in it would show in error messages."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        is_plain = re.fullmatch(r"[!-?A-~]+", url) and re.fullmatch(r"[\w.:%\[\]-]+", parts.netloc)
        if is_plain and parts.hostname and parts.port != 0 and not (parts.query or parts.fragment):
            return parts
    shown = url.rpartition("@")[2].partition("?")[0]
    raise InvalidSetting(
        f"the gateway's URL at {shown!r} is malformed; expected one such as http://localhost:8080, "
        "with any token in `token` or CONTEXTLOOP_TOKEN"
    )


def _tls_context(settings: Settings) -> "ssl.SSLContext":
    import ssl

    try:
        context = ssl.create_default_context(cafile=settings.tls_ca_file or None)
        if settings.tls_cert_file:
            context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file, settings.tls_key_password)
    except ssl.SSLError as error:
        raise InvalidSetting(f"could not load the tls_* files: {error}") from None
    return context
