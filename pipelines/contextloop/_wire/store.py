"""Framed records: writers that publish their schema first, and readers that find any writer's schema.

The `schemas` topic holds every schema that we write with, under its registry id too if it has one. So reading
our own records, and with that recovery, never needs the registry.
"""

import functools
import struct
import threading
from collections.abc import Callable, Iterable
from typing import Any, Generic, NamedTuple, Self, TypeVar

from contextloop._errors import Unavailable
from contextloop._record import Record
from contextloop._wire import codec, framing
from contextloop._wire.codec import BadRecord, R
from contextloop._wire.compiler import Read
from contextloop._wire.evolution import reader_from
from contextloop._wire.framing import Headers
from contextloop._wire.rereading import Parts, decode_again
from contextloop._wire.schema import Schema, full_name, parse, schema_of
from contextloop._wire.schema_log import SchemaLog
from contextloop._wire.settings import Settings

T = TypeVar("T")

TIMEOUT = 10.0

_parse = functools.lru_cache(maxsize=256)(parse)


class Writer(NamedTuple):
    """Frames records of one class, whose schema readers can already find."""

    prefix: bytes

    def encode(self, record: Record) -> bytes:
        return codec.encode(record, self.prefix)


class Reader(Generic[R]):
    """Reads framed records as one class, whatever schema they were written with.

    It blocks only on a schema that it has not met. `BadRecord` means that the record is at fault;
    `Unavailable` means that its schema could not be looked up, and that a later try may work.
    """

    def __init__(self, cls: type[R], find: Callable[[bytes], Schema]) -> None:
        self._cls = cls
        self._find = find
        self._own = functools.partial(codec.decode, cls)
        self._decoders: dict[bytes, Callable[[bytes, int], R]] = {}
        self._usual: bytes | tuple[()] = ()

    def decode(self, value: bytes, headers: Headers = None) -> R:
        usual = self._usual
        if not headers and value.startswith(usual):
            return codec.decode(self._cls, value, len(usual))
        reference, start = framing.split(value, headers)
        return self._decoder(reference)(value, start)

    def decode_again(self, value: bytes, known: Parts) -> tuple[R, Parts]:
        """As `decode`, reusing the parts that the last call for this key returned."""
        usual = self._usual
        if value.startswith(usual):
            return decode_again(self._cls, value, len(usual), known)
        return self.decode(value), {}

    def leading(self, *names: str) -> Callable[[bytes], tuple[Any, ...]]:
        """A function from a value to these fields, which does not decode or check what follows them."""
        peekers: dict[bytes, Callable[[bytes, int], tuple[Any, ...]]] = {}

        def peek(value: bytes) -> tuple[Any, ...]:
            usual = self._usual
            if value.startswith(usual):
                return codec.peek(self._cls, names, value, len(usual))
            reference, start = framing.split(value, None)
            if reference not in peekers:
                peekers[reference] = self._peeker_for(reference, names)
            return peekers[reference](value, start)

        return peek

    def _peeker_for(
        self, reference: bytes, names: tuple[str, ...]
    ) -> Callable[[bytes, int], tuple[Any, ...]]:
        decode = self._decoder(reference)
        if decode is self._own:
            return functools.partial(codec.peek, self._cls, names)

        def from_the_whole(data: bytes, start: int) -> tuple[Any, ...]:
            record = decode(data, start)
            return tuple(getattr(record, name) for name in names)

        return _compiled(reader_from(self._cls, self._find(reference), names), from_the_whole, whole=False)

    def _decoder(self, reference: bytes) -> Callable[[bytes, int], R]:
        if reference not in self._decoders:
            self._decoders[reference] = self._decoder_for(reference)
        if self._decoders[reference] is self._own:
            self._usual = reference
        return self._decoders[reference]

    def _decoder_for(self, reference: bytes) -> Callable[[bytes, int], R]:
        ours = schema_of(self._cls)
        writer = ours if reference == framing.by_fingerprint(ours.fingerprint) else self._find(reference)
        if writer.canonical == ours.canonical and not writer.has_other_time_unit:
            return self._own
        from contextloop._wire.resolution import resolver

        resolve = resolver(self._cls, writer)
        return _compiled(reader_from(self._cls, writer), resolve, whole=True)


