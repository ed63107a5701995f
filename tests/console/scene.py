"""A made-up afternoon of a support and operations fleet, for the console's tests and its picture.

To fill a gateway: python -m tests.console.scene http://localhost:8080
"""

import contextlib
import itertools
import random
import sys
import time

import contextloop
from tests.support.holdout import BAD_DUE, ids

TOOLS = {
    "get_order": (6, 45, None),
    "search_kb": (5, 130, None),
    "run_query": (3, 380, "warehouse"),
    "issue_refund": (3, 610, "payments-api"),
    "send_email": (3, 240, "mail-api"),
}
NO_COLUMN = "Unknown column 'customer_tier' in 'field list'"
GOALS = ["Refund a double charge", "Find out why a parcel is late", "Answer a question on the Pro plan"]
WORKLOADS = [
    f"deployment/payments-production-eu-west-1-{part}" for part in ("api", "worker", "ledger", "fraud")
]


def play(client, seed=7):
    dice, now = random.Random(seed), time.time()
    _incidents(client, dice, now)
    _traffic(client, dice, now)
    _holdout(client, dice, now)
    _lessons(client)
    _metrics(client, dice, now)
    client._transport.wait_until_processed(120)
    _two_runs(client)
    client._transport.wait_until_processed(120)


def _call(client, run, when, tool, arguments, error=None, duration_ms=None, **envelope):
    payload = {"tool": tool, "arguments": arguments, "ok": error is None, "error": error}
    payload |= {"duration_ms": duration_ms, "dependency": TOOLS.get(tool, [None])[-1]}
    client.emit("tool_call", f"run/{run}", payload, timestamp=when, **envelope)


def _traffic(client, dice, now):
    for step, index in itertools.product(range(30), range(5)):
        run, when, ok = 4000 + step * 10 + index, now - 302 + step * 10 + index * 2, True
        client.emit("run_started", f"run/{run}", {"goal": dice.choice(GOALS)}, timestamp=when)
        for tool, (rate, latency, _) in TOOLS.items():
            if not ok or dice.random() > rate / 6:
                continue
            when, took, error = when + 0.3, latency * dice.lognormvariate(0, 0.3), None
            if tool == "issue_refund" and step > 23:
                error, ok = "503 Service Unavailable: upstream connect error", False
            elif tool == "send_email" and step > 18 and index % 2:
                error = "429 Too Many Requests"
            elif tool == "run_query" and dice.random() < 0.16:
                _call(client, run, when - 0.2, tool, {"id": run, "columns": "customer_tier"}, NO_COLUMN, took)
                _call(client, run, when - 0.1, "describe_table", {"table": "orders"}, None, took / 9)
            _call(client, run, when, tool, {"id": run}, error, took)
        client.emit("run_ended", f"run/{run}", {"ok": ok}, timestamp=when + 0.1)


def _holdout(client, dice, now):
    """Every held-out run spells a date wrongly at first, and one advised run in ten does."""
    for held_out in (True, False):
        for number, run in enumerate(itertools.islice(ids(held_out, "bill-"), 40)):
            when = now - dice.uniform(400, 3000)
            task = {"goal": "Send an invoice", "holdout": 0.5}
            client.emit("run_started", f"run/{run}", task, timestamp=when, share="values")
            if held_out or number % 10 == 0:
                _call(client, run, when + 1, "invoice", {"due": "2027-03-10"}, BAD_DUE, 80)
            _call(client, run, when + 2, "invoice", {"due": "10.03.2027"}, None, 95)
            client.emit("run_ended", f"run/{run}", {"ok": True}, timestamp=when + 3)


def _lessons(client):
    with client.run("release-7", goal="Publish the release notes", share="values") as run:
        run.record("git_push", {"branch": "notes"}, ok=False, error="rejected: not a fast-forward")
        run.record("git_push", {"branch": "notes", "force": True}, ok=True)
        run.note("The notes branch is rebuilt every night.")
    rule = {"when": {"tool": "give_credit", "if": "arguments.usd > `100`"}, "action": "block"}
    client.emit("playbook", "rules/shop", {**rule, "advice": "Ask a person to approve it."})


