"""`python -m bench.repeats FILE`: how much of what an integration adds repeats the agent's own calls.

The file holds tau-bench's conversations. Each is replayed, turn by turn, through LangChain's real loop, with
a model and tools that say what the log says. All share one memory, so later ones are told of earlier ones.
"""

import gzip
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.tools import StructuredTool

from contextloop import testing
from contextloop.integrations._session import PREAMBLE
from contextloop.integrations.langchain import ContextLoopMiddleware
from tests.integrations.frameworks import ScriptedChat

# No run is about a subject that another shares, so each line of these kinds tells of the run's own call.
_OWN_CALL = re.compile(r"(?:NEW )?(?:CALL|FAILED|BLOCKED) .*\n?")
_SECONDS_APART = 60

Message = dict[str, Any]


def last_parts(client: testing.Client, name: str, names: list[str], messages: list[Message]) -> Iterator[str]:
    """Replay one conversation, and give the last part of each request to the model."""
    said = [each for each in messages if each["role"] == "assistant"]
    results = iter([each["content"] for each in messages if each["role"] == "tool"])
    tools = [
        StructuredTool(name=each, args_schema={"type": "object"}, func=lambda **_: next(results))
        for each in names
    ]
    replies = convert_to_messages([{**each, "content": each["content"] or ""} for each in said])
    model = ScriptedChat(messages=iter([*replies, *[AIMessage("Goodbye.")] * len(messages)]))
    agent = create_agent(model, tools, middleware=[ContextLoopMiddleware(client, id=name)])
    history: list[Any] = []
    for message, following in itertools.pairwise(messages):
        if message["role"] == "user" and following["role"] == "assistant":
            request = {"messages": [*history, ("user", message["content"])]}
            history = agent.invoke(request, {"max_concurrency": 1})["messages"]
    return (request[-1] for request in model.requests)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--runs", default=50, show_default=True, help="How many conversations to replay.")
def main(file: Path, runs: int) -> None:
    logs = [run["traj"] for run in json.loads(gzip.decompress(file.read_bytes()))]
    names = sorted({each["name"] for log in logs for each in log if each["role"] == "tool"})
    parts: list[str] = []
    with testing.connect() as client:
        for index, log in enumerate(logs[:runs]):
            parts += last_parts(client, str(index), names, log)
            client.advance(_SECONDS_APART)
    blocks = [part for part in parts if part.startswith(PREAMBLE)]
    added = sum(map(len, blocks))
    own = sum(len(line) for block in blocks for line in block.splitlines(True) if _OWN_CALL.fullmatch(line))
    click.echo(f"{len(blocks):,} of {len(parts):,} requests got a block")
    click.echo(f"{added / len(parts):,.0f} characters were added to a request, on average")
    click.echo(f"{own / (added or 1):.0%} of them repeat the agent's own calls")


if __name__ == "__main__":
    main()
