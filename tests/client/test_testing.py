"""The in-memory client's clock, and how a function is described as a tool."""

import functools
import subprocess
import sys
import urllib.error

import pytest

import contextloop
from contextloop import InvalidSetting, testing
from contextloop._client import tools

DAY = 86_400


def test_moving_the_clock_lifts_a_block_and_expires_a_run():
    client = testing.connect()
    run = client.run("1")
    run.record("lookup", ok=False, error="no such order")
    client.advance(run.check("lookup").retry_after)
    assert run.check("lookup").action == "warn"
    with client.watch("run/1") as updates:
        client.advance(8 * DAY)
        assert updates.get(0).status == "empty"
    with pytest.raises(InvalidSetting, match="only moves forward"):
        client.advance(-1)


def test_each_testing_client_has_a_context_of_its_own():
    testing.connect().emit("note", "doc/a")
    assert testing.connect().context("doc/a").status == "empty"


def test_the_later_write_wins_even_if_the_clock_stands_still(monkeypatch):
    client = testing.connect()
    monkeypatch.setattr(client._transport, "now", lambda: 10**15)
    assert client._next_time() < client._next_time()


def test_the_bare_client_imports_nothing_heavy():
    script = "import sys, contextloop; contextloop.testing.connect().context('a'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout.split()
    assert not {b"confluent_kafka", b"faust", b"rich", b"click", b"rocksdict", b"numpy"} & set(modules)


class Shop:
    @contextloop.tool(dependency="orders", read_only=True)
    def find(self, order_id, *more, verbose=False):
        pass

    def __call__(self, query):
        pass


@pytest.mark.parametrize(
    ("function", "args", "tool", "arguments"),
    [
        (Shop().find, (7,), ("find", "orders", True), {"order_id": 7}),
        (Shop().find, (7, 8, 9), ("find", "orders", True), {"order_id": 7, "args": (8, 9)}),
        (functools.partial(Shop().find, verbose=1), (), ("find", "orders", True), {"verbose": 1}),
        (Shop(), ("tea",), ("Shop", None, None), {"query": "tea"}),
        (max, (1, 2), ("max", None, None), {"args": (1, 2)}),
    ],
)
def test_a_callable_gives_its_name_and_its_arguments(function, args, tool, arguments):
    assert tools.describe(function) == tool
    assert tools.named_arguments(function, args, {}) == arguments


@pytest.mark.parametrize(
    ("error", "code", "ending"),
    [
        (urllib.error.HTTPError("/", 503, "Service Unavailable", {}, None), "503", "Service Unavailable"),
        (subprocess.CalledProcessError(127, "jq", stderr=b"jq: not found"), "127", "\njq: not found"),
        (TimeoutError(), "TimeoutError", "TimeoutError"),
    ],
)
def test_an_exception_gives_its_code_and_its_text(error, code, ending):
    assert tools.error_code(error) == code
    assert tools.error_text(error).endswith(ending)


def test_the_tool_decorator_needs_no_parentheses():
    assert contextloop.tool(lambda: 7)() == 7
    with pytest.raises(TypeError, match="name='find'"):
        contextloop.tool("find")
