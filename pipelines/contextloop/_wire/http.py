"""Small JSON calls over HTTP, to the schema registry and the OAuth token endpoint."""

import base64
import http.client
import json
import ssl
import urllib.error
import urllib.request
from collections.abc import Mapping
from typing import Any

from contextloop._errors import Unavailable

_MAX_ANSWER_BYTES = 4 << 20


def basic_authorization(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def call(
    server: str,
    url: str,
    *,
    body: bytes | None = None,
    headers: Mapping[str, str],
    ca_file: str,
    timeout: float,
) -> tuple[int, dict[str, Any]]:
    """GET, or POST `body`. Returns the status and the JSON object answered, which is empty if there is none.

    Raises `Unavailable`, naming `server`, when there is no answer.
    """
    request = urllib.request.Request(url, body)
    for name, value in headers.items():
        # Credentials must not follow a redirect to another host.
        request.add_unredirected_header(name, value)
    try:
        context = None
        if ca_file:
            context = ssl.create_default_context()
            context.load_verify_locations(ca_file)
        try:
            response = urllib.request.urlopen(request, timeout=timeout, context=context)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.status, _json_object(response.read(_MAX_ANSWER_BYTES))
    except (OSError, http.client.HTTPException) as error:
        raise Unavailable(f"could not reach {server} at {url}: {getattr(error, 'reason', error)}") from None


def _json_object(data: bytes) -> dict[str, Any]:
    try:
        answer = json.loads(data)
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}