def _compiled(
    read: Read | None, general: Callable[[bytes, int], T], *, whole: bool
) -> Callable[[bytes, int], T]:
    """Read with the generated reader if there is one. What it refuses goes to `general`, which says why."""
    if read is None:
        return general

    def decode(data: bytes, start: int) -> T:
        found: T
        try:
            found, end = read(data, start)
        except (IndexError, ValueError, struct.error):
            return general(data, start)
        return found if end == len(data) or (end < len(data) and not whole) else general(data, start)

    return decode


class SchemaStore:
    """The schemas of one namespace. Safe for threads; it connects to nothing until it must."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._log = SchemaLog(settings)
        self._lock = threading.Lock()
        self._loaded = False
        self._writers: dict[tuple[type[Record], str], Writer] = {}
        self._registry = None
        if settings.registry_url:
            from contextloop._wire.registry import Registry

            self._registry = Registry(settings)

    def reader(self, cls: type[R]) -> Reader[R]:
        return Reader(cls, self._find)

    def writer(self, cls: type[Record], topic: str, timeout: float = TIMEOUT) -> Writer:
        """Blocks the first time, until the schema is published. `topic` has no namespace."""
        if (cls, topic) not in self._writers:
            self.publish([(cls, topic)], timeout)
        return self._writers[cls, topic]

    def publish(self, uses: Iterable[tuple[type[Record], str]], timeout: float = TIMEOUT) -> None:
        """Make the writers for several classes and their topics at once."""
        with self._lock:
            self._load(timeout)
            writers = {}
            texts: dict[str, str] = {}
            for cls, topic in uses:
                schema = schema_of(cls)
                reference = framing.by_fingerprint(schema.fingerprint)
                prefix = self._register(cls, topic, timeout) or reference
                writers[cls, topic] = Writer(prefix)
                keys = map(framing.key_of, {reference, prefix})
                texts |= {key: schema.text for key in keys if not self._holds(key, schema)}
            if texts:
                self._log.append(texts, timeout)
            self._writers |= writers

    def load(self, timeout: float = TIMEOUT) -> None:
        """Read the schemas topic now, so that readers need not stop for it later."""
        with self._lock:
            self._load(timeout)

    def close(self) -> None:
        with self._lock:
            self._log.disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _load(self, timeout: float) -> None:
        if not self._loaded:
            self._log.catch_up(timeout)
            self._log.disconnect()
            self._loaded = True

    def _register(self, cls: type[Record], topic: str, timeout: float) -> bytes | None:
        """The prefix with the registry's id. In an outage, an id that the schemas topic has kept will do."""
        if self._registry is None:
            return None
        schema = schema_of(cls)
        subject = self._settings.name(f"{topic}-{full_name(cls) if cls.shares_topic else 'value'}")
        try:
            return framing.by_id(self._registry.register(subject, schema.text, timeout))
        except Unavailable:
            for key in reversed(self._log.texts):
                kind, _, number = key.partition("/")
                if kind == "ids" and number.isdecimal() and len(number) < 10 and self._holds(key, schema):
                    return framing.by_id(int(number))
            raise

    def _holds(self, key: str, schema: Schema) -> bool:
        text = self._log.texts.get(key)
        try:
            return text is not None and (text == schema.text or _parse(text).canonical == schema.canonical)
        except ValueError:
            return False

    def _find(self, reference: bytes) -> Schema:
        key = framing.key_of(reference)
        by_fingerprint = reference.startswith(framing.SINGLE_OBJECT)
        with self._lock:
            if key not in self._log.texts:
                self._log.catch_up(TIMEOUT)
            text = self._log.texts.get(key)
        if text is None:
            if by_fingerprint or self._registry is None:
                cure = (
                    "its writer must publish it first" if by_fingerprint else "set CONTEXTLOOP_REGISTRY_URL"
                )
                raise BadRecord(f"schema {key} is not in the schemas topic; {cure}")
            text = self._registry.fetch(key, TIMEOUT)
        try:
            return _parse(text)
        except ValueError as error:
            raise BadRecord(f"schema {key} is {error}") from None
