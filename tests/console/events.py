"""Events for the console's tests, beside those of tests/gateway/samples.py."""

from tests.gateway.samples import call

UNAVAILABLE = "503 Service Unavailable"


def event(type, subject, payload=None, **envelope):
    return {"type": type, "subject": subject, "payload": payload or {}, **envelope}


def incident(subject, kind, timestamp=None, **payload):
    return event("incident", subject, {"kind": kind, **payload}, timestamp=timestamp)


def calls(tool, count, error=None, **envelope):
    """Each is by a run of its own."""
    return [call(f"run/{tool}-{error or 'ok'}-{number}", tool, error, **envelope) for number in range(count)]


def forced_push(name):
    """A run that teaches an example, which is held back because it forces."""
    run = f"run/{name}"
    return [
        event("run_started", run, {"goal": f"Publish {name}"}, share="values", scope=name),
        call(run, "git_push", None, {"branch": name, "force": True}, share="values"),
        event("run_ended", run, {"ok": True}, share="values"),
    ]
