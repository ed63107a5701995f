"""The trajectories of mini-swe-agent, whose only tool is the shell."""

import re
from typing import Any

from contextloop._events.types import Event
from contextloop._sources.agents import swe_agent
from contextloop._sources.foreign import (
    object_at,
    objects_in,
    shaped,
    stable_id,
    text_at,
    whole_number,
    word_at,
)
from contextloop._sources.outcome import text_of
from contextloop._sources.runs import Run
from contextloop._sources.tally import NEVER_RAN, Tally

NAME = "mini-swe-agent"
SOURCE = "mini-swe-agent"

_FENCE = re.compile(r"```(?:bash|mswea_bash_command)[ \t]*\n")
_EXIT_CODE = re.compile(r"<returncode>(-?\d{1,10})</returncode>")
_WRAPPING = re.compile(r"</?output(?:_head|_tail)?>\n?")
_KEY = "bash"


def claims(value: dict[str, Any]) -> bool:
    return text_at(value, "trajectory_format").startswith("mini-swe-agent")


def read(value: dict[str, Any], tally: Tally) -> list[Event]:
    """One run. Version 1 has commands and exit codes in the text, and version 2 also in `extra`."""
    run = Run(SOURCE, tally)
    run.name = stable_id(value)
    run.list_tools(["bash"])
    for message in shaped(value.get("messages"), list[dict[str, Any]], "messages"):
        extra, text = object_at(message, "extra"), text_of(message.get("content") or message.get("output"))
        run.move_to(extra.get("timestamp") or message.get("timestamp"))
        if word_at(message, "role") == "assistant" or "actions" in extra:
            while run.asked(_KEY):
                run.drop(_KEY, NEVER_RAN)
            run.agent(text)
            listed = [text_at(action, "command") for action in objects_in(extra.get("actions"))]
            for command in listed if "actions" in extra else fenced(text):
                run.ask(_KEY, "bash", {"command": command})
        elif run.asked(_KEY):
            answer(_KEY, text, extra, run)
        elif word_at(message, "role") == "user" and not run.started.goal:
            run.user(text)
    swe_agent.end(run, value)
    return run.events()


def fenced(text: str) -> list[str]:
    """The agent runs a message's command only if there is exactly one."""
    _, *blocks = _FENCE.split(text)
    return [blocks[0].partition("\n```")[0].strip()] if len(blocks) == 1 else []


def answer(key: str, text: str, extra: dict[str, Any], run: Run) -> None:
    if extra.get("exception_info") == "action was not executed":
        run.drop(key, NEVER_RAN)
    elif (code := whole_number(extra.get("returncode"))) is not None:
        run.answer(
            key, f"{text_at(extra, 'raw_output')}\n{text_at(extra, 'exception_info')}".strip(), code=code
        )
    elif exited := _EXIT_CODE.search(text, 0, 1000):
        output = text[max(text.find("<output", exited.end()), exited.end()) :]
        run.answer(key, _WRAPPING.sub("", output).strip(), code=int(exited[1]))
    elif text.startswith("The last command <command>"):
        run.answer(key, "The command timed out and was killed", True)
    else:
        # The last command submits the work, and what follows it is the submission and no result.
        run.take(key)
