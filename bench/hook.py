"""The CPU of one `contextloop hook` process, beside the release. The versions take turns."""

import contextlib
import itertools
import json
import resource
import statistics
import subprocess
import sys
from collections import defaultdict

from bench import release
from bench.rig import Rig, cpu_seconds, wait_until_ready
from contextloop._events.types import ToolCall

_CALLS = 6
_ON_KAFKA_EVERY = 3


def hook_round(brokers, workload, scale):
    """Each figure is a mean over a prompt, and the hooks before and after some of the workload's calls."""
    costs = defaultdict(list)
    with contextlib.ExitStack() as cleanup:
        sides = {}
        for prefix, checkout in release.versions().items():
            rig = cleanup.enter_context(Rig(brokers, checkout=checkout))
            wait_until_ready(rig.start_worker("all"))
            sides[prefix] = rig, *rig.start_gateway()
        prompt, *hooks = _hooks(workload, max(1, round(_CALLS * scale)))
        for rig, _, url in sides.values():
            # Python compiles each module at its first use.
            _cpu_ms(rig, url, prompt)
            _cpu_ms(rig, brokers, prompt)
        for number, hook in enumerate([prompt, *hooks]):
            for prefix, (rig, gateway, url) in sides.items():
                before = cpu_seconds(gateway)
                costs[f"{prefix}hook_cpu_ms"].append(_cpu_ms(rig, url, hook))
                costs[f"{prefix}hook_gateway_cpu_ms"].append((cpu_seconds(gateway) - before) * 1000)
                if number % _ON_KAFKA_EVERY == 0:
                    costs[f"{prefix}hook_on_kafka_cpu_ms"].append(_cpu_ms(rig, brokers, hook))
    figures = {name: statistics.mean(each) for name, each in costs.items()}
    return figures | release.ratios(figures, "hook_cpu_ms", "hook_on_kafka_cpu_ms")


def _hooks(workload, count):
    yield {"hook_event_name": "UserPromptSubmit", "prompt": "Find out why the tests fail"}
    calls = (event.payload for run in workload.runs for event in run if isinstance(event.payload, ToolCall))
    for number, call in enumerate(itertools.islice(calls, count)):
        made = {
            "tool_name": call.tool,
            "tool_input": json.loads(call.arguments),
            "tool_use_id": f"use{number}",
        }
        yield {"hook_event_name": "PreToolUse", **made}
        if call.ok:
            yield {"hook_event_name": "PostToolUse", **made, "tool_response": call.result}
        else:
            yield {"hook_event_name": "PostToolUseFailure", **made, "error": call.error}


def _cpu_ms(rig, address, hook):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        [sys.executable, "-m", "contextloop", "hook", "--timeout", "60"],
        input=json.dumps({"session_id": "measured", "cwd": str(rig.directory), **hook}),
        env=rig.environment(address),
        capture_output=True,
        text=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode or done.stderr:
        raise SystemExit(f"a hook of {rig.checkout} failed: {done.stderr}")
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000
