"""What a tool call's text says: its operation, whether it only reads, and the class of its error.

Everything here is a pure function of text of any origin, and looks at a bounded part of it.
"""

from contextloop._memory.calls.error_kinds import error_kind, is_garbled, may_pass
from contextloop._memory.calls.error_lines import error_line
from contextloop._memory.calls.masks import mask
from contextloop._memory.calls.names import blamed_name, name_digests, names_in
from contextloop._memory.calls.operations import OPERATION_ARGUMENTS, classify, is_note
from contextloop._memory.calls.templates import error_template

__all__ = [
    "OPERATION_ARGUMENTS",
    "blamed_name",
    "classify",
    "error_kind",
    "error_line",
    "error_template",
    "is_garbled",
    "is_note",
    "mask",
    "may_pass",
    "name_digests",
    "names_in",
]
