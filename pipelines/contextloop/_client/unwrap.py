"""Lets code that may not import `aio` take either a synchronous client or an asyncio one."""

from typing import Protocol

from contextloop._client.client import Client


class _Wrapper(Protocol):
    _sync: Client


AnyClient = Client | _Wrapper


def unwrap_client(client: AnyClient) -> Client:
    """The synchronous client: the one given, or the one inside an `aio.Client`."""
    if isinstance(found := getattr(client, "_sync", client), Client):
        return found
    raise TypeError(f"expected a client from `contextloop.connect`, not {client!r}")
