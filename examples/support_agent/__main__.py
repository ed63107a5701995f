"""python -m examples.support_agent [--brokers HOST:PORT]

The help desk's events build the graph user -> ticket -> agent -> resolution. The refund policy changes in the
middle of the conversation, and the agent's next answer follows it.
"""

import re
import uuid

from examples.connection import connect, wait_for

POLICY = "doc/refund-policy"


class HelpDesk:
    """Each thing that happens is a signal. What it leaves true is a fact or a link."""

    def __init__(self, client, number):
        self.client = client
        self.user, self.ticket = f"user/alice-{number}", f"ticket/{number}"
        self.agent, self.resolution = f"agent/robin-{number}", f"resolution/{number}"

    def publish_policy(self, days):
        self.client.emit("knowledge_base_updated", POLICY, {"section": "refund window"})
        self.client.emit("fact", POLICY, {"name": "refund window", "value": f"{days} days"})

    def open_ticket(self):
        self._link(self.user, "opened", self.ticket)
        self._set_status("open")
        self._emit("agent_assigned", self.ticket, {"agent": self.agent})
        self._link(self.ticket, "assigned_to", self.agent)

    def user_writes(self, text):
        print(f"alice: {text}")
        self._emit("user_message_sent", self.ticket, {"text": text})

    def send_reply(self, text):
        print(f"robin: {text}")
        self._emit("agent_message_sent", self.ticket, {"text": text})

    def refund(self, order):
        self._emit("fact", self.resolution, {"name": "outcome", "value": f"order {order} refunded"})
        self._link(self.agent, "reached", self.resolution)
        self._set_status("resolved")

    def _set_status(self, status):
        self._emit("ticket_status_changed", self.ticket, {"status": status})
        self._emit("fact", self.ticket, {"name": "status", "value": status})

    def _link(self, subject, relation, target):
        self._emit("link", subject, {"relation": relation, "target": target})

    def _emit(self, type, subject, payload, **envelope):
        self.client.emit(type, subject, payload, owner=self.user, **envelope)


def answer(run, desk):
    """One turn. Two patterns over the context's text stand where a model would."""
    prompt = run.context().text
    window = int(re.search(r"refund window: (\d+) days", prompt)[1])
    order, age = map(int, re.search(r"order (\d+) from (\d+) days ago", prompt).groups())
    if age > window:
        desk.send_reply(f"Sorry, we refund only within {window} days.")
    else:
        run.call(desk.refund, order=order)
        desk.send_reply(f"We now refund within {window} days, so I have refunded order {order}.")


def main(client):
    desk = HelpDesk(client, uuid.uuid4().hex[:6])
    desk.publish_policy(days=14)
    desk.open_ticket()
    with client.run(intent="refund", about=[desk.ticket], reads=[POLICY], owner=desk.user) as run:
        desk.user_writes("Please refund order 7 from 20 days ago.")
        answer(run, desk)
        desk.publish_policy(days=30)
        desk.user_writes("Are you sure?")
        answer(run, desk)

    wait_for(client, desk.ticket, "order 7 refunded", "CALL")
    print(f"\n{client.context(desk.ticket).text}\n\n{client.context(desk.user).text}")


if __name__ == "__main__":
    with connect(__doc__) as client:
        main(client)
