import pytest

from contextloop._sources.otlp import from_otlp_json
from contextloop._sources.span_goals import goal_in
from contextloop._sources.spans import from_spans
from tests.sources.test_otlp import AGENT, TOOL, calls, recorded, span

GOAL = "Where are orders 1 and 7?"
CHAIN = {"openinference.span.kind": "CHAIN"}


@pytest.mark.parametrize(
    ("name", "intent", "goal", "orders"),
    [
        ("openllmetry_langchain_agent", "support", GOAL, [1, 7, 7]),
        ("openinference_langchain_agent", None, GOAL, [1, 7, 7]),
        ("ai_sdk", "support", GOAL, [1, 7]),
        ("openllmetry_hand_off", "triage", None, [1, 7]),
        ("openinference_hand_off", "triage", None, [1, 7]),
    ],
)
def test_a_recorded_agent_is_one_run_with_its_tools_own_arguments(name, intent, goal, orders):
    events = from_otlp_json(recorded(name))
    assert [event.type for event in events] == ["run_started", *["tool_call"] * len(orders), "run_ended"]
    assert (events[0].payload.intent, events[0].payload.goal) == (intent, goal)
    assert [(call.tool, call.arguments, call.ok) for call in calls(events)] == [
        ("get_order", f'{{"order_id":{order}}}', order == 1) for order in orders
    ]
    ((subject, owner),) = {(event.subject, event.owner) for event in events}
    assert (subject == "run/t1", owner) == (goal is not None, "user/ann" if name == "ai_sdk" else None)


def test_openllmetrys_calls_find_their_run_when_sent_before_the_agents_span():
    (resource,) = recorded("openllmetry_langchain_agent")["resourceSpans"]
    spans = [each for scope in resource["scopeSpans"] for each in scope["spans"]]
    requests = [{"resourceSpans": [{"scopeSpans": [{"spans": [each]}]}]} for each in spans]
    assert [event.subject for request in requests for event in from_otlp_json(request)] == ["run/t1"] * 5


def test_a_call_inherits_the_envelope_of_its_nearest_agent():
    ann = {
        "gen_ai.conversation.id": "c1",
        "user.id": "ann",
        "contextloop.scope": "eu",
        "contextloop.about": "a",
    }
    bob = {"gen_ai.conversation.id": "c2", "user.id": "bob"}
    spans = [span("job", "", CHAIN), span("a", "job", AGENT | ann), span("b", "job", AGENT | bob)]
    events = from_spans([*spans, span("step", "a", {}), span("1", "step", TOOL), span("2", "b", TOOL)])
    assert sorted((event.subject, event.owner, event.scope, event.about) for event in events) == [
        *[("run/c1", "user/ann", "eu", ["a"])] * 3,
        *[("run/c2", "user/bob", None, [])] * 3,
    ]


def test_a_call_takes_a_conversation_from_its_siblings_only_if_they_agree():
    spans = [span("1", "absent", TOOL), span("2", "absent", {"session.id": "c1"})]
    assert from_spans(spans)[0].subject == "run/c1"
    assert from_spans([*spans, span("3", "absent", {"session.id": "c2"})])[0].subject == "run/t"


def test_a_chain_is_a_run_only_if_it_has_tools():
    assert from_spans([span("a", "", CHAIN), span("b", "a", {})]) == []
    assert len(from_spans([span("a", "", CHAIN), span("b", "a", {"ai.prompt.tools": ["{}"]})])) == 2


@pytest.mark.parametrize(
    ("spans", "ok"),
    [
        ([span("a", "", AGENT)], None),
        ([span("a", "", AGENT | {"contextloop.ok": True})], True),
        ([span("a", "", AGENT | {"error.type": "Timeout"})], False),
        ([span("a", "", CHAIN), span("b", "a", AGENT, is_error=True)], False),
        ([span("a", "", CHAIN), span("b", "a", TOOL), span("c", "b", AGENT, is_error=True)], None),
    ],
)
def test_the_outcome_of_a_run(spans, ok):
    assert from_spans(spans)[-1].payload.ok is ok


@pytest.mark.parametrize(
    ("attributes", "goal"),
    [
        (
            {
                "input.value": ' {"messages": [["user", "a"], {"role": "user", "content": "b"}]}',
            },
            "b",
        ),
        ({"input.value": '[{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]'}, "a"),
        ({"input.value": '[{"role": "user", "content": [{"type": "tool_result", "content": "b"}]}]'}, None),
        ({"input.value": '{"messages": [{"role": "user", "conte'}, None),
        ({"input.value": '{"order": 7}'}, None),
        ({"gen_ai.user.message": '[{"text": "a"}]'}, "a"),
        ({"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "a"}, "a"),
        ({"gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "content": "a"}]}]}, "a"),
    ],
)
def test_the_goal_is_the_users_last_message(attributes, goal):
    assert goal_in(span("a", "", AGENT | attributes)) == goal


def test_a_calls_arguments_and_result_may_be_in_its_spans_events():
    tool = span("a", "", dict(TOOL))
    tool.add_event("gen_ai.tool.message", {"role": "tool", "content": '{"q": 1}'})
    tool.add_event("gen_ai.choice", {"message": '[{"text": "found"}]'})
    (call,) = calls(from_spans([tool]))
    assert (call.arguments, call.result) == ('{"q":1}', "found")