def _metrics(client, dice, now):
    for minute in range(55):
        for _ in range(4):
            reading = {
                "name": "latency_ms",
                "value": (900 if minute < 9 else 240) * dice.lognormvariate(0, 0.4),
            }
            client.emit("metric", "service/checkout", reading, timestamp=now - minute * 60)
        client.emit("metric", "queue/refunds", {"depth": 400 // (minute + 2)}, timestamp=now - minute * 60)


def _incidents(client, dice, now):
    host, service = "instance/i-0abc", "service/checkout"
    envelope = {"about": [service], "labels": {"class": "m5.large"}}
    client.emit("link", host, {"relation": "runs", "target": service}, timestamp=now - 20 * 86_400)
    for number in range(20):
        opened = now - (20 - number) * 80_000
        deployed = number % 4 != 3
        if deployed:
            client.emit(
                "change", service, {"kind": "deploy", "version": f"v2.0.{number}"}, timestamp=opened - 400
            )
        incident = {"id": f"cpu-{number}", "kind": "high_cpu", "summary": "cpu above 90%"}
        client.emit("incident", host, incident, timestamp=opened, **envelope)
        for order, tool in enumerate(["scale_up"] * (dice.random() < 0.4) + ["rollback"] * deployed):
            _call(client, f"sre-{number}", opened + 120 + 300 * order, tool, {}, about=[host])
        client.emit("run_ended", f"run/sre-{number}", {"ok": True}, timestamp=opened + 590)
        client.emit("incident", host, {**incident, "status": "resolved"}, timestamp=opened + 600, **envelope)
    client.emit(
        "change", service, {"kind": "deploy", "version": "v2.1.3", "previous": "v2.1.2"}, timestamp=now - 900
    )
    client.emit(
        "incident", host, {"kind": "high_cpu", "summary": "cpu at 95%"}, timestamp=now - 540, **envelope
    )
    outage = {"kind": "error_rate", "summary": "5xx above 40%"}
    client.emit("incident", "service/payments", outage, timestamp=now - 50)
    rule = {"when": {"tool": "issue_refund"}, "advice": "Queue the refund, and tell the customer 24 hours."}
    client.emit("playbook", "runbook/refunds", rule)


def _two_runs(client):
    client.emit("fact", "doc/refunds", {"name": "window", "value": "14 days"})
    client.emit("fact", "ticket/42", {"name": "status", "value": "open"})
    client.emit("fact", "user/alice", {"name": "plan", "value": "pro"})
    client.emit("link", "ticket/42", {"relation": "opened_by", "target": "user/alice"})
    client.emit("link", "ticket/42", {"relation": "concerns", "target": "service/payments"})
    for workload in WORKLOADS:
        client.emit("link", "service/payments", {"relation": "is_served_by", "target": workload})
    client.emit("user_message_sent", "ticket/42", {"text": "I was charged twice for order 7."})
    client._transport.wait_until_processed(120)
    run = client.run("4711", goal=GOALS[0], intent="refund", about=["ticket/42"], reads=["doc/refunds"])
    run.context()
    run.record("get_order", {"order_id": 7}, ok=True, result="2 charges of $49", duration_ms=41)
    client.emit("fact", "doc/refunds", {"name": "window", "value": "30 days"})
    run.record("run_query", {"table": "orders"}, ok=False, error=NO_COLUMN, dependency="warehouse")
    run.context()
    run.record("describe_table", {"table": "orders"}, ok=True, result="id, customer_id, tier, total")

    def give_credit(usd):
        return usd

    with client.run("4712", goal="Make up for a late parcel") as run:
        with contextlib.suppress(contextloop.Blocked):
            run.call(give_credit, usd=250)
        run.call(give_credit, usd=50)


if __name__ == "__main__":
    with contextloop.connect(sys.argv[1]) as connected:
        play(connected)
