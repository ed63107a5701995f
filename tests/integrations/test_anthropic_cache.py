"""Where the real Anthropic clients put their cache breakpoints, in requests to a mock on loopback."""

import asyncio
import http.server
import json
import threading

import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_anthropic import ChatAnthropic
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import HumanMessage
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from contextloop.integrations._anthropic_cache import _moved
from contextloop.integrations._session import PREAMBLE
from contextloop.integrations.langchain import ContextLoopMiddleware
from contextloop.integrations.pydantic_ai import ContextLoopCapability
from tests.integrations.frameworks import hand_built

MODEL = "claude-sonnet-5-5"
MARK = {"type": "ephemeral", "ttl": "1h"}
TASK = {"messages": ["Count the stock"]}
# The blocks that the cache can serve to each of four requests: all that the one before had.
WARM = [0, 1, 3, 5]


class Anthropic(http.server.BaseHTTPRequestHandler):
    """Asks for three calls, and then answers."""

    def log_message(self, *_):
        pass

    def do_POST(self):
        requests = self.server.requests
        requests.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        step = len(requests)
        use = {"type": "tool_use", "id": f"toolu_{step}", "name": "shelf", "input": {"number": step}}
        block, stop = (use, "tool_use") if step < 4 else ({"type": "text", "text": "done"}, "end_turn")
        reply = {"id": f"msg_{step}", "type": "message", "role": "assistant", "model": MODEL}
        reply |= {"content": [block], "stop_reason": stop, "usage": {"input_tokens": 1, "output_tokens": 1}}
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def api(client, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    client.emit("fact", "doc/stock", {"name": "unit", "value": "boxes"})
    with http.server.HTTPServer(("127.0.0.1", 0), Anthropic) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def shelf(number: int) -> str:
    """List a shelf."""
    return f"shelf {number}: bolts"


def breakpoints(request):
    return json.dumps(request).count('"cache_control"')


def served(requests):
    """How many blocks of each request an earlier one cached. Anthropic writes only at breakpoints."""
    written, hits = [], []
    for request in requests:
        assert breakpoints(request) <= 4
        blocks = [
            dict(block)
            for content in (message["content"] for message in request["messages"])
            for block in ([{"type": "text", "text": content}] if isinstance(content, str) else content)
        ]
        assert PREAMBLE in str(blocks[-1])
        ends = [index + 1 for index, block in enumerate(blocks) if block.pop("cache_control", None)]
        ends += [len(blocks)] if request.get("cache_control") else []
        hits.append(max((len(prefix) for prefix in written if blocks[: len(prefix)] == prefix), default=0))
        written += [blocks[:end] for end in ends]
    return hits


def claude(api, **options):
    return ChatAnthropic(model=MODEL, base_url=api.url, api_key="none", **options)


def loop(client, **options):
    return ContextLoopMiddleware(client, reads=["doc/stock"], **options)


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("order", [1, -1])
def test_langchain_stays_warm_in_either_order_with_all_four_breakpoints_in_use(client, api, order, mode):
    middleware = [loop(client), AnthropicPromptCachingMiddleware(ttl="1h")][::order]
    agent = create_agent(claude(api), [shelf], system_prompt="Be brief", middleware=middleware)
    request = {"messages": [HumanMessage([{"type": "text", "text": "Count", "cache_control": MARK}])]}
    result = agent.invoke(request) if mode == "sync" else asyncio.run(agent.ainvoke(request))

    assert served(api.requests) == WARM
    assert [breakpoints(each) for each in api.requests] == [3, 4, 4, 4]
    assert api.requests[-1]["messages"][-1]["content"][-2]["cache_control"] == MARK
    assert "cache_control" not in str(result["messages"][1:])


def test_langchain_stays_warm_when_a_later_middleware_picks_a_model_that_caches(client, api):
    @wrap_model_call
    def pick(request, handler):
        return handler(request.override(model=claude(api, model_kwargs={"cache_control": MARK})))

    create_agent(claude(api), [shelf], middleware=[loop(client), pick]).invoke(TASK)
    assert served(api.requests) == WARM


def test_a_hand_built_graph_stays_warm(client, api):
    hand_built(loop(client), claude(api, model_kwargs={"cache_control": MARK}), [shelf]).invoke(TASK)
    assert served(api.requests) == WARM


def test_langchain_stays_warm_up_to_the_result_that_holds_the_block(client, api):
    middleware = [loop(client, place="tool_result"), AnthropicPromptCachingMiddleware()]
    create_agent(claude(api), [shelf], middleware=middleware).invoke(TASK)
    assert served(api.requests) == [0, 0, 2, 4]


def test_langchain_adds_no_breakpoint_for_a_user_who_does_not_cache(client, api):
    create_agent(claude(api), [shelf], middleware=[loop(client)]).invoke(TASK)
    assert (served(api.requests), breakpoints(api.requests)) == ([0] * 4, 0)


def test_the_breakpoint_passes_over_blocks_that_cannot_take_one():
    by_code = {"type": "tool_use", "id": "a", "caller": {"type": "code_execution_20250825"}}
    messages = [
        {"role": "user", "content": "Count"},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "hm"}, by_code]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]},
        {"role": "user", "content": PREAMBLE},
    ]
    moved = _moved({"messages": messages, "cache_control": MARK})
    assert (moved["messages"][0]["content"][0]["cache_control"], breakpoints(moved)) == (MARK, 1)


ALL_FOUR = {
    "anthropic_cache": "1h",
    "anthropic_cache_instructions": True,
    "anthropic_cache_tool_definitions": True,
}


@pytest.mark.parametrize(
    "settings",
    [{"anthropic_cache": True}, {"anthropic_cache_messages": True}, {"cache": True}, ALL_FOUR, {}],
    ids=str,
)
def test_pydantic_ai_stays_warm_for_a_user_who_caches_and_adds_nothing_otherwise(client, api, settings):
    model = AnthropicModel(MODEL, provider=AnthropicProvider(api_key="none", base_url=api.url))
    capabilities = [ContextLoopCapability(client, reads=["doc/stock"])]
    agent = pydantic_ai.Agent(model, tools=[shelf], instructions="Be brief", capabilities=capabilities)
    prompt = ["Count", pydantic_ai.CachePoint()] if settings is ALL_FOUR else "Count"
    result = asyncio.run(agent.run(prompt, model_settings={"max_tokens": 100, **settings}))

    assert served(api.requests) == (WARM if settings else [0] * 4)
    assert bool(breakpoints(api.requests)) == bool(settings)
    assert "request_scoped" not in str(result.all_messages_json())
