"""The console's lists. Each goes through many records, and so runs in a thread."""

from typing import Annotated, Literal

from fastapi import Query, Request, Response

from contextloop._advice.guard_log import Ending
from contextloop._advice.inventory import Inventory
from contextloop._gateway.access import Right
from contextloop._gateway.backend import Backend
from contextloop._gateway.console import advice, incidents, tools
from contextloop._gateway.console.paging import Wanted, page_of
from contextloop._gateway.console.parameters import (
    Given,
    InScope,
    Moment,
    Scope,
    given,
    paged,
    private_router,
    semantics,
    tool_records,
)
from contextloop._gateway.console.rulings import RULINGS
from contextloop._gateway.console.stats import STATS
from contextloop._gateway.console.subjects import RUNS, SUBJECTS
from contextloop._gateway.console.tables import Condition, one_of, tagged
from contextloop._gateway.fleet_reports import WindowName
from contextloop._gateway.gate import right_of
from contextloop._gateway.services import json_response

router = private_router()


@router.get("/tools")
def list_tools(
    backend: Given,
    wanted: Annotated[Wanted, paged("state", tools.SORTS)],
    scope: Scope,
    window: WindowName = "24h",
    state: Annotated[list[str] | None, Query()] = None,
    dependencies: bool = False,
) -> Response:
    records = [
        each for each in tool_records(backend.mirror, dependencies=dependencies) if scope.holds(each.scope)
    ]
    rows = tools.tool_rows(records, backend.transport.now(), window)
    return json_response(
        page_of((row for row in rows if not state or row.state in state), wanted, tools.SORTS)
    )


@router.get("/incidents")
def list_incidents(
    backend: Given,
    wanted: Annotated[Wanted, paged("-opened", incidents.INCIDENTS.sorts)],
    scope: Scope,
    state: Literal["open", "resolved"] | None = None,
    kind: str = "",
    subject: str = "",
    since: Moment = None,
    until: Moment = None,
) -> Response:
    conditions = given(
        ("state = ?", state),
        ("kind = ?", kind),
        ("subject = ?", subject),
        ("opened >= ?", since),
        ("opened <= ?", until),
    )
    return json_response(backend.console.page(incidents.INCIDENTS, conditions + scope.conditions(), wanted))


@router.get("/incident-kinds")
def list_incident_kinds(
    backend: Given, wanted: Annotated[Wanted, paged("-incidents", incidents.KIND_SORTS)], scope: Scope
) -> Response:
    rows = map(incidents.kind_row, semantics(backend.mirror, lambda key: key.startswith("incident/")))
    kept = (row for row in rows if row and scope.holds(row.scope))
    return json_response(page_of(kept, wanted, incidents.KIND_SORTS))


@router.get("/runs")
def list_runs(
    request: Request,
    backend: Given,
    wanted: Annotated[Wanted, paged("-started", RUNS.sorts)],
    scope: Scope,
    outcome: Ending | None = None,
    failures: bool = False,
    tool: str = "",
    failed_tool: str = "",
    dependency: str = "",
    error: str = "",
    intent: str = "",
    about: str = "",
    arm: Literal["advised", "held_out"] | None = None,
    guard: Literal["warn", "block"] | None = None,
    advice: str = "",
    since: Moment = None,
    until: Moment = None,
) -> Response:
    facets = {"tool": tool, "failed_tool": failed_tool, "error": error, "intent": intent, "about": about}
    conditions = [
        # The plus keeps SQLite on the index of the sort, which also holds the outcome.
        Condition("+outcome = ?", [outcome], False)
        if outcome
        else Condition("outcome IS NOT NULL", (), False),
        *(tagged(kind, [name]) for kind, name in (facets | {"arm": arm, "guard": guard}).items() if name),
        *given(("failures >= ?", failures or None), ("updated >= ?", since), ("started <= ?", until)),
        *scope.conditions(),
    ]
    if dependency:
        conditions.append(tagged("tool", _users(backend, dependency, scope)))
    if advice:
        right_of(request).require(Right.ADMIN)
        conditions.append(_behind(backend, advice, scope))
    return json_response(backend.console.page(RUNS, conditions, wanted))


