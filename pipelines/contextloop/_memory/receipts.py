"""The record of what a run was told."""

from typing import Annotated

from contextloop._record import Record, Time


class Receipt(Record):
    """A record of `receipts`: the exact text that a run was given."""

    id: Annotated[str, "Names it; the calls that follow carry this as their `receipt`."]
    subject: Annotated[str, "The run."]
    time: Annotated[Time, "When the context was read."]
    text: Annotated[str, "The text."]
    tokens: Annotated[int, "Its estimated tokens."]
    status: Annotated[str, "`fresh`, `stale`, `loading` or `empty`."]
    versions: Annotated[dict[str, int], "The version of each snapshot that it was rendered from."] = {}
