"""The record of `context.stats`. It describes itself, so a reader needs none of the app's code."""

from typing import Annotated

from contextloop._record import Immutable, Record, Time

MEASURES = ("count", "ratio", "sum", "mean", "min", "max", "distinct", "p50", "p95", "p99")
METRIC = "metric"
"""The measure of plain `metric` events, which gives a count, p50 and p95."""
LINE = "line"
"""The measure of a record that holds a line of context and no numbers."""

OTHERS = "_others"
"""The owner of the row that pools the owners past a key's cap. No reader can have this name."""


class StatBucket(Immutable):
    """The events of one step of a window."""

    time: Annotated[Time, "The time of the latest. The bucket counts while that is within the window."]
    count: Annotated[int, "How many there were."]
    total: Annotated[float, "The sum of their values. For a ratio, each is 1 or 0."]
    low: Annotated[float, "The least value."]
    high: Annotated[float, "The greatest value."]
    keys: Annotated[list[int], "Ascending: a quantile sketch's bins, or the least hashes of the values."] = []
    counts: Annotated[list[int], "How many values fell in each bin."] = []


class Stat(Record, kw_only=True):
    """The part of a subject's statistic that one owner has in one scope, or a line of context."""

    version: Annotated[int, "The offset in `observations` that last changed it."]
    subject: Annotated[str, "The subject."]
    name: Annotated[str, "The name that the app gave it."]
    part: Annotated[str, "Tells apart the records of one name, such as by the name of a metric."] = ""
    owner: Annotated[str | None, "The owner of the events behind it; null if unowned or shared."] = None
    scope: Annotated[str | None, "The scope of those events; null if they have none, or shared."] = None
    definition: Annotated[str, "A digest of the definition. Records that differ in it are never merged."]
    updated: Annotated[Time, "When the last event behind it arrived."]
    expires: Annotated[Time, "When it stops counting."]
    measure: Annotated[str, "Such as `ratio` or `p95`; `metric` for metric events; `line` for a line."]
    window: Annotated[int, "The length of the window, in microseconds."] = 0
    window_name: Annotated[str, "That length as it is shown, such as `1h`."] = ""
    buckets: Annotated[list[StatBucket], "The steps of the window that have events, oldest first."] = []
    text: Annotated[str, "A line's text."] = ""


def subject_of(key: str) -> str:
    """A record's key is its table, subject, owner, scope and part, with tabs between them."""
    return key.partition("\t")[2].partition("\t")[0]
