"""How a Kafka record names the schema that it was written with.

A *reference* is that name as a prefix of the value: Avro's single-object marker and a fingerprint, or
Confluent's magic byte and a registry id or GUID. Confluent's may instead stand in a header.
"""

import uuid
from collections.abc import Sequence

from contextloop._wire.codec import BadRecord

Headers = Sequence[tuple[str, bytes | str | None]] | None

SINGLE_OBJECT = b"\xc3\x01"
REGISTRY_ID = b"\x00"
REGISTRY_GUID = b"\x01"

SCHEMA_HEADER = "__value_schema_id"

_LENGTHS = {SINGLE_OBJECT[:1]: 10, REGISTRY_ID: 5, REGISTRY_GUID: 17}


def is_avro(value: bytes, headers: Headers = None) -> bool:
    """Whether the record names a schema. No JSON in UTF-8 starts with one of these bytes."""
    return value[:1] in _LENGTHS or (headers is not None and _from_header(headers) is not None)


def split(value: bytes, headers: Headers) -> tuple[bytes, int]:
    """The reference, and where the body starts.

    The header comes first, since a bare body may start with any byte.
    """
    header = _from_header(headers) if headers else None
    source = value if header is None else header
    length = _LENGTHS.get(source[:1])
    if not length or len(source) < length or (length == 10 and not source.startswith(SINGLE_OBJECT)):
        where = "value" if header is None else f"{SCHEMA_HEADER} header"
        raise BadRecord(
            f"the {where} starts with {source[:10].hex(' ') or 'nothing'}; "
            "expected Avro's single-object encoding or Confluent's framing"
        )
    return source[:length], length if header is None else 0


def by_fingerprint(fingerprint: bytes) -> bytes:
    return SINGLE_OBJECT + fingerprint


def by_id(registry_id: int) -> bytes:
    return REGISTRY_ID + registry_id.to_bytes(4, "big")


def key_of(reference: bytes) -> str:
    """The reference as a key of the schemas topic: `8f5c393f1ad57572`, `ids/7` or `guids/<uuid>`."""
    if reference.startswith(REGISTRY_ID):
        return f"ids/{int.from_bytes(reference[1:], 'big')}"
    if reference.startswith(REGISTRY_GUID):
        return f"guids/{uuid.UUID(bytes=reference[1:])}"
    return reference[2:].hex()


def _from_header(headers: Sequence[tuple[str, bytes | str | None]]) -> bytes | None:
    for name, value in reversed(headers):
        if name == SCHEMA_HEADER and isinstance(value, bytes):
            return value
    return None
