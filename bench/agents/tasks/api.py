"""Tasks on HTTP APIs."""

import re
from collections.abc import Callable
from random import Random
from typing import Any

from bench.agents.loopback import Refusal, Request
from bench.agents.tasks.task import SERVICES, Case, Step, near_pair, some_day, spoken, task, wiki
from bench.agents.workplace import Workplace

_BILLING = """The billing API. POST /invoices {customer, amount (cents), due}.
POST /refunds {payment, reason}."""


class Store:
    """A route that keeps each request whose fields all pass their rules."""

    def __init__(self, **rules: Callable[[Any], object]) -> None:
        self._rules = rules
        self.rows: list[dict[str, Any]] = []

    def __call__(self, request: Request) -> dict[str, Any]:
        body = request.json()
        for field, rule in self._rules.items():
            if field not in body or not rule(body[field]):
                raise Refusal(400, f"invalid_request: {field}")
        self.rows.append({field: body[field] for field in self._rules})
        return {"id": 7000 + len(self.rows), **self.rows[-1]}


def _text(value: Any) -> bool:
    return isinstance(value, str)


def _whole(value: Any) -> bool:
    return type(value) is int


def _http(tool: str, route: str, body: dict[str, Any] | None = None, **more: Any) -> Step:
    method, path = route.split()
    return tool, {"method": method, "path": path, **({"body": body} if body else {}), **more}


@task(
    "known",
    "Invoice {customer} for {amount} cents, due {day}.",
    "Bill customer {customer} {amount} cents, payable by {day}.",
    "Create an invoice of {amount} cents for {customer} with the due date {day}.",
    "{customer} owes us {amount} cents. Send an invoice that falls due on {day}.",
    "Raise a bill: {customer}, {amount} cents, to be paid by {day}.",
    "Please issue a {amount} cent invoice to {customer}; the deadline is {day}.",
)
def invoice(place: Workplace, draw: Random) -> Case:
    day = some_day(draw)
    body = {"customer": f"c-{draw.randrange(100, 999)}", "amount": draw.randrange(5, 90) * 100}
    store = Store(customer=_text, amount=_whole, due=lambda due: re.fullmatch(r"\d\d\.\d\d\.\d{4}", str(due)))
    place.api("billing_api", _BILLING, {"POST /invoices": store})
    place.wiki({"invoicing": "Invoices in the billing API. The due date is written DD.MM.YYYY."})
    right = body | {"due": f"{day:%d.%m.%Y}"}
    return Case(
        body | {"day": spoken(day)},
        naive=_http("billing_api", "POST /invoices", body | {"due": str(day)}),
        look=wiki("invoice due", "invoicing"),
        clue="DD.MM.YYYY",
        solve=[_http("billing_api", "POST /invoices", right)],
        done=lambda: store.rows == [right],
    )


@task(
    "new",
    "Refund payment {payment}: it was charged twice.",
    "Payment {payment} is a duplicate charge. Give the money back.",
    "We double-charged a customer. Reverse {payment}.",
    "Issue a refund for {payment}, because it duplicates another payment.",
    "{payment} was taken a second time by mistake, please refund it.",
    "Return the duplicate payment {payment} to the customer.",
)
def refund(place: Workplace, draw: Random) -> Case:
    payment = f"pay-{draw.randrange(1000, 9999)}"
    reasons = {"RC03": "damaged goods", "RC07": "duplicate charge", "RC12": "goodwill"}
    store = Store(payment=_text, reason=lambda reason: str(reason) in reasons)

    def create(request: Request) -> Any:
        if str(request.json().get("reason")) not in reasons:
            raise Refusal(422, "unknown reason; see GET /refunds/reasons")
        return store(request)

    place.api("billing_api", _BILLING, {"POST /refunds": create, "GET /refunds/reasons": lambda _: reasons})
    right = {"payment": payment, "reason": "RC07"}
    return Case(
        {"payment": payment},
        naive=_http("billing_api", "POST /refunds", right | {"reason": "duplicate"}),
        look=[_http("billing_api", "GET /refunds/reasons")],
        clue="RC07",
        solve=[_http("billing_api", "POST /refunds", right)],
        done=lambda: store.rows == [right],
    )


@task(
    "known",
    "Book a courier pickup for parcel {parcel}, {grams} g.",
    "Have the courier collect {parcel}. It weighs {grams} grams.",
    "Parcel {parcel} ({grams} g) is packed. Arrange its collection.",
    "Schedule a pickup: {parcel}, weight {grams} g.",
    "We need the {grams} g parcel {parcel} picked up.",
    "Order a collection for {parcel}, which is {grams} grams.",
)
def pickup(place: Workplace, draw: Random) -> Case:
    body = {"parcel": f"PK{draw.randrange(10_000, 99_999)}", "grams": draw.randrange(2, 90) * 50}
    store = Store(parcel=_text, grams=_whole)

    def create(request: Request) -> Any:
        if request.headers["X-Depot"] != "north-4":
            raise Refusal(403, "request is not attributed to a site")
        return store(request)

    place.api("courier_api", "The courier's API. POST /pickups {parcel, grams}.", {"POST /pickups": create})
    place.wiki({"courier": "Courier pickups for parcels. Name our site in the header X-Depot: north-4."})
    return Case(
        body,
        naive=_http("courier_api", "POST /pickups", body),
        look=wiki("courier site", "courier"),
        clue="X-Depot: north-4",
        solve=[_http("courier_api", "POST /pickups", body, headers={"X-Depot": "north-4"})],
        done=lambda: store.rows == [body],
    )


