"""A made-up afternoon of a support and operations fleet, for the page's tests and its picture in the README.

To fill a gateway: python -m tests.gateway.scene http://localhost:8080
"""

import random
import sys
import time

import contextloop

TOOLS = {
    "get_order": (6, 45, None),
    "search_kb": (5, 130, None),
    "run_query": (3, 380, "warehouse"),
    "send_email": (2, 240, "mail-api"),
    "issue_refund": (3, 610, "payments-api"),
}
NO_COLUMN = "Unknown column 'customer_tier' in 'field list'"


def play(client, seed=7):
    dice, now = random.Random(seed), time.time()
    _incidents(client, dice, now)
    _traffic(client, dice, now)
    client._transport.wait_until_processed(120)
    _one_run(client)
    client._transport.wait_until_processed(120)


def _call(client, run, when, tool, arguments, error=None, duration_ms=None, **envelope):
    payload = {"tool": tool, "arguments": arguments, "ok": error is None, "error": error}
    payload |= {"duration_ms": duration_ms, "dependency": TOOLS.get(tool, [None])[-1]}
    client.emit("tool_call", f"run/{run}", payload, timestamp=when, **envelope)


def _traffic(client, dice, now):
    for step in range(30):
        for tool, (rate, latency, _) in TOOLS.items():
            for index in range(dice.randint(rate // 2, rate + 2)):
                run, when = 4000 + step * 10 + index, now - 300 + step * 10 + index
                took, error = latency * dice.lognormvariate(0, 0.3), None
                if tool == "issue_refund" and step > 23:
                    error = "503 Service Unavailable: upstream connect error"
                elif tool == "send_email" and step > 18 and index % 2:
                    error = "429 Too Many Requests"
                elif tool == "run_query" and dice.random() < 0.16:
                    _call(
                        client,
                        run,
                        when - 0.4,
                        tool,
                        {"id": run, "columns": "customer_tier"},
                        NO_COLUMN,
                        took,
                    )
                    _call(client, run, when - 0.2, "describe_table", {"table": "orders"}, None, took / 9)
                _call(client, run, when, tool, {"id": run}, error, took)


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


def _one_run(client):
    client.emit("fact", "doc/refunds", {"name": "window", "value": "14 days"})
    client.emit("fact", "ticket/42", {"name": "status", "value": "open"})
    client.emit("fact", "user/alice", {"name": "plan", "value": "pro"})
    client.emit("link", "ticket/42", {"relation": "opened_by", "target": "user/alice"})
    client.emit("link", "ticket/42", {"relation": "concerns", "target": "service/payments"})
    client.emit("user_message_sent", "ticket/42", {"text": "I was charged twice for order 7."})
    client._transport.wait_until_processed(120)
    run = client.run("4711", intent="refund", about=["ticket/42"], reads=["doc/refunds"])
    run.context()
    run.record("get_order", {"order_id": 7}, ok=True, result="2 charges of $49", duration_ms=41)
    client.emit("fact", "doc/refunds", {"name": "window", "value": "30 days"})
    run.record("run_query", {"table": "orders"}, ok=False, error=NO_COLUMN, dependency="warehouse")
    run.context()
    run.record("describe_table", {"table": "orders"}, ok=True, result="id, customer_id, tier, total")


if __name__ == "__main__":
    with contextloop.connect(sys.argv[1]) as connected:
        play(connected)
