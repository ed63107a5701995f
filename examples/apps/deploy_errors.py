"""Compare each service's error rate since its last deploy with the half hour before it.

A deploy is a `change` of `service/<name>`, and a call names its service as its `dependency`.
"""

from collections import Counter

from contextloop.pipeline import App

# A deploy has no owner and a call may have one, so all owners share these rows.
app = App()
recent = app.Table("recent", default=Counter, shared=True).hopping("30m", step="5m")
deploys = app.Table("deploys", shared=True, expires="2h")
report = app.Lines("deploy_errors", shared=True, expires="1h")


def service_of(event):
    if event.type == "change":
        return event.subject
    return f"service/{name}" if (name := event.payload.get("dependency")) else None


def rate(counts):
    calls, failed = counts.get("calls", 0), counts.get("failed", 0)
    return f"{failed / calls:.0%} of {calls} calls" if calls else "no calls"


@app.agent("change", "tool_call")
async def compare(stream):
    async for service, event in stream.group_by(service_of).items():
        if event.type == "change":
            version = event.payload.get("version", "the deploy")
            deploys[service] = {"version": version, "before": rate(recent[service].now()), "after": {}}
            del report[service]
            continue
        call = Counter(calls=1, failed=int(not event.payload["ok"]))
        recent[service] += call
        if deploy := deploys.get(service):
            deploy["after"] = Counter(deploy["after"]) + call
            before, after = deploy["before"], rate(deploy["after"])
            report[service] = f"Failed since {deploy['version']}: {after}. Before it: {before}."
