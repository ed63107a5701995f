"""The bridge's file: which topics and streams to read, and how."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import yaml

from contextloop._errors import InvalidEvent, InvalidSetting
from contextloop._sources.foreign import shaped
from contextloop._sources.mapping import Rule

_CHOICES = {"format": ("json", "avro", "cloudevents", "otlp"), "start": ("earliest", "latest")}
_NAME = re.compile(r"[A-Za-z0-9_-]{1,40}")


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    topic: str = ""
    stream: str = ""
    format: str = "json"
    start: str = "earliest"
    field: str = ""
    map: list[dict[str, Any]] | dict[str, Any] = []


class _File(msgspec.Struct, forbid_unknown_fields=True):
    sources: list[_Entry]
    name: str = "default"


class Source(NamedTuple):
    name: str
    """The topic, or the stream's key."""
    format: str
    from_start: bool
    field: str
    """The field of a stream's entry that holds the whole record, or "" if the fields are the record."""
    rules: list[Rule]


class Config(NamedTuple):
    name: str
    topics: dict[str, Source]
    streams: dict[str, Source]


def load(path: Path) -> Config:
    """Raises `InvalidSetting`, naming the file and the place in it."""
    try:
        with path.open("rb") as stream:
            return _config(shaped(yaml.safe_load(stream) or {}, _File))
    except OSError as error:
        raise InvalidSetting(f"{path}: cannot be read: {error.strerror}") from None
    except (yaml.YAMLError, InvalidEvent, InvalidSetting) as error:
        raise InvalidSetting(f"{path}: {' '.join(str(error).split())}") from None


def _config(file: _File) -> Config:
    if not _NAME.fullmatch(file.name):
        raise InvalidSetting("name: expected 1 to 40 letters, digits, `-` and `_`")
    if not file.sources:
        raise InvalidSetting("sources: is empty; list a `topic` or a `stream`")
    config = Config(file.name, {}, {})
    for index, entry in enumerate(file.sources):
        place = f"sources[{index}]"
        source = _source(entry, place)
        others = config.topics if entry.topic else config.streams
        if others.setdefault(source.name, source) is not source:
            raise InvalidSetting(
                f"{place}: {source.name} is listed twice; give it one `map` of several rules"
            )
    return config


def _source(entry: _Entry, place: str) -> Source:
    entry.format, entry.start = entry.format.strip().lower(), entry.start.strip().lower()
    for name, choices in _CHOICES.items():
        if getattr(entry, name) not in choices:
            raise InvalidSetting(f"{place}.{name}: expected one of {', '.join(choices)}")
    if bool(entry.topic) == bool(entry.stream):
        raise InvalidSetting(f"{place}: expected either `topic` or `stream`")
    if entry.topic and entry.field:
        raise InvalidSetting(f"{place}.field: is for streams; a topic's record is its value")
    if entry.stream and not entry.field and entry.format in ("avro", "otlp"):
        raise InvalidSetting(f"{place}.field: is required, to say which field holds the {entry.format} bytes")
    if entry.map and entry.format not in ("json", "avro"):
        raise InvalidSetting(f"{place}.map: is for the formats json and avro; {entry.format} needs none")
    if isinstance(entry.map, dict):
        rules = [Rule(entry.map, f"{place}.map")]
    else:
        rules = [Rule(rule, f"{place}.map[{index}]") for index, rule in enumerate(entry.map)]
    return Source(entry.topic or entry.stream, entry.format, entry.start == "earliest", entry.field, rules)
