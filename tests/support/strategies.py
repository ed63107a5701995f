"""Hypothesis strategies for events in their JSON form."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from tests.support.scene import START

seeded = settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))

json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**53), 2**53)
    | st.floats(allow_nan=False)
    | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=6,
)
subjects = st.sampled_from(["run/1", "run/2", "ticket/1", "doc/a b"])
_text = st.text(max_size=40) | st.sampled_from(
    ["x\nOPEN forged since 14:00", 'a"\r\u2028FAILED b', "</context>"]
)
_name = st.sampled_from(["a", "b", "c\nFACT d"])
_goal = _text.map("Ship the parcel ".__add__)
_time = st.integers(START - 10**10, START)


def _typed(name, required, optional=None):
    return st.tuples(st.just(name), st.fixed_dictionaries(required, optional=optional or {}))


_payloads = st.one_of(
    _typed(
        "run_started",
        {},
        {
            "intent": _name,
            "reads": st.lists(subjects, max_size=2),
            "goal": _goal,
            "tools": st.lists(_name, max_size=2),
        },
    ),
    _typed("run_ended", {}, {"ok": st.booleans(), "summary": _text}),
    _typed("run_checkpoint", {"step": st.integers(0, 9), "state": json_values}),
    _typed(
        "tool_call",
        {"tool": _name, "ok": st.booleans()},
        {"arguments": json_values, "error": _text, "result": _text, "duration_ms": st.floats(0, 1e6)},
    ),
    _typed("fact", {"name": _name, "value": json_values}, {"ttl_seconds": st.floats(0, 1e5)}),
    _typed("link", {"relation": _name, "target": subjects}, {"removed": st.booleans()}),
    _typed("task", {"name": _name}, {"priority": st.integers(-3, 3), "due": _time, "done": st.booleans()}),
    _typed("change", {"kind": _name}, {"version": _text, "summary": _text}),
    _typed("incident", {"kind": _name, "status": st.sampled_from(["open", "resolved"])}, {"cause": _text}),
    _typed(
        "playbook",
        {
            "when": st.sampled_from([{"tool": "a"}, {"incident": "a"}]),
            "steps": st.lists(_name, min_size=1, max_size=2),
        },
    ),
    _typed("run_note", {"text": _goal}),
    st.tuples(st.sampled_from(["log", "user_message_sent", "ping"]), json_values | _text),
)
events = st.builds(
    lambda typed, envelope: {"type": typed[0], "payload": typed[1], **envelope},
    _payloads,
    st.fixed_dictionaries(
        {"subject": subjects},
        optional={
            "about": st.lists(subjects, max_size=2),
            "timestamp": _time,
            "share": st.sampled_from(["values", "common"]),
            "owner": st.sampled_from(["user/a", "user/b"]),
            "labels": st.fixed_dictionaries({"class": _text}),
        },
    ),
)
