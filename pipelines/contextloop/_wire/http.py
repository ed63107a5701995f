"""Small JSON calls over HTTP, to the schema registry, the OAuth token endpoint and a summariser.

urllib3 is imported on the first call, since most processes make none and would start more slowly for it.
"""

import base64
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urljoin, urlsplit

from contextloop._errors import Unavailable

if TYPE_CHECKING:
    import urllib3

_MAX_ANSWER_BYTES = 4 << 20
_MAX_REDIRECTS = 10
_REDIRECTS_THAT_RESEND_THE_BODY = (307, 308)
_FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def basic_authorization(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def root_cause(error: BaseException) -> BaseException:
    """The socket's or TLS's own error, such as "Connection refused", which urllib3 wraps in its own."""
    inner = error.__cause__ or next((each for each in error.args if isinstance(each, Exception)), None)
    return error if inner is None else root_cause(inner)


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

    It uses the environment's proxies. A redirect is followed by a GET without the headers or the body, which
    may hold credentials. Raises `Unavailable`, naming `server`, when there is no answer.
    """
    import urllib3

    target, headers = url, headers if body is None else {**_FORM, **headers}
    try:
        for _ in range(_MAX_REDIRECTS + 1):
            with _pools_for(target, ca_file) as pools:
                response = pools.request(
                    "GET" if body is None else "POST",
                    target,
                    body=body,
                    headers=headers,
                    timeout=timeout,
                    retries=False,
                    redirect=False,
                    preload_content=False,
                )
                with response:
                    data = response.read(_MAX_ANSWER_BYTES)
            location = response.get_redirect_location()
            if not location or (body is not None and response.status in _REDIRECTS_THAT_RESEND_THE_BODY):
                break
            target, headers, body = urljoin(target, location), {}, None
    except (OSError, urllib3.exceptions.HTTPError) as error:
        raise Unavailable(f"could not reach {server} at {url}: {root_cause(error)}") from None
    return response.status, _json_object(data)


def _pools_for(url: str, ca_file: str) -> "urllib3.PoolManager":
    """Connect directly, or through the proxy that `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` choose."""
    import ssl
    from urllib.request import getproxies, proxy_bypass

    import urllib3

    parts, tls = urlsplit(url), None
    if parts.scheme == "https":
        tls = ssl.create_default_context()
        if ca_file:
            tls.load_verify_locations(ca_file)
    address = getproxies().get(parts.scheme)
    if not address or proxy_bypass(parts.netloc):
        return urllib3.PoolManager(ssl_context=tls)
    proxy = urllib3.util.parse_url(address if "://" in address else f"http://{address}")
    if tls is not None:
        # As in Python's own urllib, a tunnel is asked for in plain HTTP, whatever the proxy's URL says.
        proxy = proxy._replace(scheme="http")
    username, _, password = map(unquote, (proxy.auth or "").partition(":"))
    credentials = {"Proxy-Authorization": basic_authorization(username, password)} if password else {}
    return urllib3.ProxyManager(proxy._replace(auth=None).url, proxy_headers=credentials, ssl_context=tls)


def _json_object(data: bytes) -> dict[str, Any]:
    try:
        answer = json.loads(data)
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}
