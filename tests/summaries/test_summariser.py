import shutil
import urllib.request

import pytest

import contextloop
from contextloop import InvalidSetting, Summariser, Unavailable
from contextloop._local.process import Child, free_ports
from contextloop._memory.context.tokens import estimate
from contextloop._summaries.summariser import summarise
from tests.support.kafka import wait_until


@pytest.mark.parametrize("suffix", ["", "/", "/chat/completions"])
def test_the_request(endpoint, suffix):
    parameters = {"max_tokens": None, "max_completion_tokens": 900}
    summariser = Summariser(f"{endpoint.url}{suffix}?v=1", "small", api_key="key-1\n", parameters=parameters)
    assert summarise(summariser, None, ["a line"]) == "It read the pages."
    [(path, headers, body)] = endpoint.requests
    assert (path, headers["Authorization"]) == ("/v1/chat/completions?v=1", "Bearer key-1")
    del body["messages"]
    assert body == {"model": "small", "temperature": 0, "max_completion_tokens": 900}
    assert "key-1" not in repr(summariser)


def test_thinking_is_left_out_and_an_overrun_is_cut_at_a_sentence(endpoint):
    endpoint.say("<think>Let me\nsee.</think>\n" + "It read a page. " * 1000)
    text = summarise(Summariser(endpoint.url, "small"), None, ["a line"])
    assert text.startswith("It read") and text.endswith("page.")
    assert 400 < estimate(text) <= 500


@pytest.mark.parametrize(
    "answer",
    [
        (401, '{"error": "key-1 is not a key"}'),
        (200, "<html>"),
        (200, '{"choices": []}'),
        (200, '{"choices": [{"message": {"content": null}}]}'),
        (200, '{"choices": [{"message": {"content": "<think>and never stop"}}]}'),
    ],
)
def test_an_answer_without_a_summary_is_a_failure(endpoint, answer):
    endpoint.answer = answer
    with pytest.raises(Unavailable, match=f"answered {answer[0]}") as caught:
        summarise(Summariser(endpoint.url, "small", api_key="key-1"), None, ["a line"])
    assert "key-1" not in str(caught.value)


def test_a_silent_endpoint_times_out(endpoint):
    endpoint.open.clear()
    with pytest.raises(Unavailable, match="timed out"):
        summarise(Summariser(endpoint.url, "small", timeout=0.1), None, ["a line"])


@pytest.mark.parametrize(
    "options",
    [
        {"url": "localhost:8000"},
        {"url": "http://me:pw@localhost"},
        {"api_key": "a\nb"},
        {"budget": 0},
        {"timeout": 0},
    ],
)
def test_a_bad_setting_is_named(options):
    with pytest.raises(InvalidSetting, match=next(iter(options))):
        Summariser(**{"url": "http://localhost/v1", "model": "small", **options})


def test_a_url_alone_is_refused_as_a_summariser():
    with pytest.raises(InvalidSetting, match=r"contextloop\.Summariser"):
        contextloop.testing.connect(summariser="http://localhost/v1")


@pytest.fixture
def smollm2(tmp_path):
    program = shutil.which("llama-smollm2") or pytest.skip(
        "llama-smollm2 is not on PATH; see .ci/tools/llama.sh"
    )
    [port] = free_ports(1)
    flags = f"--host 127.0.0.1 --port {port} --threads 1 --ctx-size 2048 --parallel 1 --no-warmup"
    server = Child([program, *flags.split()], tmp_path / "llama.log", None)

    def ready():
        assert server.exit_code is None, server.last_words()
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5).close() is None
        except OSError:
            return False

    try:
        wait_until(ready, "llama-server")
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()


def test_a_real_model_summarises_a_run(smollm2):
    summariser = Summariser(smollm2, "smollm2", budget=80, timeout=150)
    with contextloop.testing.connect(summariser=summariser) as client, client.run(intent="refund") as run:
        client.emit("user_message_sent", run.subject, {"text": "Please refund my broken kettle."})
        for order in range(30):
            run.record("get_order", {"id": order}, ok=True, result="kettle")
        wait_until(lambda: "SUMMARY" in run.context().text, "the summary", timeout=150)
        [summary] = [line for line in run.context().text.splitlines() if line.startswith("SUMMARY")]
    assert any(word in summary.lower() for word in ("kettle", "refund", "order"))
