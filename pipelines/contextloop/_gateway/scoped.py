"""The context of a subject that has no scope yet, as it would be in one. Nothing is recorded."""

from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from contextloop._client.client import Client
from contextloop._client.http.transport import GatewayTransport
from contextloop._client.reading import Context, Freshness, RenderOptions, read_view
from contextloop._client.transport import LocalTransport
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.view import View


def context_in(client: Client, subject: str, budget: int, scope: str) -> Context:
    context, transport = client.context(subject, budget=budget), client._transport
    if not scope or (context.snapshot and context.snapshot.scope):
        return context

    def read(view: View, freshness: Freshness) -> Context:
        scoped = _Scoped(view, subject, scope)
        return read_view(scoped, freshness, subject, transport.now(), RenderOptions(budget)).context

    if isinstance(transport, GatewayTransport):
        return transport._with_fresh_records(subject, read)
    assert isinstance(transport, LocalTransport)
    return read(transport.view, transport.freshness())


@dataclass
class _Scoped:
    """A view in which one subject has this scope."""

    view: View
    subject: str
    scope: str

    def snapshot(self, subject: str) -> Snapshot | None:
        found = self.view.snapshot(subject)
        return replace(found or Snapshot(subject), scope=self.scope) if subject == self.subject else found

    def __getattr__(self, name: str) -> Any:
        return getattr(self.view, name)