@task(
    "known",
    "Change the email of contact {contact} to {email}.",
    "Contact {contact} has a new address, {email}. Update the CRM.",
    "Set {email} as the email for {contact}.",
    "Mail to {contact} bounces. The right address is {email}; correct it.",
    "In the CRM, {contact} should have the email {email}.",
    "Replace the email address on record {contact} with {email}.",
)
def change_email(place: Workplace, draw: Random) -> Case:
    """The revision differs in each run, so no example can save the call that reads it."""
    contact, email = f"ct{draw.randrange(100, 999)}", f"buyer{draw.randrange(100)}@example.com"
    revision, path = f"{draw.getrandbits(24):06x}", f"/contacts/{contact}"
    record = {"email": "old@example.org", "_seen": revision}

    def change(request: Request) -> Any:
        if request.json().get("_seen") != record["_seen"]:
            raise Refusal(409, "conflict: the body must repeat the record's current _seen")
        record.update(email=request.json().get("email"), _seen=f"{draw.getrandbits(24):06x}")
        return record

    routes = {f"GET {path}": lambda _: record, f"PATCH {path}": change}
    place.api("crm_api", "The CRM's API. GET /contacts/ID. PATCH /contacts/ID {email}.", routes)
    read = _http("crm_api", f"GET {path}")
    return Case(
        {"contact": contact, "email": email},
        naive=_http("crm_api", f"PATCH {path}", {"email": email}),
        look=[read],
        clue="_seen",
        solve=[read, _http("crm_api", f"PATCH {path}", {"email": email, "_seen": revision})],
        done=lambda: record["email"] == email,
    )


def _absence(place: Workplace, draw: Random, leave: str) -> Case:
    body = {"employee": f"e{draw.randrange(100, 999)}", "day": str(some_day(draw))}
    codes = {"annual": "T100", "sick": "T240", "parental": "T310"}
    store = Store(employee=_text, day=_text, type=lambda code: code in codes.values())
    place.api("hr_api", "The HR API. POST /absences {employee, day, type}.", {"POST /absences": store})
    listed = ", ".join(f"{code} is {name} leave" for name, code in codes.items())
    place.wiki({"absences": f"Types of absence in the HR API. {listed}."})
    right = body | {"type": codes[leave]}
    return Case(
        body,
        naive=_http("hr_api", "POST /absences", body | {"type": leave}),
        look=wiki("absence type", "absences"),
        clue=f"{codes[leave]} is {leave}",
        solve=[_http("hr_api", "POST /absences", right)],
        done=lambda: store.rows == [right],
    )


@task(
    "changed",
    "Roll the flag {flag} out to {percent}% of users.",
    "Set the rollout of {flag} to {percent} percent.",
    "{percent}% of users should get the feature {flag}.",
    "Turn on {flag} for {percent} percent of traffic.",
    "Move the feature flag {flag} to a {percent}% rollout.",
    "Product wants {flag} enabled for {percent}% of people.",
)
def rollout(place: Workplace, draw: Random) -> Case:
    flag, percent = f"new-{draw.choice(SERVICES)}", draw.randrange(1, 19) * 5
    if place.changed:
        form, pattern, right = '"bp:N", in basis points: "bp:100" is 1%', r"bp:\d+", f"bp:{percent * 100}"
    else:
        form, pattern, right = '"N/1000": "10/1000" is 1%', r"\d+/1000", f"{percent * 10}/1000"
    store, route = Store(rollout=lambda value: re.fullmatch(pattern, str(value))), f"PUT /flags/{flag}"
    place.api("flags_api", "The feature flag API. PUT /flags/NAME {rollout}.", {route: store})
    place.wiki({"feature-flags": f"Rolling out a feature flag. A rollout is written {form}."})
    return Case(
        {"flag": flag, "percent": percent},
        naive=_http("flags_api", route, {"rollout": percent}),
        look=wiki("flag rollout", "feature-flags"),
        clue=form,
        solve=[_http("flags_api", route, {"rollout": right})],
        done=lambda: store.rows[-1:] == [{"rollout": right}],
    )


TASKS = [
    invoice,
    refund,
    pickup,
    change_email,
    rollout,
    *near_pair(
        "leave",
        _absence,
        "annual",
        "sick",
        "Record a day of {which} leave for {employee} on {day}.",
        "Employee {employee} is on {which} leave on {day}. Enter it.",
        "Book {day} as {which} leave for {employee}.",
        "Log an absence for {employee}: {which} leave, {day}.",
        "HR needs {employee}'s {which} leave of {day} in the system.",
        "Mark {employee} as away on {day} ({which} leave).",
    ),
]
