"""A subject's context as text: deterministic, within budget, and most useful first."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from contextloop._advice.holdout import view_for
from contextloop._memory.context import ranks
from contextloop._memory.context.line import SECTIONS, Line, clock, escape, named
from contextloop._memory.context.related import Related, related_subjects
from contextloop._memory.context.tokens import estimate, shorten
from contextloop._memory.episodic.lines import subject_lines
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.lessons.reader import Reader
from contextloop._memory.procedural.lines import playbook_lines
from contextloop._memory.procedural.screen import without_held_notes
from contextloop._memory.semantic.lines import run_lines
from contextloop._memory.stats.lines import stat_lines
from contextloop._memory.view import View

_SHORTEST_LINE = 6
_WORTH_SHORTENING = 40
"""A line is shortened to fit only if this many tokens of it are left."""
_SECTION_ORDER = {section: index for index, section in enumerate(SECTIONS)}


class Rendered(NamedTuple):
    """`seen` is for the same run's next render, and `versions` names the snapshots that were read."""

    text: str
    tokens: int
    seen: frozenset[object]
    versions: dict[str, int]


def render(
    view: View,
    subject: str,
    now: int,
    *,
    budget: int,
    seen: frozenset[object] | None = None,
    warnings: Sequence[str] = (),
    summary: str | None = None,
    news_only: bool = False,
    stale_for: float | None = None,
) -> Rendered:
    """Render the subject and what it reaches. The text is empty if nothing is known and that is certain.

    Lines that are not in `seen` are marked NEW. `warnings` are the guard's, `summary` stands in for
    older history, and `stale_for` is the age in seconds of memory that is not fresh. `news_only` leaves out
    what the run's own transcript holds.
    """
    view = view_for(view, subject)
    root = view.snapshot(subject)
    is_known, root = root is not None, root or Snapshot(subject)
    related = related_subjects(view, root)
    lines = [Line("warning", f"WARNING {warning}", ranks.WARNING.at()) for warning in warnings]
    if summary:
        lines.append(Line("summary", f"SUMMARY of earlier events, by a model: {summary}", ranks.SUMMARY.at()))
    lines += [line for line in _candidates(view, related, now, is_known) if not (news_only and line.own)]
    if not ((is_known and not news_only) or lines or stale_for is not None):
        return Rendered("", 0, frozenset(), {})
    news = frozenset(line.news for line in lines if line.news is not None)
    if seen is not None:
        lines = [line if line.news is None or line.news in seen else _as_news(line) for line in lines]
    text = _fit(_heading(root, now, stale_for), lines, budget)
    versions = {each.snapshot.subject: each.snapshot.version for each in related}
    return Rendered(text, estimate(text), news, versions)


def _candidates(view: View, related: list[Related], now: int, is_known: bool) -> Iterator[Line]:
    root = related[0].snapshot
    reader = Reader(view, root, now)
    for each in related:
        told = (
            without_held_notes(view.playbook, each.snapshot, root.scope, root.subject)
            if root.run
            else each.snapshot
        )
        yield from stat_lines(view, each, now)
        yield from subject_lines(each._replace(snapshot=told), now)
        yield from playbook_lines(reader, each)
    if is_known and (root.run is not None or root.subject.startswith("run/")):
        yield from run_lines(reader)


def _as_news(line: Line) -> Line:
    return line._replace(text=f"NEW {line.text}", rank=max(ranks.BEST_NEWS, line.rank - ranks.NEWS_GAIN))


def _heading(root: Snapshot, now: int, stale_for: float | None) -> str:
    about = (root.run.intent if root.run else None) or root.labels.get("class")
    heading = f"{named(root.subject)}{f' ({about})' if about else ''}, as of {clock(now, now)}Z"
    if stale_for is None:
        return heading
    age = "no update yet" if math.isinf(stale_for) else f"no update for {stale_for:.0f}s"
    return f"STALE ({age}; this may be out of date) {heading}"


def _fit(heading: str, lines: list[Line], budget: int) -> str:
    """The heading, and the best lines that fit. No line but an example takes over half of a large budget."""
    heading = shorten(escape(heading), budget)
    room = budget - estimate(heading)
    if room < 0:
        return ""
    # The same event can reach a context through two subjects.
    ranked = list({line.text: line for line in sorted(lines, key=lambda line: -line.rank)}.values())
    ranked.sort(key=lambda line: line.rank)
    longest = max(3 * _WORTH_SHORTENING, budget // 2)
    chosen: list[tuple[Line, int]] = []
    for line in ranked:
        if room < _SHORTEST_LINE:
            break
        text = escape(line.text)
        # Half a call is of little use, so only the best example is ever shortened.
        is_example = line.section == "example"
        limit = room - 1 if is_example else min(longest, room - 1)
        if estimate(text) > limit:
            if limit < _WORTH_SHORTENING or (is_example and line.order):
                continue
            text = shorten(text, limit)
        chosen.append((line._replace(text=text), estimate(text) + 1))
        room -= chosen[-1][1]
    footer = []
    if len(chosen) < len(ranked):
        cost = estimate(_footer(len(ranked))) + 1
        while room < cost and len(chosen) > 1:
            room += chosen.pop()[1]
        footer = [_footer(len(ranked) - len(chosen))] if room >= cost else []
    shown = sorted((line for line, _ in chosen), key=lambda line: (_SECTION_ORDER[line.section], line.order))
    return "\n".join([heading, *(line.text for line in shown), *footer])


def _footer(count: int) -> str:
    return f"({count} more did not fit)"
