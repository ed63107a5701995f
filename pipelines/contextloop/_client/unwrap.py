"""Lets code that sits below `aio` take either kind of client."""

from typing import Protocol

from contextloop._client.client import Client


class _Wrapper(Protocol):
    _sync: Client


AnyClient = Client | _Wrapper


def unwrap_client(client: AnyClient) -> Client:
    if isinstance(found := getattr(client, "_sync", client), Client):
        return found
    raise TypeError(f"expected a client from `contextloop.connect`, not {client!r}")
