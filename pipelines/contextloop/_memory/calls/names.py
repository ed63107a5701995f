"""The names that a call uses (tables, columns, paths, ids), and the one that its error blames."""

import struct
import zlib

from contextloop._memory.calls.memo import memoised
from contextloop._memory.calls.templates import texts_in

_LONGEST_TEXT = 1_000
_MOST_NAMES = 64
_SHORTEST_NAME = 2
_SHORTEST_NUMBER = 3  # "line 1" says nothing of `LIMIT 1`.

_NAME_BYTES = bytes(
    byte if byte > 127 or chr(byte).isalnum() or chr(byte) in "_/#@.-" else ord(" ") for byte in range(256)
).lower()


def names_in(text: str) -> list[bytes]:
    """The first words of plain or JSON text, in lower case. This runs on every call, so it uses no `re`."""
    words = text[:_LONGEST_TEXT].encode().replace(b"\\n", b" ").translate(_NAME_BYTES).split()
    return words[:_MOST_NAMES]


def name_digests(names: list[bytes]) -> bytes:
    """Four bytes for each name, which stand for it in fleet-wide records. A stored format."""
    return struct.pack(f">{len(names)}I", *map(zlib.crc32, names))


def blamed_name(line: str, template: str, arguments: object) -> bytes | None:
    """The first name in the arguments' values that the error line repeats as one of its variable parts."""
    used, fixed = set(names_in(" ".join(texts_in(arguments)))), _fixed_names(template)
    for word in names_in(line):
        if word in fixed and b"." not in word:
            continue
        said = word.rstrip(b".")
        # A server may qualify the name that it was given: `users` comes back as `shop.users`.
        name = said if said in used else said.rpartition(b".")[2]
        if (
            name in used
            and name not in fixed
            and len(name) >= (_SHORTEST_NUMBER if name.isdigit() else _SHORTEST_NAME)
        ):
            return name
    return None


@memoised
def _fixed_names(template: str) -> frozenset[bytes]:
    return frozenset(names_in(template))
