"""Plays a session with a model behind an OpenAI-compatible endpoint, in a new conversation for each task."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import httpx

from bench.agents.session import CALLS

_INSTRUCTIONS = """\
You work at a company. Do the task with the tools, correctly and without needless calls.
You may be given context from earlier work. At the end, reply with the bare answer, or with "done"."""


def drive(session: str, chat: httpx.Client, model: str, max_tokens: int) -> Iterator[tuple[str, str]]:
    """Play to the end, giving each goal and its answer. An endpoint's error leaves the task open."""
    with httpx.Client(trust_env=False, timeout=120) as bench:
        task = bench.get(session).raise_for_status().json()
        while "goal" in task:
            goal, answer = task["goal"], _play(task, session, bench, chat, model, max_tokens)
            task = bench.post(f"{session}/finish", content=answer).raise_for_status().json()
            yield goal, answer


def _play(
    task: dict[str, Any], session: str, bench: httpx.Client, chat: httpx.Client, model: str, max_tokens: int
) -> str:
    context = f"\n\nContext:\n{task['context']}" if "context" in task else ""
    messages = [
        {"role": "system", "content": _INSTRUCTIONS},
        {"role": "user", "content": task["goal"] + context},
    ]
    tools = [{"type": "function", "function": tool} for tool in task["tools"]]
    for _ in range(CALLS + 1):
        request = {"model": model, "messages": messages, "tools": tools, "max_tokens": max_tokens}
        message = (
            chat.post("chat/completions", json=request).raise_for_status().json()["choices"][0]["message"]
        )
        if not message.get("tool_calls"):
            return message.get("content") or ""
        messages.append(message)
        for call in message["tool_calls"]:
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            reply = bench.post(f"{session}/call/{quote(name, safe='')}", content=arguments).json()
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(reply)})
    return ""
