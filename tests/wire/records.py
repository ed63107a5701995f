"""Arbitrary instances of any record class."""

import random

from hypothesis import strategies as st

from contextloop._wire.schema import full_name
from contextloop._wire.shapes import Shape, fields_of

_LONGS = st.integers(-(1 << 63), (1 << 63) - 1)
_SCALARS = {
    "null": st.none(),
    "boolean": st.booleans(),
    "long": st.integers(-70, 70) | _LONGS,
    "time": st.integers(1 << 50, 1 << 51) | _LONGS,
    "double": st.floats(allow_nan=False),
    "string": st.text(max_size=8) | st.sampled_from(["x" * 63, "é" * 32, "y" * 9000]),
    "bytes": st.binary(max_size=70),
}


def records(cls):
    return st.builds(cls, **{field.name: _strategy(field.shape) for field in fields_of(cls)})


def _strategy(shape):
    match shape.kind:
        case "record":
            return records(shape.record)
        case "union":
            return st.one_of([_strategy(branch) for branch in shape.parts])
        case "array":
            return st.lists(_strategy(shape.parts[0]), max_size=2)
        case "map":
            return st.dictionaries(_SCALARS["string"], _strategy(shape.parts[0]), max_size=2)
    return _SCALARS[shape.kind]


def sample(cls, seed=0):
    """One small instance, with no empty collection, that depends only on the seed."""
    return _sample(Shape("record", record=cls), random.Random(seed))


def _sample(shape, rng):
    match shape.kind:
        case "record":
            return shape.record(
                **{field.name: _sample(field.shape, rng) for field in fields_of(shape.record)}
            )
        case "union":
            return _sample(rng.choice(shape.parts), rng)
        case "array":
            return [_sample(shape.parts[0], rng)]
        case "map":
            return {"key": _sample(shape.parts[0], rng)}
    number = rng.randrange(1000)
    scalars = {"null": None, "boolean": number > 500, "long": number, "time": (1 << 50) + number}
    return (scalars | {"double": number / 8, "string": f"é{number}", "bytes": b"\0%d" % number})[shape.kind]


def as_avro(record, name_branches=False):
    """The plain data that Avro libraries take. fastavro wants a record in a union as (name, fields)."""

    def plain(shape, value):
        if shape.kind == "union" and value is not None:
            branch = next((b for b in shape.parts if b.record is type(value)), None)
            if branch is None:
                return plain(next(b for b in shape.parts if b.kind != "null"), value)
            return (full_name(branch.record), plain(branch, value)) if name_branches else plain(branch, value)
        if shape.kind == "record":
            return {f.name: plain(f.shape, getattr(value, f.name)) for f in fields_of(shape.record)}
        if shape.kind == "array":
            return [plain(shape.parts[0], item) for item in value]
        if shape.kind == "map":
            return {key: plain(shape.parts[0], item) for key, item in value.items()}
        return value

    return plain(Shape("record", record=type(record)), record)
