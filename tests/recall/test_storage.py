"""The stored index across restarts, and the model that it is made with."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import apsw
import huggingface_hub
import pytest

import contextloop
from contextloop import Client, InvalidSetting, Recall, Unavailable
from contextloop._recall.options import DEFAULT_MODEL
from contextloop.testing._transport import MemoryTransport
from tests.support.recall import finish_run, found, write


@pytest.fixture
def topics():
    """What outlives a client."""
    transport = MemoryTransport()
    with Client(transport) as writer:
        write(writer, "doc/parking", "visitors", "Park in the basement")
        finish_run(writer, "1", "looked up zanzibar", owner="user/alice")
    return transport


@pytest.fixture
def start(topics, tmp_path):
    return lambda **options: Client(topics, recall=Recall(directory=tmp_path / "index", **options))


@pytest.fixture
def stored(start, tmp_path):
    with start() as client:
        assert found(client, "zanzibar", owner="*") == ["run/1"]
    return tmp_path / "index" / "recall.sqlite"


@pytest.fixture
def embedded(embedder, monkeypatch):
    texts, embed = [], embedder.embed
    monkeypatch.setattr(embedder, "embed", lambda text: texts.append(text) or embed(text))
    return texts


def on_disk(path):
    return b"".join(each.read_bytes() for each in path.parent.iterdir())


def test_a_restart_embeds_only_what_changed_meanwhile(topics, start, stored, embedded):
    write(Client(topics), "doc/parking", "staff", "Park on the roof")
    with start() as client:
        assert found(client, "parking") == ["doc/parking"] * 2
    assert embedded == ["parking staff: Park on the roof", "parking"]


@pytest.mark.parametrize("running", [True, False], ids=["while running", "while stopped"])
def test_what_is_forgotten_leaves_the_disk(topics, start, stored, running):
    assert b"zanzibar" in on_disk(stored)
    if not running:
        Client(topics).forget("user/alice")
    with start() as client:
        if running:
            assert found(client, "zanzibar", owner="*") == ["run/1"]
            Client(topics).forget("user/alice")
        assert found(client, "zanzibar", owner="*") == []
        assert b"zanzibar" not in on_disk(stored)


def test_the_index_is_not_emptied_while_the_topics_are_still_loading(start, stored, monkeypatch):
    monkeypatch.setattr(MemoryTransport, "loaded", False)
    monkeypatch.setattr(MemoryTransport, "snapshot", lambda self, subject: None)
    with start() as client, pytest.raises(Unavailable, match="until the client has loaded"):
        client.recall("zanzibar", timeout=120)
    assert b"zanzibar" in on_disk(stored)


def run_sql(path, sql):
    db = apsw.Connection(str(path))
    db.execute(sql)
    db.close()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: run_sql(path, "PRAGMA user_version = 99"),
        lambda path: run_sql(path, "UPDATE made_with SET model = 'another'"),
        lambda path: path.write_bytes(b"not a database" * 1000),
        lambda path: path.write_bytes(path.read_bytes()[:20_000]),
    ],
    ids=["format", "model", "garbage", "truncated"],
)
def test_an_index_that_cannot_be_used_is_rebuilt(start, stored, embedded, spoil):
    spoil(stored)
    with start() as client:
        assert found(client, "parking") == ["doc/parking"]
    assert "parking visitors: Park in the basement" in embedded


def test_two_clients_cannot_share_a_directory(start):
    with start() as first:
        assert found(first, "parking")
        with start() as second, pytest.raises(InvalidSetting, match="a directory of its own"):
            found(second, "parking")
        assert found(first, "parking")


def test_a_directory_that_is_a_file_is_named(start, tmp_path):
    (tmp_path / "index").touch()
    with start() as client, pytest.raises(InvalidSetting, match="could not open the recall index"):
        found(client, "parking")


def test_a_model_is_loaded_from_a_folder(start, tmp_path):
    fetched = Path(huggingface_hub.try_to_load_from_cache(DEFAULT_MODEL, "tokenizer.json")).parent
    shutil.copy(fetched / "tokenizer.json", tmp_path)
    shutil.copy(fetched / "onnx/model_quantized.onnx", tmp_path / "model.onnx")
    with start(model=tmp_path) as client:
        assert found(client, "where to leave my car") == ["doc/parking"]


def test_a_bad_model_is_named_and_the_fallback_takes_over(start, tmp_path):
    def refused(model, message):
        with start(model=model) as client, pytest.raises(InvalidSetting, match=message):
            found(client, "parking")

    refused(tmp_path / "absent", "is no folder")
    refused(tmp_path, "lacks a file")
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).write_text("{}")
    refused(tmp_path, "could not load")
    with start(model=tmp_path, fallback=lambda query, **_: [f"about {query}"]) as client:
        assert [hit.text for hit in client.recall("parking")] == ["about parking"]


def test_without_the_extra_recall_says_what_to_install(monkeypatch):
    for name in ("library", "index"):
        monkeypatch.delitem(sys.modules, f"contextloop._recall.{name}")
    monkeypatch.setitem(sys.modules, "apsw", None)
    with (
        contextloop.testing.connect() as client,
        pytest.raises(InvalidSetting, match=r"contextloop\[recall\]"),
    ):
        client.recall("anything")


def test_onnx_runtime_is_imported_only_once_its_telemetry_is_off(tmp_path):
    (tmp_path / "onnxruntime.py").write_text(
        "import os\nraise SystemExit(os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    script = f"from contextloop._recall.library import Embedder; Embedder({DEFAULT_MODEL!r})"
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    child = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True)
    assert child.stderr.splitlines()[-1] == b"1"
