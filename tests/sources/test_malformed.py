"""Whatever a sender gets wrong, a source gives events that can be stored, or raises `InvalidEvent`."""

import contextlib
import copy
import json
import random

import pytest

from contextloop._errors import InvalidEvent
from contextloop._events.validation import Validator
from contextloop._sources import alertmanager, claude_code, cloudevents, github, otlp
from contextloop._sources.files import Problem, read_file
from contextloop._wire import codec
from tests.sources import agent_samples, samples
from tests.sources.test_otlp import protobuf, recorded

ODD = [
    None,
    True,
    -1,
    2**70,
    1e308,
    "",
    " ",
    "\0",
    "é" * 600,
    "\ud800",
    "{",
    [],
    [[]],
    [{}],
    {},
    {"type": []},
]
TAGS = [{"key": "gen_ai.operation.name", "value": "execute_tool"}, {"key": "input.value", "value": "{}"}]
JAEGER = {
    "data": [{"traceID": "a", "spans": [{"traceID": "a", "spanID": "b", "startTime": 1, "tags": TAGS}]}]
}
VALIDATE = Validator().validate


def from_github(kind):
    return lambda body: github.from_github({"x-github-event": kind}, body)


BODIES = {
    "alertmanager": (alertmanager.from_alertmanager, samples.NOTIFICATION),
    "cloudevents": (
        lambda body: cloudevents.from_cloudevents({}, body),
        [samples.CLOUDEVENT, samples.CDEVENT],
    ),
    "hook": (lambda body: claude_code.from_hook(claude_code.parse_hook(body)), samples.HOOK),
    "otlp": (lambda body: otlp.from_otlp(body, protobuf=False), recorded("openinference_langchain_raises")),
    **{kind: (from_github(kind), sample) for kind, sample in samples.GITHUB.items()},
}
FILES = {
    "chat": {"messages": samples.CHAT, "session_id": "s", "scope": "eu", "reward": 1},
    "responses": samples.RESPONSES,
    "anthropic": samples.ANTHROPIC,
    "log": samples.CLAUDE_LOG[3:6],
    "jaeger": JAEGER,
    "bedrock": agent_samples.BEDROCK,
    "gemini api": agent_samples.GEMINI_API,
    "ai sdk": agent_samples.recorded("ai_sdk_ui.json")[0],
    "atif": agent_samples.ATIF,
    "langfuse": agent_samples.LANGFUSE,
    "openhands": agent_samples.OPENHANDS[:3],
    "swe-agent": agent_samples.SWE_AGENT,
    "mini-swe-agent": agent_samples.MINI_SWE_AGENT,
    "codex": agent_samples.recorded("codex_exec.jsonl")[:5],
}


def mutants(value):
    """The value with each of its parts, in turn, left out or replaced by each odd value."""
    yield from ODD
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        shorter = copy.copy(value)
        del shorter[key]
        yield shorter
        for mutant in mutants(value[key]):
            changed = copy.copy(value)
            changed[key] = mutant
            yield changed


def damaged(data, count):
    chance = random.Random(7)
    for _ in range(count):
        at = chance.randrange(len(data))
        yield data[:at] + chance.randbytes(chance.randrange(3)) + data[at + chance.choice([0, 1, 1, 9999]) :]


def stored(read, body):
    with contextlib.suppress(InvalidEvent):
        return [codec.encode(VALIDATE(event)) for event in read(body)]
    return None


@pytest.mark.parametrize("source", BODIES)
def test_a_malformed_body(source):
    read, sample = BODIES[source]
    bodies = [json.dumps(mutant).encode() for mutant in mutants(sample)]
    bodies += [*damaged(json.dumps(sample).encode(), 200), b"[" * 100_000, b"\xff"]
    assert {stored(read, body) is None for body in bodies} == {True, False}


def test_damaged_protobuf():
    bodies = damaged(protobuf(recorded("openinference_langchain_raises")), 1000)
    assert {stored(lambda data: otlp.from_otlp(data, protobuf=True), body) is None for body in bodies} == {
        True,
        False,
    }


@pytest.mark.parametrize("kind", FILES)
def test_a_malformed_file(tmp_path, kind):
    lines = [json.dumps(mutant).encode() for mutant in mutants(FILES[kind])]
    (tmp_path / "in").write_bytes(b"\n".join([*lines, *damaged(json.dumps(FILES[kind]).encode(), 200)]))
    items = list(read_file(str(tmp_path / "in")))
    events = [codec.encode(item) for item in items if not isinstance(item, Problem)]
    assert 0 < len(events) < len(items)
