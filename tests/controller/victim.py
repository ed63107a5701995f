"""A run of 50 payments, and a supervisor that has it killed at each of them in turn.

The bank ignores idempotency keys, so a repeated call would show as a repeated payment.
"""

import importlib
import json
import os
import signal
import sys
from pathlib import Path

import contextloop
from contextloop import Call, Controller, Done, testing

STEPS = 50
MOMENTS = ("deciding", "before_effect", "after_effect")


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def run(client, directory, fatal=None, die=kill):
    """`fatal` is the moment and the payment at which `die` is called."""
    directory.mkdir(exist_ok=True)

    def reach(moment, number):
        if (moment, number) == fatal:
            die()

    def note(name, value):
        with (directory / name).open("a") as file:
            print(value, file=file)

    def pay(number, idempotency_key):
        note("tried", idempotency_key)
        reach("before_effect", number)
        note("paid", number)
        reach("after_effect", number)
        return number**2

    @contextloop.tool(read_only=True)
    def find_receipt(number):
        paid = directory / "paid"
        return number**2 if paid.exists() and str(number) in paid.read_text().split() else None

    def decide(step):
        receipts = step.state["receipts"]
        if step.last and step.last.status == "unknown":
            return Call(find_receipt, **step.last.call.arguments)
        if step.last and step.last.result is not None:
            receipts.append(step.last.result)
        reach("deciding", len(receipts))
        return Call(pay, number=len(receipts)) if len(receipts) < STEPS else Done()

    controller = Controller(client, decide, [pay, find_receipt], max_steps=4 * STEPS)
    return controller.run("payments", state={"receipts": []})


def deaths(offset):
    """A death at each payment, at each moment in turn, and then a process that lives."""
    return [*((MOMENTS[(number + offset) % len(MOMENTS)], number) for number in range(STEPS)), None]


def supervise(brokers, namespace, directory):
    """Forking from a warm parent spares each process its start. Each makes its own connection and mirror."""
    importlib.import_module("contextloop._client.kafka.transport")
    run(testing.connect(), Path(directory) / "warm-up")
    exits = []
    for fatal in deaths(0):
        if (child := os.fork()) == 0:
            with contextloop.connect(brokers, namespace=namespace, timeout=60) as client:
                run(client, Path(directory) / "killed", fatal)
            os._exit(0)
        exits.append(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        if exits[-1] != -signal.SIGKILL:
            break
    print(json.dumps(exits))


if __name__ == "__main__":
    supervise(*sys.argv[1:])