def _users(backend: Backend, dependency: str, scope: InScope) -> set[str]:
    records = [each for each in tool_records(backend.mirror, dependencies=True) if scope.holds(each.scope)]
    rows = tools.tool_rows(records, backend.transport.now(), "1m")
    return {user for row in rows if row.tool == dependency for user in row.users}


def _behind(backend: Backend, name: str, scope: InScope) -> Condition:
    """The runs that taught the advice. A playbook's fix names no runs, so it has those that met its error."""
    evidence = Inventory(backend.mirror.all_playbooks(), backend.transport.now()).evidence
    found = [each for (where, known), each in evidence.items() if known == name and scope.holds(where)]
    taught = one_of("digest", {run.hex() for each in found for run in each.runs})
    met = tagged("error", {error for each in found for error in each.errors})
    return Condition(f"{taught.sql} OR {met.sql}", [*taught.values, *met.values])


@router.get("/subjects")
def list_subjects(
    backend: Given, wanted: Annotated[Wanted, paged("name", SUBJECTS.sorts)], scope: Scope, prefix: str = ""
) -> Response:
    conditions = scope.conditions()
    if prefix:
        conditions.append(Condition("subject BETWEEN ? AND ?", [prefix, f"{prefix}\U0010ffff"], False))
    return json_response(backend.console.page(SUBJECTS, conditions, wanted))


@router.get("/playbooks")
def list_playbooks(
    backend: Given,
    wanted: Annotated[Wanted, paged("-occurrences", advice.PLAYBOOK_SORTS)],
    scope: Scope,
    kind: Literal["error", "incident", "written"] | None = None,
    tool: str = "",
    fixed: bool | None = None,
) -> Response:
    rows = (
        row
        for row in advice.playbook_rows(backend.transport.playbooks())
        if scope.holds(row.scope) and kind in (None, row.kind) and fixed in (None, row.is_fixed)
        if not tool or row.is_of(tool)
    )
    return json_response(page_of(rows, wanted, advice.PLAYBOOK_SORTS))


@router.get("/advice")
def list_advice(
    request: Request,
    backend: Given,
    wanted: Annotated[Wanted, paged("state", advice.SORTS)],
    scope: Scope,
    kind: Literal["example", "fix", "note", "rule"] | None = None,
    state: str | None = None,
    tool: str = "",
    id: str | None = None,
) -> Response:
    """What was learned holds every owner's values, so it takes the admin right, as `/v1/advice` does."""
    is_admin = right_of(request) == Right.ADMIN
    inventory = Inventory(backend.mirror.all_playbooks() if is_admin else (), backend.transport.now())
    rows = (
        row
        for row in (*advice.rules(backend.transport.playbooks()), *advice.learned(inventory))
        if scope.holds(row.scope) and kind in (None, row.kind) and state in (None, row.state)
        if id in (None, row.id) and tool in ("", *row.tools)
    )
    page = page_of(rows, wanted, advice.SORTS)
    return json_response(
        vars(page) | {"approved_only": inventory.listed().approved_only, "withheld": not is_admin}
    )


@router.get("/guard")
def list_rulings(
    backend: Given,
    wanted: Annotated[Wanted, paged("-time", RULINGS.sorts)],
    scope: Scope,
    action: Literal["warn", "block"] | None = None,
    tool: str = "",
    subject: str = "",
    since: Moment = None,
    until: Moment = None,
) -> Response:
    conditions = given(
        ("action = ?", action),
        ("tool = ?", tool),
        ("subject = ?", subject),
        ("time >= ?", since),
        ("time <= ?", until),
    )
    return json_response(backend.console.page(RULINGS, conditions + scope.conditions(), wanted))


@router.get("/stats")
def list_stats(
    backend: Given, wanted: Annotated[Wanted, paged("name", STATS.sorts)], subject: str = ""
) -> Response:
    conditions = given(("ends > ?", backend.transport.now()), ("subject = ?", subject))
    return json_response(backend.console.page(STATS, conditions, wanted))
