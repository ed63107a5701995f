"""Reads an app from a YAML or a Python file. Whatever is wrong with it is refused here, with its line."""

import os
import sys
import traceback
import types
from pathlib import Path
from typing import Any

import yaml

from contextloop._errors import InvalidSetting
from contextloop._memory.keys import digest
from contextloop.pipeline._app import App
from contextloop.pipeline._checks import BadField
from contextloop.pipeline._streams import RunningAgent

MAX_FILE_BYTES = 1 << 20

_REQUIRED = ("name", "type", "window")
_FLAGS = {"true": True, "yes": True, "false": False, "no": False}


class _BadLine(Exception):
    def __init__(self, node: Any, reason: str) -> None:
        self.line = node.start_mark.line + 1
        self.reason = reason


def load(source: App | str | os.PathLike[str]) -> App:
    """Raises `InvalidSetting`."""
    if isinstance(source, App):
        _start_agents(source, "the app")
        return source
    path = Path(source)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InvalidSetting(f"{path}: cannot be read: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise InvalidSetting(f"{path}: has over {MAX_FILE_BYTES:,} bytes, which is no app")
    return _from_python(path, data) if path.suffix.lower() == ".py" else _from_yaml(path, data)


def _from_python(path: Path, data: bytes) -> App:
    whole = path.resolve()
    module = types.ModuleType(f"contextloop_app_{digest(str(whole)).hex()}")
    module.__file__ = str(whole)
    # Dataclasses look their module up by name, and the file may import those beside it.
    sys.modules[module.__name__] = module
    if str(whole.parent) not in sys.path:
        sys.path.append(str(whole.parent))
    try:
        exec(compile(data, module.__file__, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise _refusal(str(path), module.__file__, error) from None
    apps = {value for value in vars(module).values() if isinstance(value, App)}
    if len(apps) != 1:
        raise InvalidSetting(f"{path}: has {len(apps)} apps; expected one `app = contextloop.pipeline.App()`")
    _start_agents(app := apps.pop(), str(path))
    return app


def _start_agents(app: App, shown: str) -> None:
    for agent in app._agents.values():
        try:
            RunningAgent(agent).start()
        except (Exception, SystemExit) as error:
            code = getattr(agent.function, "__code__", None)
            file, line = (code.co_filename, code.co_firstlineno) if code else ("", None)
            raise _refusal(shown, file, error, line) from None


def _refusal(shown: str, file: str, error: BaseException, line: int | None = None) -> InvalidSetting:
    for frame, number in traceback.walk_tb(error.__traceback__):
        line = number if frame.f_code.co_filename == file else line
    reason = str(error) if isinstance(error, InvalidSetting) else f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and error.filename == file:
        line, reason = error.lineno, f"{type(error).__name__}: {error.msg}"
    return InvalidSetting(f"{shown}:{line}: {reason}" if line else f"{shown}: {reason}")


def _from_yaml(path: Path, data: bytes) -> App:
    """It reads nodes and not values, since they know their lines and keep a name such as `no` as text."""
    app = App()
    try:
        root: Any = yaml.compose(data, yaml.SafeLoader)
        if root is None:
            raise InvalidSetting(f"{path}: is empty; expected `stats:` and a list")
        sections = _fields(root, "`stats:` and a list")
        for name in sections.keys() - {"stats"}:
            raise _BadLine(sections[name][0], f"{name}: is not known; expected `stats`")
        entries = sections["stats"][1] if sections else root
        if entries.id != "sequence":
            raise _BadLine(entries, "stats: expected a list, with `-` before each statistic")
        for entry in entries.value:
            _add_stat(app, entry)
    except _BadLine as bad:
        raise InvalidSetting(f"{path}:{bad.line}: {bad.reason}") from None
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        reason = getattr(error, "problem", None) or " ".join(str(error).split())
        hint = "; put a value that holds braces or a comma in double quotes" if "'{'" in reason else ""
        raise InvalidSetting(
            f"{path}{f':{mark.line + 1}' if mark else ''}: not YAML: {reason}{hint}"
        ) from None
    return app


def _fields(node: Any, expected: str) -> dict[str, tuple[Any, Any]]:
    """A mapping's key and value nodes, by the key in lower case."""
    if node.id != "mapping":
        raise _BadLine(node, f"expected {expected}")
    fields: dict[str, tuple[Any, Any]] = {}
    for key, value in node.value:
        name = _text(key, "a key").lower()
        if fields.setdefault(name, (key, value))[0] is not key:
            raise _BadLine(key, f"{name}: is given twice")
    # YAML's merge key takes in the fields of an anchored mapping.
    return _fields(fields.pop("<<")[1], expected) | fields if "<<" in fields else fields


def _text(node: Any, field: str) -> str:
    if node.id != "scalar":
        raise _BadLine(node, f"{field}: YAML reads this as a {node.id}; put it in double quotes")
    return str(node.value).strip()


def _add_stat(app: App, entry: Any) -> None:
    fields = _fields(entry, "a statistic, such as {name: calls, type: tool_call, window: 1h, count: true}")
    for name in _REQUIRED:
        if name not in fields:
            raise _BadLine(entry, f"{name}: is required")
    values: dict[str, Any] = {}
    for name, (_, node) in fields.items():
        is_list = name == "type" and node.id == "sequence"
        values[name] = [_text(each, name) for each in node.value] if is_list else _text(node, name)
    if "shared" in values:
        values["shared"] = _FLAGS.get(values["shared"].lower(), values["shared"])
    if (digits := values.get("max_rows", "").replace("_", "")).isdecimal():
        values["max_rows"] = int(digits[:18])
    try:
        app.stat(**values)
    except BadField as error:
        raise _BadLine(fields[error.field][0] if error.field in fields else entry, str(error)) from None
