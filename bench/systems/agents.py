"""Agents of either version, each a thread with a client of its own, which keeps no subject but its runs.

At each step one reads its run's context, and makes a guarded call. It prints the read's status and seconds.
Usage: agents COUNT SECONDS_A_STEP, with the connection in CONTEXTLOOP_* variables.
"""

import itertools
import os
import sys
import threading
import time
import traceback

import contextloop

STEPS_A_RUN = 10


def get_order(order_id):
    return {"id": order_id, "status": "shipped"}


def work(client, first, pause):
    times = (first + step * pause for step in itertools.count())
    while True:
        with client.run(intent="refund") as run:
            for order, due in enumerate(itertools.islice(times, STEPS_A_RUN)):
                time.sleep(max(0, due - time.monotonic()))
                began = time.monotonic()
                status = run.context().status
                os.write(1, f"read {status} {began} {time.monotonic() - began}\n".encode())
                run.call(get_order, order_id=order)


def reads(child, since):
    """The status and milliseconds of each read that a process of these agents has begun since then."""
    lines = [line.split() for line in child.log.read_text().split("\n")[:-1] if line.startswith("read ")]
    return [(status, float(took) * 1000) for _, status, began, took in lines if float(began) >= since]


def _die(failure):
    traceback.print_exception(failure.exc_value)
    os._exit(1)


if __name__ == "__main__":
    threading.excepthook = _die
    count, pause = int(sys.argv[1]), float(sys.argv[2])
    clients = [contextloop.connect(subjects=[]) for _ in range(count)]
    start = time.monotonic()
    for index, client in enumerate(clients):
        threading.Thread(
            target=work, args=(client, start + pause * index / count, pause), daemon=True
        ).start()
    print('"ready"', flush=True)
    threading.Event().wait()
