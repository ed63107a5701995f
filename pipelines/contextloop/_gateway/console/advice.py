"""Playbooks, learned advice and written rules, as the console lists them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field

from contextloop._advice import reports
from contextloop._advice.inventory import Inventory
from contextloop._events.conditions import is_condition_digest
from contextloop._events.times import format_time, parse_time
from contextloop._events.types import When
from contextloop._gateway.console.paging import Value, searchable
from contextloop._memory import keys
from contextloop._memory.procedural import records
from contextloop._memory.procedural.rules import describe_rule
from contextloop._memory.procedural.screen import all_screened

_STATES = ("held back", "pinned", "approved", "written", "shown", "retired")


@dataclass(frozen=True)
class Playbook(reports.PlaybookRow):
    """`error` is the id of its error class, if it has one."""

    error: str | None

    def text(self) -> str:
        fixes = (each.fix for each in self.fixes)
        return searchable(self.name, self.template, self.subject_class, self.scope, *fixes, *self.rules)

    @property
    def is_fixed(self) -> bool:
        return bool(self.rules) or any(each.successes for each in self.fixes)

    def is_of(self, tool: str) -> bool:
        """An error's playbook is named for an operation, such as `bash` or `bash:git`."""
        return self.key.startswith("error/") and f"{self.name}:".startswith(f"{tool}:")


@dataclass
class Advice:
    """`about` is what it applies to: a goal, an error, or a rule's `when`. A rule has no counts."""

    key: str
    id: str
    kind: str
    scope: str | None
    state: str
    about: str
    advice: str
    tools: list[str]
    updated: str
    successes: int | None = None
    tries: int | None = None
    risks: list[str] = field(default_factory=list)
    blocked: bool = False
    partial: bool = False
    who: str | None = None
    why: str | None = None
    reviewed: str | None = None
    action: str | None = None
    condition: str | None = None

    def text(self) -> str:
        return searchable(self.id, self.about, self.advice, self.condition, self.scope, *self.tools)


PLAYBOOK_SORTS: dict[str, Callable[[Playbook], Value]] = {
    "occurrences": lambda row: row.occurrences,
    "name": lambda row: row.name,
}
SORTS: dict[str, Callable[[Advice], Value]] = {
    "state": lambda row: _STATES.index(row.state),
    "updated": lambda row: parse_time(row.updated),
    "successes": lambda row: row.successes or 0,
    "tries": lambda row: row.tries or 0,
}


def playbook_rows(playbooks: Iterable[records.Playbook]) -> list[Playbook]:
    """They have only the fixes that an agent may be told, so any token may read them."""
    return [
        Playbook(
            **{name: getattr(row, name) for name in row.__dataclass_fields__},
            error=keys.error_class_of(row.key) if row.kind == "error" else None,
        )
        for row in reports.playbook_rows(all_screened(playbooks))
    ]


def learned(inventory: Inventory) -> Iterator[Advice]:
    for row in inventory.listed().advice:
        fields = {name: value for name, value in asdict(row).items() if name in Advice.__dataclass_fields__}
        tools = sorted(inventory.evidence[row.scope, row.id].tools)
        yield Advice(key=f"{row.id}@{row.scope or ''}", tools=tools, **fields)


def rules(playbooks: Iterable[records.Playbook]) -> Iterator[Advice]:
    for playbook in playbooks:
        for rule in playbook.rules:
            if written := rule.written:
                yield Advice(
                    f"{playbook.key} {rule.id}",
                    rule.id,
                    "rule",
                    playbook.scope,
                    "written",
                    _about(written.when),
                    describe_rule(written),
                    [written.when.tool] if written.when.tool else [],
                    format_time(rule.time),
                    action=written.action,
                    condition=written.when.condition,
                )


def _about(when: When) -> str:
    if when.tool:
        has_error = when.error and not is_condition_digest(when.error)
        return f"{when.tool}: {when.error}" if has_error else when.tool
    return f"incident {when.incident}" if when.incident else f"signal {when.signal}"
