"""The console's routes, on two replicas behind a TLS proxy."""

import json
import time

import pytest

from contextloop._events.times import format_time, parse_time
from contextloop._events.types import RULING
from contextloop._record import SECOND
from tests.gateway.samples import ADMIN, READ, SECRETS, WRITE, call, emit, fact
from tests.support.alertmanager import alertmanager
from tests.support.gateway import Gateway
from tests.support.kafka import wait_until
from tests.support.proxy import tls_proxy

LISTS = ("tools", "incidents", "incident-kinds", "runs", "subjects", "playbooks", "advice", "guard", "stats")
DOWN = "503 Service Unavailable"


class Console:
    def __init__(self, http, replicas):
        self.http, self._replicas = http, replicas

    def emit(self, *events):
        """Returns once both replicas have them."""
        emit(self.http, *events)
        for replica in self._replicas:
            with replica.http() as http:
                emit(http, fact("settled"), wait=True)
                wait_until(lambda: not http.get("/private/overview").json()["indexing"], "the index")

    def get(self, route, token=ADMIN, status=200, **parameters):
        headers = {"Authorization": f"Bearer {token}"}
        response = self.http.get(f"/private/{route}", params=parameters, headers=headers)
        assert response.status_code == status, response.text
        return response.json()

    def column(self, route, field="subject", **parameters):
        return [row[field] for row in self.get(route, **parameters)["rows"]]


@pytest.fixture(scope="module")
def twin(loops, tmp_path_factory):
    with Gateway(loops, tmp_path_factory.mktemp("twin") / "data", "--no-recall", env=SECRETS) as twin:
        yield twin.wait_fresh()
        assert [entry for entry in twin.log() if entry["level"] == "error"] == []


@pytest.fixture(scope="module")
def proxy(gateway, twin, tmp_path_factory):
    with tls_proxy([gateway, twin], tmp_path_factory.mktemp("proxy")) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def console(proxy, gateway, twin):
    with proxy.http(ADMIN) as http:
        yield Console(http, [gateway, twin])


def event(kind, subject, payload, **envelope):
    return {"type": kind, "subject": subject, "payload": payload, **envelope}


def incident(subject, kind, status="open", summary=None, **envelope):
    return event("incident", subject, {"kind": kind, "status": status, "summary": summary}, **envelope)


def test_the_routes_need_a_token_and_are_not_in_the_public_document(console, proxy):
    assert "/private" not in console.http.get("/openapi.json").text
    for route in (*LISTS, "me", "live", "overview", "tool", "incident", "subject", "why"):
        console.get(route, "unknown", 401)
    rights = [console.get("me", token)["right"] for token in (READ, WRITE, ADMIN)]
    assert rights == ["read", "write", "admin"]
    answers = [console.http.get("/private/me", headers={"Origin": proxy.url}) for _ in range(2)]
    assert [each.json()["tokens"] for each in answers] == [True, True]
    assert len({each.headers["x-replica"] for each in answers}) == 2


@pytest.mark.parametrize("route", LISTS)
def test_a_bad_parameter_is_named_and_an_empty_one_is_ignored(console, route):
    for name, value in (
        ("sort", "size"),
        ("cursor", "é"),
        ("cursor", "abcd"),
        ("limit", 0),
        ("q", "x" * 501),
    ):
        assert console.get(route, status=422, **{name: value})["field"] == name
    empty = dict.fromkeys(("sort", "cursor", "limit", "state", "kind", "outcome", "since", "scope"), "")
    assert console.get(route, READ, **empty)["offset"] == 0


