"""What the client costs the agent that hosts it, on real Kafka with both loops running."""

import json
import statistics
import subprocess
import sys
import time

import contextloop
from bench import peers
from bench.rig import Rig, require_running, wait_until_ready
from bench.systems.neighbours import STORES
from contextloop._events.json_form import format_event
from contextloop._local.process import LOOPBACK, free_ports, is_listening

_EVENTS = 3000


def client_round(brokers, workload):
    forms = [format_event(event) for event in workload.events(_EVENTS, open_runs=100)]
    calls = [form for form in forms if form["type"] == "tool_call"]
    with Rig(brokers) as rig:
        rig.start_worker("all")
        with contextloop.connect(rig.settings.brokers, namespace=rig.settings.namespace) as client:
            client.emit("ping", "warm-up")
            client._transport.wait_until_processed(60)
            emit = _median_us(forms, lambda form: client.emit(**form))
            client._transport.wait_until_processed(60)
            check = _median_us(
                calls,
                lambda form: client.check(
                    form["subject"], form["payload"]["tool"], form["payload"]["arguments"]
                ),
            )
            subjects = list(dict.fromkeys(form["subject"] for form in forms))
            context = _median_us(subjects, lambda subject: client.context(subject, budget=500))
    return {"emit_us": emit, "check_us": check, "context_us": context, "import_ms": _import_ms()}


def neighbours_round(brokers, workload):
    events = json.dumps([format_event(event) for event in workload.events(100, open_runs=10)])
    python, figures = peers.neighbours(), {}
    for store in STORES:
        with Rig(brokers) as rig:
            (rig.directory / "events.json").write_text(events)
            if store == "contextloop":
                wait_until_ready(rig.start_worker("fast"), rig.start_worker("slow"))
            elif store == "mem0":
                _start_chroma(rig, python)
            command = [sys.executable if store == "contextloop" else python, "-m", "bench.systems.neighbours"]
            child = rig.start_system(*command, store)
            child.wait(600)
            if child.exit_code:
                require_running(child)
            result = json.loads((rig.directory / "result.json").read_text())
        figures |= {f"{store}_{name}": value for name, value in result.items()}
    return figures


def _start_chroma(rig, python):
    (port,) = free_ports(1)
    (rig.directory / "chroma.port").write_text(str(port))
    options = ["--host", LOOPBACK, "--port", port, "--path", rig.directory / "chroma"]
    server = rig.start(python.with_name("chroma"), "run", *options)
    while not is_listening(port):
        require_running(server)
        time.sleep(0.1)


def _median_us(items, call):
    durations = []
    for item in items:
        start = time.perf_counter()
        call(item)
        durations.append(time.perf_counter() - start)
    return statistics.median(durations) * 1e6


def _import_ms():
    """Everything that `connect` loads, since the package itself imports its parts on first use."""
    program = (
        "import time; start = time.perf_counter(); import contextloop; contextloop.connect;"
        "import contextloop._client.kafka.transport; print(time.perf_counter() - start)"
    )
    return (
        statistics.median(float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(5))
        * 1e3
    )
