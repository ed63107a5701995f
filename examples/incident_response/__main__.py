"""python -m examples.incident_response [--brokers HOST:PORT]"""

import threading

from contextloop import Controller, Policy
from examples.connection import connect, wait_for
from examples.incident_response.agent import decide
from examples.incident_response.history import History


def main(client):
    history = History(client)
    history.tell()
    learned = ("Last 100 high_cpu on m5.large: 70 began", "rollback 64/69", "scale_up 0/10")
    wait_for(client, history.instance, *learned, "400x", "FAILED", "v2.1.3")
    context = client.context(history.instance, budget=299)
    print(f"{context.text}\n({context.tokens} tokens)\n")

    def rollback(service, version, idempotency_key):
        print(f"rolling {service} back to {version}")
        threading.Timer(0.2, history.alert_clears).start()

    def scale_up(size):
        raise ValueError("already at maximum size")

    controller = Controller(client, decide, [Policy(rollback, timeout=60, retries=2), scale_up], max_steps=10)
    result = controller.run(intent="remediate", about=[history.instance], scope=history.scope)
    print(result.summary)


if __name__ == "__main__":
    with connect(__doc__) as client:
        main(client)