def test_totals_are_true_and_pages_hold_still_across_replicas_under_traffic(console, name):
    before = console.get("overview")
    opened = [incident(f"{name}/{number % 20}", f"kind-{number}", scope=name) for number in range(232)]
    console.emit(
        *opened, *(call(f"run/{name}-{number}", f"tool{number}", scope=name) for number in range(163))
    )
    after = console.get("overview")
    assert after["incidents"]["open"] - before["incidents"]["open"] == 232
    assert after["tools"]["total"] - before["tools"]["total"] == 163
    assert after["incidents"]["open"] == console.get("incidents", state="open")["total"]
    assert after["runs"]["open"] == console.get("runs", outcome="open")["total"]
    for route in ("subjects", "playbooks"):
        assert after[route] == console.get(route)["total"]

    lists = {"incidents": "-opened", "runs": "-started", "tools": "name"}
    whole = {
        route: console.column(route, "key", scope=name, sort=sort, limit=1000)
        for route, sort in lists.items()
    }
    firsts = {route: console.get(route, scope=name, sort=sort) for route, sort in lists.items()}
    console.emit(
        incident(f"{name}/new", "new", scope=name), call(f"run/{name}-new", "a_new_tool", scope=name)
    )
    for route, sort in lists.items():
        page, seen = firsts[route], []
        assert console.column(route, "key", scope=name, sort=sort, cursor=page["here"]) == whole[route][:50]
        while seen.extend(row["key"] for row in page["rows"]) or page["next"]:
            page = console.get(route, scope=name, sort=sort, cursor=page["next"])
            assert (page["total"], page["offset"]) == (len(whole[route]) + 1, len(seen) + 1)
        assert seen == whole[route]


def test_each_filter_and_search_leads_to_its_runs(console, name):
    good, bad, going = (f"run/{name}-{each}" for each in "abc")
    now, scoped = time.time(), {"scope": name}
    paying = call(bad, "pay", DOWN)
    paying["payload"]["dependency"] = "bank"
    console.emit(
        event(
            "run_started",
            good,
            {"goal": "Rechnung für die Straße", "intent": "bill"},
            timestamp=now - 900,
            **scoped,
        ),
        call(good, "find", "order 17 not found", timestamp=now - 899),
        call(good, "find", timestamp=now - 898),
        event("run_ended", good, {"ok": True}, timestamp=now - 897),
        event("run_started", bad, {"goal": "ДЕНЬГИ 返金 100%"}, about=[f"ticket/{name}"], **scoped),
        paying,
        event("run_ended", bad, {"ok": False}),
        call(going, "find", **scoped),
    )
    (error,) = console.get("tool", name="find", **scoped)["errors"]
    for filters, runs in [
        ({"outcome": "ok"}, [good]),
        ({"outcome": "failed"}, [bad]),
        ({"outcome": "open"}, [going]),
        ({"failures": True}, [good, bad]),
        ({"tool": "find"}, [good, going]),
        ({"failed_tool": "find"}, [good]),
        ({"dependency": "bank"}, [bad]),
        ({"dependency": "other"}, []),
        ({"error": error["id"]}, [good]),
        ({"intent": "bill"}, [good]),
        ({"about": f"ticket/{name}"}, [bad]),
        ({"since": format_time(int(now - 60) * SECOND)}, [bad, going]),
        ({"until": int(now - 60)}, [good]),
        *(({"q": query}, [good]) for query in ("FÜR", "strasse", "Ü", "NOT FOUND", f"{name[2:]}-A".upper())),
        *(({"q": query}, [bad]) for query in ("деньги", "返金", "%", "unavail pay")),
        ({"q": "*"}, []),
    ]:
        assert console.column("runs", sort="name", **scoped, **filters) == runs, filters
    (row,) = console.get("runs", outcome="failed", **scoped)["rows"]
    assert (row["goal"], row["failures"], row["failed_tools"], row["error"]) == (
        "ДЕНЬГИ 返金 100%",
        1,
        ["pay"],
        DOWN,
    )
    assert console.get("runs", status=422, since="yesterday")["field"] == "since"


def test_what_is_forgotten_is_not_found(console, name):
    owner, shared = f"user/{name}", f"service/{name}"
    console.emit(
        event("run_started", f"run/{name}", {"goal": f"secret{name}"}, owner=owner),
        fact(shared),
        incident(shared, "leak", summary=f"secret{name}", owner=owner),
    )

    def totals():
        return [
            console.get(route, q=f"secret{name}")["total"] for route in ("runs", "incidents") for _ in "ab"
        ]

    assert totals() == [1] * 4
    console.emit(event("forget", owner, None))
    wait_until(lambda: totals() == [0] * 4, "both replicas to forget")
    assert console.column("subjects", q=name) == [shared]


