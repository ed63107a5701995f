"""What a tool call's text says: its operation, whether it only reads, and the class of its error.

Everything here is a pure function of text of any origin, and looks at a bounded part of it.
"""

from contextloop._memory.calls.causes import cause_line
from contextloop._memory.calls.error_kinds import (
    blames_input,
    error_kind,
    is_garbled,
    is_own_network,
    may_pass,
)
from contextloop._memory.calls.error_lines import shortened
from contextloop._memory.calls.masks import mask
from contextloop._memory.calls.names import blamed_name, name_digests, names_in
from contextloop._memory.calls.operations import (
    COMMAND_ARGUMENTS,
    OPERATION_ARGUMENTS,
    QUERY_ARGUMENTS,
    classify,
    is_note,
    own_name,
)
from contextloop._memory.calls.templates import (
    MASKING,
    earlier_template,
    error_template,
    is_wordless,
    wordless,
)

__all__ = [
    "COMMAND_ARGUMENTS",
    "MASKING",
    "OPERATION_ARGUMENTS",
    "QUERY_ARGUMENTS",
    "blamed_name",
    "blames_input",
    "cause_line",
    "classify",
    "earlier_template",
    "error_kind",
    "error_template",
    "is_garbled",
    "is_note",
    "is_own_network",
    "is_wordless",
    "mask",
    "may_pass",
    "name_digests",
    "names_in",
    "own_name",
    "shortened",
    "wordless",
]
