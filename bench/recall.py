"""Recall's hit rate on real agent runs, beside keyword search and vectors alone.

    python -m bench.recall [--data ../shared/data] [--json]

One run of each task is indexed, and a query hits when that task's run comes back. There are two trials:

- `calls`: the run holds only its tool calls, and the query is the request that it was given.
- `reworded`: the run also holds its request, and the query is another trial's request for the same task.
"""

import argparse
import gzip
import json
import re
import tarfile
from pathlib import Path
from typing import NamedTuple

from contextloop._events.json_form import parse_event
from contextloop._events.validation import Validator
from contextloop._recall.hits import Search
from contextloop._recall.library import Library
from contextloop._recall.options import Recall
from contextloop._recall.passages import of_snapshot
from contextloop._topology.in_memory import Pipeline

METHODS = ("keywords", "vectors", "recall")
NOW = 1_800_000_000_000_000


class Run(NamedTuple):
    task: str
    request: str
    calls: list[tuple[str, object, str]]


def load(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        return json.load(file)


def tau_bench(paths):
    for record in (record for path in paths for record in load(path) if record.get("traj")):
        messages = record["traj"]
        replies = {message.get("tool_call_id"): message.get("content") or "" for message in messages}
        calls = [
            (call["function"]["name"], decoded(call["function"]["arguments"]), replies.get(call["id"], ""))
            for message in messages
            for call in message.get("tool_calls") or ()
        ]
        request = next(message["content"] for message in messages if message["role"] == "user")
        yield Run(str(record["task_id"]), request, calls)


def decoded(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return {"text": arguments}


def intercode(paths, tool, argument):
    for record in (record for path in paths for record in load(path).values()):
        turns = zip(record["turn_history"]["actions"], record["turn_history"]["observations"], strict=True)
        yield Run(record["query"], record["query"], [(tool, {argument: a}, str(o)) for a, o in turns])


def swe_bench(paths):
    for path in paths:
        with tarfile.open(path) as archive:
            for member in (member for member in archive if member.name.endswith(".traj.json")):
                texts = [message["content"] for message in json.load(archive.extractfile(member))["messages"]]
                commands = (re.search(r"```bash\s+(.+?)\s+```", text, re.DOTALL) for text in texts[2::2])
                calls = [
                    (
                        "bash",
                        {"command": command[1]},
                        re.sub(r"<returncode>.*?>|</?output>", "", reply).strip(),
                    )
                    for command, reply in zip(commands, texts[3::2], strict=False)
                    if command
                ]
                title = texts[1].partition("PR description:")[2].strip().splitlines()[0]
                yield Run(member.name, title, calls)


def data_sets(data):
    def files(pattern):
        return sorted(data.glob(pattern))

    return {
        "tau-bench airline": tau_bench(files("tau-bench/airline/*.json.gz")),
        "tau-bench retail": tau_bench(files("tau-bench/retail/tool-calling-l*.json.gz")),
        "InterCode SQL": intercode(files("intercode/sql/*gpt-4*"), "sql", "query"),
        "InterCode Bash": intercode(files("intercode/bash/*gpt-4*"), "bash", "command"),
        "mini-swe-agent": swe_bench(files("mini-swe-agent/*.tar.gz")),
    }


def passages_of(subject, run, with_request):
    """The run as recall sees it, after validation and the real folds."""
    steps = [("run_started", {})]
    steps += [("user_message_sent", {"text": run.request})] if with_request else []
    for tool, arguments, output in run.calls:
        ok = not output.startswith("Error")
        steps.append(
            (
                "tool_call",
                {"tool": tool, "arguments": arguments, "ok": ok, "result" if ok else "error": output},
            )
        )
    pipeline, validator = Pipeline(), Validator(())
    for tick, (kind, payload) in enumerate([*steps, ("run_ended", {})]):
        event = parse_event({"type": kind, "subject": subject, "payload": payload})
        pipeline.apply(validator.validate(event), NOW + tick)
    return list(of_snapshot(pipeline.snapshot(subject), NOW, document=False))


def rankings(library, query):
    search = Search.checked(query, 5, None, None, None)
    candidates = library.candidates(search)
    by_keywords = sorted((each for each in candidates if each.keywords), key=lambda each: -each.keywords)
    by_vectors = sorted(candidates, key=lambda each: -each.similarity)
    return {
        "keywords": list(dict.fromkeys(each.source for each in by_keywords)),
        "vectors": list(dict.fromkeys(each.source for each in by_vectors)),
        "recall": [hit.subject for hit in library.search(search, outdated=print)],
    }


def measure(indexed, queries, with_request):
    """`indexed` has a run for each task, and `queries` pairs of a task and a text."""
    subjects = {task: f"run/{number}" for number, task in enumerate(indexed)}
    passages = {
        subjects[task]: passages_of(subjects[task], run, with_request) for task, run in indexed.items()
    }
    library = Library(Recall(), passages.__getitem__)
    library.refresh(passages)
    found = [(subjects[task], rankings(library, query)) for task, query in queries]
    library.close()
    rates = {
        f"{method}@{k}": round(sum(wanted in ranked[method][:k] for wanted, ranked in found) / len(found), 3)
        for k in (1, 5)
        for method in METHODS
    }
    return {"runs": len(indexed), "queries": len(found), **rates}


def trials(runs):
    indexed = {}
    for run in runs:
        if run.calls:
            indexed.setdefault(run.task, run)
    yield "calls", measure(indexed, [(task, run.request) for task, run in indexed.items()], False)
    reworded = [
        (r.task, r.request) for r in runs if r.task in indexed and r.request != indexed[r.task].request
    ]
    if reworded:
        yield "reworded", measure(indexed, reworded, True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    sets = {name: runs for name, found in data_sets(options.data).items() if (runs := list(found))}
    if not sets:
        parser.error(f"{options.data} holds none of tau-bench/, intercode/ and mini-swe-agent/")
    for name, runs in sets.items():
        for trial, figures in trials(runs):
            row = {"set": name, "trial": trial, **figures}
            print(
                json.dumps(row) if options.json else "  ".join(f"{k}={v}" for k, v in row.items()), flush=True
            )


if __name__ == "__main__":
    main()
