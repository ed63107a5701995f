"""An item's bytes as validated events. The same bytes give the same events, so repeats can be dropped."""

import functools
import io
import json
from typing import Any

import fastavro
import msgspec

from contextloop._bridge.feed import Item
from contextloop._errors import InvalidEvent
from contextloop._events.json_form import parse_event
from contextloop._events.types import Event
from contextloop._events.validation import Validator
from contextloop._sources import otlp
from contextloop._sources.cloudevents import from_cloudevents
from contextloop._sources.foreign import decode, stable_id
from contextloop._wire import framing
from contextloop._wire.codec import BadRecord
from contextloop._wire.registry import Registry
from contextloop._wire.settings import Settings

_TIMEOUT = 10.0


class Translator:
    def __init__(self, settings: Settings, validator: Validator) -> None:
        self._registry = Registry(settings)
        self._validate = validator.validate
        self._schema = functools.lru_cache(maxsize=1024)(self._fetch_schema)

    def events(self, item: Item) -> tuple[list[Event], InvalidEvent | None]:
        """The item's events, and what was wrong with any part of a batch of spans that gave none.

        Raises `InvalidEvent` or `BadRecord` for a dead letter, and `Unavailable` if a retry may work.
        """
        if item.fault:
            raise BadRecord(item.fault)

        def validate(event: Event) -> Event:
            # Without its own time, a backlog would count as what is happening now.
            event.timestamp = event.timestamp or item.time
            return self._validate(event)

        if item.source.format == "otlp" and (value := item.value) is not None:
            return otlp.validated(
                lambda: otlp.from_otlp(value, protobuf=not value.startswith(b"{")), validate
            )
        events = self._read(item)
        if item.origin is None:
            for index, event in enumerate(events):
                event.id = event.id or stable_id(item.source.name, item.key, index)
        return [validate(event) for event in events], None

    def _read(self, item: Item) -> list[Event]:
        source, value = item.source, item.value or b""
        headers = {name.lower(): data.decode(errors="replace") for name, data in item.headers if data}
        if source.format == "cloudevents" and (item.value is not None or "ce_id" in headers):
            return from_cloudevents(headers, value)
        if item.value is None:
            return []
        record = self._avro(value, item) if source.format == "avro" else _json(value)
        if not source.rules:
            return [parse_event(record)]
        key = None if item.key is None else item.key.decode(errors="replace")
        return [event for rule in source.rules if (event := rule.apply(record, key, headers))]

    def _avro(self, value: bytes, item: Item) -> Any:
        reference, start = framing.split(value, item.headers)
        if reference.startswith(framing.SINGLE_OBJECT):
            raise BadRecord("is in Avro's single-object encoding; the bridge reads Confluent's framing")
        schema = self._schema(framing.key_of(reference))
        try:
            return msgspec.to_builtins(fastavro.schemaless_reader(io.BytesIO(value[start:]), schema, None))
        except Exception as error:  # fastavro raises whatever bad bytes happen to trip
            raise BadRecord(f"does not match its Avro schema: {error!r:.200}") from None

    def _fetch_schema(self, key: str) -> Any:
        text = self._registry.fetch(key, _TIMEOUT)
        try:
            return fastavro.parse_schema(json.loads(text))
        except Exception as error:  # as above
            raise BadRecord(f"schema {key} is not Avro, or refers to other schemas: {error!r:.200}") from None


def _json(value: bytes) -> Any:
    if not value.startswith(framing.REGISTRY_ID):
        return decode(value)
    try:
        return decode(value[framing.split(value, None)[1] :])
    except InvalidEvent:
        raise BadRecord("has a schema registry's framing and is not JSON; try `format: avro`") from None
