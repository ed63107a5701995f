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
