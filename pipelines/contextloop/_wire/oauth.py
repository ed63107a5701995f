"""OAUTHBEARER tokens, for both Kafka clients."""

import time
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote_plus, urlencode

from contextloop._errors import Unavailable
from contextloop._wire import http
from contextloop._wire.settings import Settings

# For a token that does not say how long it lasts. A file is read again this often, as it may be rotated.
_ASSUMED_LIFETIME = 60.0


class Token(NamedTuple):
    value: str
    expires: float
    """Seconds since the Unix epoch."""


def fetch_token(settings: Settings) -> Token:
    """Read the token file, or ask the token endpoint with the client credentials grant."""
    if settings.oauth_token_file:
        value = Path(settings.oauth_token_file).read_text(encoding="utf-8-sig").strip()
        return Token(value, time.time() + _ASSUMED_LIFETIME)

    form = {"grant_type": "client_credentials"}
    if settings.oauth_scope:
        form["scope"] = settings.oauth_scope
    credentials = quote_plus(settings.oauth_client_id), quote_plus(settings.oauth_client_secret)
    status, answer = http.call(
        "the OAuth token endpoint",
        settings.oauth_token_url,
        body=urlencode(form).encode(),
        headers={"Authorization": http.basic_authorization(*credentials), "Accept": "application/json"},
        ca_file=settings.tls_ca_file,
        timeout=5,
    )
    if status != 200 or "access_token" not in answer:
        raise Unavailable(
            f"the OAuth token endpoint {settings.oauth_token_url} answered {status} with no token for client "
            f"{settings.oauth_client_id!r}; check oauth_client_id, oauth_client_secret and oauth_scope"
        )
    return Token(answer["access_token"], time.time() + float(answer.get("expires_in") or _ASSUMED_LIFETIME))