def test_a_tool_shows_this_outage_and_what_fixes_it(console, name):
    now = time.time()
    rule = {"when": {"tool": name}, "advice": "Queue it."}
    console.emit(
        *(call(f"run/{name}-{each}", name, "order not found", timestamp=now - 100) for each in range(20)),
        *(call(f"run/{name}-{each}", name, DOWN, timestamp=now - 30 + each) for each in range(6)),
        *(
            call(f"run/{name}-old", f"{name}-old", timestamp=now - 86_400 * 3 + 60 * each)
            for each in range(7)
        ),
        event("playbook", f"runbook/{name}", rule),
    )
    tool = console.get("tool", READ, name=name, window="5m")
    assert (tool["state"], tool["calls"], tool["failures"]) == ("down", 26, 26)
    assert "Unavailable" in tool["error"]["template"]
    assert parse_time(tool["since"]) / SECOND == pytest.approx(now - 30, abs=0.01)
    assert [each["rules"] for each in tool["playbooks"] if each["rules"]] == [["Queue it."]]
    assert console.get("runs", error=tool["error"]["id"])["total"] == 6
    assert console.column("tools", "tool", q=name, state="down") == [name]
    series = tool["series"]
    begun = [
        parse_time(at) / SECOND for at, calls in zip(series["times"], series["calls"], strict=True) if calls
    ]
    assert 0 <= now - 100 - begun[0] < series["step_seconds"]
    old = console.get("tool", name=f"{name}-old")
    assert old["calls"] == sum(old["series"]["calls"]) == 7
    console.get("tool", status=404, name=name, scope="elsewhere")


def test_an_alert_of_a_real_alertmanager_leads_to_its_deploy_and_rollback(console, proxy, tmp_path, name):
    service, labels, now = (
        f"service/{name}",
        {"alertname": name, "instance": name, "service": name},
        time.time(),
    )
    console.emit(
        incident(f"host/{name}", name, summary="last week", timestamp=now - 7 * 86_400),
        incident(f"host/{name}", name, "resolved", timestamp=now - 6 * 86_400),
        event("change", service, {"kind": "deploy", "version": "v2"}, timestamp=now - 300),
    )
    with alertmanager(proxy.url, tmp_path, WRITE, proxy.ca_file) as alerts:
        alerts.fire(labels, "cpu at 95%")
        (row,) = wait_until(lambda: console.get("incidents", kind=name, state="open")["rows"], "the alert")
        console.emit(event("change", service, {"kind": "rollback", "version": "v1"}))
        alerts.resolve(labels)
        wait_until(lambda: console.get("incidents", kind=name, state="resolved")["total"] == 2, "its end")
    console.emit(fact(name))
    found = console.get("incident", READ, **{field: row[field] for field in ("subject", "id", "opened")})
    assert (found["key"], found["summary"]) == (row["key"], "cpu at 95%")
    assert [[act["name"] for act in found[part]] for part in ("changes", "tried")] == [
        ["deploy"],
        ["rollback"],
    ]
    assert found["resolved_by"] == found["tried"][0]
    assert [each["summary"] for each in found["earlier"]] == ["last week"]
    assert console.column("incident-kinds", "incidents", q=name) == [found["kind_stats"]["incidents"]] == [2]
    console.get("incident", status=404, subject=service, id="none")


def test_advice_leads_to_its_runs_and_only_an_admin_reads_what_was_learned(console, name):
    run, envelope = f"run/{name}", {"scope": name, "share": "values", "owner": f"user/{name}"}
    rule = {"when": {"tool": "refund", "if": "arguments.cents > `100`"}, "action": "block", "advice": "Ask."}
    console.emit(
        event("run_started", run, {"goal": "Invoice the customer Müller"}, **envelope),
        call(run, "create_invoice", arguments={"customer": "Müller"}, **envelope),
        event("run_ended", run, {"ok": True}, **envelope),
        call(f"{run}-other", "create_invoice", scope=name),
        event("playbook", f"runbook/{name}", rule, scope=name),
    )
    (example,) = console.get("advice", scope=name, q="MÜLLER", tool="create_invoice")["rows"]
    assert (example["kind"], example["successes"]) == ("example", 1)
    assert console.column("runs", advice=example["id"], scope=name) == [run]
    for token in (READ, WRITE):
        page = console.get("advice", token, scope=name)
        assert page["withheld"]
        assert [(each["action"], each["condition"]) for each in page["rows"]] == [
            ("block", rule["when"]["if"])
        ]
        console.get("runs", token, 403, advice=example["id"])


