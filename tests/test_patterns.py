"""Before 3.11.5, Python matches a possessive repeat of a group wrongly, and Debian 12 has 3.11.2."""

import re
from pathlib import Path

import contextloop

POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")


def test_no_expression_repeats_a_group_possessively():
    assert POSSESSIVE_GROUP.search("(?:a|bc)*+")
    found = [
        f"{file.name}: {line.strip()}"
        for file in Path(contextloop.__file__).parent.rglob("*.py")
        for line in file.read_text().splitlines()
        if POSSESSIVE_GROUP.search(line)
    ]
    assert not found, "write (?>(?:...)*) in place of (?:...)*+"
