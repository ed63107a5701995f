"""A YAML file of written rules, and the events that make the stored rules match it."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from contextloop._errors import InvalidEvent, InvalidSetting
from contextloop._events.json_form import parse_event
from contextloop._events.types import Event, WrittenPlaybook
from contextloop._events.validation import Validator
from contextloop._memory.episodic.rules import place_of
from contextloop._memory.procedural.caps import RULES_PER_ROW
from contextloop._memory.procedural.records import Playbook

FILE_BYTES = 1_000_000
_NODES = 100_000
_FILE = ("name", "scope", "rules")
_RULE = ("when", "action", "advice", "steps", "scope")
_WHEN = ("tool", "if", "error", "incident", "signal")
_STEP = ("tool", "arguments")
_NULL = "tag:yaml.org,2002:null"


class Stated(NamedTuple):
    scope: str | None
    rule: WrittenPlaybook


class Difference(NamedTuple):
    """`change` is `add`, `change` or `remove`."""

    change: str
    scope: str | None
    rule: WrittenPlaybook


class RulesFile(NamedTuple):
    """The rules by their row's key and their id there."""

    name: str
    rules: dict[tuple[str, str], Stated]

    def differences(self, playbooks: Iterable[Playbook]) -> list[Difference]:
        """Removals come last, so that a rule whose condition changes leaves no gap."""
        stored = {
            (playbook.key, rule.id): Stated(playbook.scope, rule.written)
            for playbook in playbooks
            for rule in playbook.rules
            if rule.written and rule.id == place_of(self.subject(playbook.scope), rule.written.when, None)[1]
        }
        changed = [
            Difference("change" if place in stored else "add", *stated)
            for place, stated in self.rules.items()
            if place not in stored or stored[place].rule != stated.rule
        ]
        return changed + [Difference("remove", *each) for at, each in stored.items() if at not in self.rules]

    def subject(self, scope: str | None) -> str:
        """Each scope has its own, because a subject's events inherit its scope."""
        return f"rules/{self.name}" + (f"@{scope}" if scope else "")

    def event(self, difference: Difference) -> Event:
        change, scope, rule = difference
        if change == "remove":
            rule = WrittenPlaybook(rule.when, removed=True, action=rule.action)
        return Event("playbook", self.subject(scope), rule, scope=scope)


class _BadLine(Exception):
    def __init__(self, node: Any, reason: str) -> None:
        self.line, self.reason = node.start_mark.line + 1, reason


def read_rules(path: Path) -> RulesFile:
    """Raises `InvalidSetting`, with the line. It reads nodes, which keep a word such as `no` as text."""
    try:
        if path.stat().st_size > FILE_BYTES:
            raise InvalidSetting(f"{path}: is over {FILE_BYTES:,} bytes")
        root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
        if root is None:
            raise InvalidSetting(f"{path}: is empty; to remove every rule, write `rules: []`")
        return _file(root, path.stem)
    except OSError as error:
        raise InvalidSetting(f"{path}: {error.strerror}") from None
    except _BadLine as bad:
        raise InvalidSetting(f"{path}:{bad.line}: {bad.reason}") from None
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        reason = getattr(error, "problem", None) or " ".join(str(error).split())
        raise InvalidSetting(f"{path}{f':{mark.line + 1}' if mark else ''}: not YAML: {reason}") from None


def _file(root: Any, name: str) -> RulesFile:
    fields = _fields(root, _FILE)
    if "rules" not in fields or fields["rules"].id != "sequence":
        raise _BadLine(fields.get("rules", root), "expected `rules:` and a list, with `-` before each rule")
    found = RulesFile(_text(fields["name"]) if "name" in fields else name, {})
    counts: Counter[str] = Counter()
    validator = Validator()
    for node in fields["rules"].value:
        given = _fields(node, _RULE)
        scope_node = given.pop("scope", fields.get("scope"))
        scope = _text(scope_node) if scope_node else None
        payload = {key: _READERS.get(key, _text)(value) for key, value in given.items()}
        try:
            form = {"type": "playbook", "subject": found.subject(scope), "scope": scope, "payload": payload}
            event = validator.validate(parse_event(form))
        except InvalidEvent as error:
            raise _BadLine(node, str(error).removeprefix("payload.")) from None
        assert isinstance(event.payload, WrittenPlaybook)
        place = place_of(event.subject, event.payload.when, scope)
        counts[place[0]] += 1
        if place in found.rules:
            raise _BadLine(node, "an earlier rule has the same `when` and scope")
        if counts[place[0]] > RULES_PER_ROW:
            raise _BadLine(
                node, f"a tool, incident kind or signal takes at most {RULES_PER_ROW} rules in a scope"
            )
        found.rules[place] = Stated(scope, event.payload)
    return found


def _fields(node: Any, known: tuple[str, ...]) -> dict[str, Any]:
    expected = ", ".join(f"`{name}`" for name in known)
    if node.id != "mapping":
        raise _BadLine(node, f"expected a mapping with {expected}")
    fields: dict[str, Any] = {}
    for key, value in node.value:
        name = _text(key).lower()
        if name not in known:
            raise _BadLine(key, f"`{name[:64]}` is not known; expected {expected}")
        if name in fields:
            raise _BadLine(key, f"`{name}` is given twice")
        fields[name] = value
    return fields


def _text(node: Any) -> str:
    if node.id != "scalar" or not node.tag.startswith("tag:yaml.org"):
        raise _BadLine(node, "expected text; put a value that starts with `!`, `[` or `{` in double quotes")
    if node.tag == _NULL or not node.value.strip():
        raise _BadLine(node, "a value is missing")
    return str(node.value.strip())


def _when(node: Any) -> dict[str, str]:
    return {name: _text(value) for name, value in _fields(node, _WHEN).items()}


def _steps(node: Any) -> list[Any]:
    return [_step(each) for each in (node.value if node.id == "sequence" else [node])]


def _step(node: Any) -> Any:
    if node.id == "scalar":
        return _text(node)
    return {name: (_text if name == "tool" else _value)(each) for name, each in _fields(node, _STEP).items()}


def _value(node: Any) -> Any:
    """Aliases can make a small file stand for a vast value, so its size is counted first."""
    nodes = [node]
    for each in nodes:
        if len(nodes) > _NODES:
            raise _BadLine(node, "`arguments` is too large")
        if each.id != "scalar":
            nodes += each.value if each.id == "sequence" else [value for _, value in each.value]
    return yaml.SafeLoader("").construct_document(node)


_READERS: dict[str, Any] = {"when": _when, "steps": _steps}
