import pytest

from contextloop import testing


@pytest.fixture(autouse=True)
def _no_traces(monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")


@pytest.fixture
def client():
    with testing.connect() as client:
        yield client


@pytest.fixture
def sent(client, monkeypatch):
    """The events that the client sends from now on."""
    events, send = [], client._transport.send
    monkeypatch.setattr(client._transport, "send", lambda event: (events.append(event), send(event)))
    return events
