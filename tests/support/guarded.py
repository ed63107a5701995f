"""A scene in which the guard can be asked, and playbooks looked up."""

from contextloop._advice.guard import check
from contextloop._events.text import to_json
from contextloop._topology.in_memory import Pipeline
from contextloop._wire.codec import encode
from tests.support.scene import Scene


class GuardedScene(Scene):
    def __init__(self, shared_arguments=()):
        super().__init__()
        self.view = Pipeline(shared_arguments)

    def check(self, subject, tool, arguments=None, **options):
        validated = self._validator.json(to_json(arguments or {}))
        return check(self.view, subject, tool, validated, self.now, **options)

    def action(self, subject, tool, arguments=None, **options):
        return self.check(subject, tool, arguments, **options).action

    def playbook(self, operation, scope=None):
        """The playbook of an operation that has one error class."""
        (found,) = (
            each
            for each in self.view.playbooks.rows.values()
            if (each.name, each.scope) == (operation, scope)
        )
        return found

    def fleet_bytes(self):
        """All that is published to the whole fleet, as it is stored."""
        records = (*self.view.playbooks.rows.values(), *self.view.semantics.rows.values())
        return b"".join(map(encode, records))
