import pytest

import contextloop
from contextloop._recall import library
from contextloop._recall.embedder import Embedder
from contextloop._recall.options import DEFAULT_MODEL


@pytest.fixture(scope="session")
def embedder():
    return Embedder(DEFAULT_MODEL)


@pytest.fixture(autouse=True)
def _load_the_model_once(monkeypatch, embedder):
    monkeypatch.setattr(
        library, "Embedder", lambda model: embedder if model == DEFAULT_MODEL else Embedder(model)
    )


@pytest.fixture
def client():
    with contextloop.testing.connect() as client:
        yield client
