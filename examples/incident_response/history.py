"""What happened before the agent was paged, as events. It is all made up."""

import uuid
from datetime import UTC, datetime, timedelta

CLASS = {"class": "m5.large"}


def minutes(count):
    return timedelta(minutes=count)


class History:
    """Its subjects and its scope are new each time, so the story can be told again in one namespace."""

    def __init__(self, client):
        self.client = client
        self.tag = uuid.uuid4().hex[:4]
        self.scope = f"prod-{self.tag}"
        self.service, self.instance = f"service/checkout-{self.tag}", f"instance/i-{self.tag}"

    def tell(self):
        now = datetime.now(UTC)
        for number in range(100):
            self._past_incident(number, now - timedelta(hours=5 * (100 - number)))
        self._today(now)

    def alert_clears(self):
        self._incident(self.instance, "now", "resolved", None)

    def _past_incident(self, number, opened):
        """Seven in ten follow a deploy. People have tried waiting, a scale-up, a restart and a rollback."""
        instance, after_deploy = f"{self.instance}{number % 20:02}", number % 10 < 7
        if after_deploy:
            deploy = {"kind": "deploy", "version": f"v1.{number}"}
            self._emit("change", self.service, deploy, opened - minutes(5 + number % 20))
        self._incident(instance, number, "open", opened)
        if after_deploy:
            tried = {3: ["scale_up", "rollback"], 4: ["restart", "rollback"]}.get(number % 10, ["rollback"])
            tried += ["restart"] * (number % 20 == 5)
        else:
            tried = [] if number % 20 == 9 else ["restart"]
        began = opened + minutes(4 if after_deploy else 15)
        for index, tool in enumerate(tried):
            call, time = {"tool": tool, "ok": True}, began + minutes(8 * index)
            self._emit("tool_call", f"run/{self.tag}-{number}", call, time, about=[instance])
        self._incident(instance, number, "resolved", opened + minutes(40))

    def _today(self, now):
        link = {"relation": "runs", "target": self.service}
        self._emit("link", self.instance, link, now - minutes(60), labels=CLASS)
        deploy = {"kind": "deploy", "previous": "v2.1.2", "version": "v2.1.3"}
        self._emit("change", self.service, deploy, now - minutes(37))
        self._incident(self.instance, "now", "open", now - minutes(32))

        run, about = f"run/{self.tag}-4711", [self.instance]
        failed = {"tool": "scale_up", "arguments": {"size": "xl"}, "ok": False}
        self._emit(
            "tool_call", run, {**failed, "error": "already at maximum size"}, now - minutes(20), about=about
        )
        for page in range(150):
            read = {"tool": "get_metrics", "arguments": {"page": page}, "ok": True, "read_only": True}
            self._emit("tool_call", run, read, now - minutes(19 - page / 10), about=about)
        for line in range(400):
            log = {"level": "error", "message": f"pool exhausted after {3000 + line} ms"}
            self._emit("log", self.instance, log, now - timedelta(seconds=(400 - line) / 4))

    def _incident(self, instance, number, status, time):
        incident = {
            "id": f"{self.tag}-{number}",
            "kind": "high_cpu",
            "status": status,
            "summary": "cpu at 95%",
        }
        self._emit("incident", instance, incident, time, about=[self.service], labels=CLASS)

    def _emit(self, type, subject, payload, time, **envelope):
        self.client.emit(type, subject, payload, timestamp=time, scope=self.scope, **envelope)
