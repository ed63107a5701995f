"""A `decide` that follows a script, for tests of the controller."""

from contextloop import Done


class Script:
    """Returns each decision in turn, or what a function makes of the step, then `Done`. Keeps the steps."""

    def __init__(self, *decisions):
        self.decisions = list(decisions)
        self.steps = []

    def __call__(self, step):
        self.steps.append(step)
        decision = self.decisions.pop(0) if self.decisions else Done()
        return decision(step) if callable(decision) else decision

    @property
    def outcomes(self):
        return [step.last for step in self.steps if step.last]


def calls(client, subject):
    """The subject's recorded calls, as (tool, "ok" | "failed" | "blocked")."""
    entries = [entry for entry in client.context(subject).snapshot.recent if entry.type == "tool_call"]
    return [(each.name, "blocked" if each.blocked else "ok" if each.ok else "failed") for each in entries]
