import subprocess
import sys

import pytest

from contextloop._bridge.config import load
from contextloop._errors import InvalidSetting
from contextloop._local.process import free_ports

FILE = """
sources:
  - topic: prices  # café
    map: {type: fact, subject: "product/{sku}"}
  - {stream: events, start: latest}
"""


@pytest.mark.parametrize(
    "content", [FILE.encode(), FILE.replace("\n", "\r\n").encode("utf-8-sig"), FILE.encode("utf-16")]
)
def test_a_file_is_read_however_it_was_saved(tmp_path, content):
    (tmp_path / "b.yaml").write_bytes(content)
    config = load(tmp_path / "b.yaml")
    assert (config.name, len(config.topics["prices"].rules), config.streams["events"].from_start) == (
        "default",
        1,
        False,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "sources: is required"),
        ("sources: []", "sources: is empty"),
        ("sources: [", "line 1"),
        ("sources: [{topic: a, fromat: json}]", "unknown field `fromat`"),
        ("sources: [{topic: a, format: xml}]", r"sources\[0\].format: .*json, avro"),
        ("sources: [{topic: a, stream: b}]", "either `topic` or `stream`"),
        ("sources: [{topic: a}, {topic: a}]", r"sources\[1\]: a is listed twice"),
        ("sources: [{stream: a, format: otlp}]", "field: is required"),
        ("sources: [{topic: a, format: otlp, map: {type: a, subject: b}}]", "otlp needs none"),
        (
            "sources: [{topic: a, map: [{type: a, subject: {id}}]}]",
            r"map\[0\].subject: YAML reads bare braces",
        ),
        ("sources: [{topic: a, map: {type: a, subject: {a: {b: c}}}}]", "subject: expected text"),
        ("{name: a b, sources: [{topic: a}]}", "name: expected"),
    ],
)
def test_a_bad_file_is_refused_with_the_place(tmp_path, text, message):
    (tmp_path / "b.yaml").write_text(text)
    with pytest.raises(InvalidSetting, match=f"b.yaml: .*{message}"):
        load(tmp_path / "b.yaml")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{topic: absent}", "cannot read topic absent"),
        ("{topic: a, format: avro}", "CONTEXTLOOP_REGISTRY_URL"),
        ("{topic: NAMESPACE.events}", "would never end"),
        ("{stream: a}", "could not use Redis"),
    ],
)
def test_what_is_missing_stops_the_bridge_at_its_start(settings, tmp_path, source, message):
    (tmp_path / "b.yaml").write_text(f"sources: [{source.replace('NAMESPACE', settings.namespace)}]")
    options = [
        "--config",
        tmp_path / "b.yaml",
        "--redis-url",
        f"redis://:hunter2@127.0.0.1:{free_ports(1)[0]}",
    ]
    command = [sys.executable, "-m", "contextloop", "bridge", *options]
    done = subprocess.run(command, env=settings.environment(), capture_output=True, text=True)
    assert (done.returncode, message in done.stderr, "hunter2" in done.stderr) == (1, True, False), (
        done.stderr
    )
