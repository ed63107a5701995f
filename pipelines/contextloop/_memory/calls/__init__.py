"""What a tool call's text says: its operation, whether it only reads, and the class of its error.

Everything here is a pure function of text of any origin, and looks at a bounded part of it.
"""

from contextloop._memory.calls.error_kinds import error_kind
from contextloop._memory.calls.error_lines import error_line
from contextloop._memory.calls.masks import mask
from contextloop._memory.calls.operations import is_read_only, operation
from contextloop._memory.calls.templates import error_template

__all__ = ["error_kind", "error_line", "error_template", "is_read_only", "mask", "operation"]