def test_a_long_run_has_all_its_receipts_and_says_what_is_cut(console, gateway, name):
    with gateway.connect() as client:
        run = client.run(name, scope=name)
        for number in range(120):
            run.record("step", {"n": number}, ok=True)
            run.context()
        run.record("resize", {}, ok=False, error="at maximum size")
        assert run.check("resize", {}).action == "block"
    console.emit(fact(name))
    why, subject = (console.get(route, READ, name=f"run/{name}") for route in ("why", "subject"))
    told = [each for each in why["moments"] if each["kind"] == "told"]
    assert (len(told), why["receipts"]) == (120, True)
    assert [each for each in why["moments"] if each not in told] == subject["moments"]
    assert len({each["key"] for each in why["moments"]}) == len(why["moments"])
    assert why["cuts"] == subject["cuts"] and "have left the snapshot: 22." in why["cuts"][0]
    assert (subject["run"]["calls"], subject["context"]["status"]) == (121, "fresh")
    assert not console.get("subject", name=f"{name}/unknown")["known"]


def test_a_receipt_that_kafka_lacks_is_a_cut(console, name):
    made = call(f"run/{name}", "step")
    made["payload"]["receipt"] = "expired"
    console.emit(made)
    assert console.get("why", name=f"run/{name}")["cuts"] == [
        "Contexts that led to these calls are not in Kafka: 1."
    ]


def test_the_commonest_error_comes_first_though_it_has_no_fix_and_a_fix_leads_to_its_runs(console, name):
    scoped, fixed = {"scope": name}, f"run/{name}-fixed"
    console.emit(
        *(call(f"run/{name}-{each}", "export", "quota file is locked", **scoped) for each in range(3)),
        call(fixed, "query", "Unknown column 'tier'", {"column": "tier"}, **scoped),
        call(fixed, "query", None, {"column": "level"}, **scoped),
    )
    assert console.column("playbooks", "name", **scoped) == ["export", "query"]
    assert console.column("playbooks", "name", fixed=True, **scoped) == ["query"]
    (locked,) = console.get("playbooks", q="LOCKED", tool="export", **scoped)["rows"]
    assert console.get("runs", error=locked["error"], **scoped)["total"] == locked["occurrences"] == 3
    fixes = console.column("advice", "id", kind="fix", tool="query", **scoped)
    assert fixes and all(console.column("runs", advice=each, **scoped) == [fixed] for each in fixes)


def test_the_arms_of_a_holdout_lead_to_their_runs(console, name):
    console.emit(
        *(event("run_started", f"run/{name}-{each}", {"holdout": 0.5}, scope=name) for each in range(30))
    )
    (comparison,) = console.http.get("/v1/impact", params={"scope": name}).json()["comparisons"]
    for arm in ("advised", "held_out"):
        assert console.get("runs", scope=name, arm=arm)["total"] == comparison[f"{arm}_runs"] > 0


def test_the_guards_log_is_a_list(console, name):
    said = {
        "action": "block",
        "enforced": True,
        "rule": "repeat",
        "arguments": "",
        "reason": "No.",
        "call": "00",
    }
    console.emit(
        *(event(RULING, f"run/{name}-{tool}", said | {"tool": tool}, scope=name) for tool in ("x", "y"))
    )
    assert console.column("guard", "reason", scope=name, tool="y") == ["No."]
    assert console.get("runs", scope=name, guard="block")["total"] == 2


def test_a_statistic_is_a_series(console, name):
    now = time.time()
    values = [(now - 200, 10), (now - 200, 10), (now - 1, 50)]
    console.emit(
        *(event("metric", name, {"name": "cpu", "value": value}, timestamp=at) for at, value in values)
    )
    (stat,) = console.get("stats", READ, subject=name, q="CPU")["rows"]
    assert stat["values"] == console.http.get(f"/v1/stats/{name}").json()["stats"]
    assert [count for count in stat["series"]["cpu.count"] if count] == [2, 1]
    points = [
        each for each in zip(stat["times"], stat["series"]["cpu.p50"], strict=True) if each[1] is not None
    ]
    assert [value for _, value in points] == pytest.approx([10, 50], rel=0.05)
    assert 0 <= now - 200 - parse_time(points[0][0]) / SECOND < stat["step_seconds"]


def test_beats_pass_the_proxy_and_name_what_changed(console, gateway, name):
    with console.http.stream("GET", "/private/live") as response, gateway.http() as http:
        beats = (json.loads(line[6:]) for line in response.iter_lines() if line)
        assert next(beats)["changed"] == []
        emit(http, call(name, name))
        assert next(beat for beat in beats if "tools" in beat["changed"])["status"] == "fresh"
