"""The console says only what is so. That rests on the gateway, so one browser will do."""

import time
from urllib.parse import quote

import pytest

from tests.console.browser import ROW, TOTAL, card, tile
from tests.console.events import UNAVAILABLE, calls, event, incident
from tests.gateway.samples import call, emit, fact, link
from tests.support.commands import run_json

pytestmark = pytest.mark.parametrize("tab", ["firefox"], indirect=True)

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def test_a_tool_that_refuses_every_run_has_a_warning(tab, gateway, http, name):
    emit(http, *calls(name, 60, "401 Unauthorized"))
    tab.open(gateway, f"tools?q={name}")
    tab.sees(ROW, "401 Unauthorized", "60 100%")
    assert tab.texts(f"{ROW} .badge.warn") == ["denied"]


def test_a_tool_that_nobody_has_called_since_its_outage_was_last_seen_down(tab, gateway, http, name):
    emit(http, *calls(name, 10, UNAVAILABLE, timestamp=time.time() - 600))
    tab.open(gateway, f"tools?q={name}&window=5m")
    tab.sees(ROW, "last seen down", UNAVAILABLE)
    tab.click(f"{ROW} a")
    tab.sees(card("This trouble"), "Last seen down 1", "min ago")
    tab.is_titled(f"{name}: last seen down")


def test_an_outage_shows_its_own_error_and_not_a_commoner_one(tab, gateway, http, name):
    before = time.time() - 60
    emit(http, *calls(name, 40, "order not found", timestamp=before), *calls(name, 40, timestamp=before + 1))
    emit(http, *calls(name, 8, UNAVAILABLE), wait=True)
    tab.open(gateway, f"tools?q={name}")
    assert "order not found" not in tab.sees(ROW, "down", UNAVAILABLE)
    tab.click(f"{ROW} a")
    tab.sees(card("This trouble"), "Down since", UNAVAILABLE)
    tab.click(f"{card('Commonest errors')} a", "40 calls")
    tab.lists(TOTAL, ["40 runs"])


def test_alerts_that_still_fire_stay_open(tab, gateway, http, name):
    emit(http, *(incident(name, f"alert{number}") for number in range(12)))
    emit(http, *(incident(name, f"alert{number}", status="resolved") for number in range(4, 12)), wait=True)
    tab.open(gateway, f"incidents?q={name}")
    tab.lists(TOTAL, ["12 incidents"])
    tab.click(".choices a", "Open")
    tab.lists(TOTAL, ["4 incidents"])
    assert sorted(tab.texts(f"{card('Incidents')} a.strong")) == [f"alert{number}" for number in range(4)]


def test_one_kind_twice_with_no_id_is_two_incidents(tab, gateway, http, name):
    now = time.time()
    for summary, opened, seconds in [("the first", now - 9000, 7140), ("the second", now - 900, 60)]:
        emit(http, incident(name, name, opened, summary=summary))
        emit(http, incident(name, name, opened + seconds, status="resolved"))
    tab.open(gateway, f"incidents?kind={name}")
    tab.sees(ROW, "the second", "resolved in 1 min")
    tab.lists(TOTAL, ["2 incidents"])
    tab.click(f"{card('Incidents')} a.strong")
    tab.lists(card("Summary"), ["the second"])
    tab.click(f"{card('Earlier ones of its kind')} a.strong")
    tab.lists(card("Summary"), ["the first"])
    tab.sees(".heading", "resolved in 1 h 59 min")


def test_a_fix_that_was_dropped_returns_with_its_counts(tab, gateway, http, name):
    def retried_in_vain(numbers):
        for run in (f"run/{name}-{number}" for number in numbers):
            yield from (call(run, name, "locked"), call(run, name, "locked"), event("run_ended", run))

    def fixed_by(letters):
        for run, helper in ((f"run/{name}-{letter}", f"update_{letter}") for letter in letters):
            yield from (call(run, name, "locked"), call(run, helper), call(run, name))

    emit(http, *retried_in_vain(range(25)))
    tab.open(gateway, f"playbooks?tool={name}")
    tab.sees(".fix", "0/25")
    emit(http, *fixed_by("abcdefghijklmnop"))
    tab.until(lambda: tab.texts(".ratio") == ["1/1"] * 16, "the retry to be dropped")
    emit(http, *retried_in_vain([25, 26]))
    tab.sees(".fix", "0/27")


def test_a_long_run_shows_all_that_why_does_and_says_what_is_cut(tab, gateway, name):
    with gateway.connect() as client, client.run(name) as run:
        for step in range(120):
            client.emit("fact", f"run/{name}", {"name": "step", "value": step})
            run.context()
        client._transport.wait_until_processed(120)
    tab.open(gateway, f"subjects/run/{name}")
    tab.until(lambda: len(tab.texts(".told")) == 120, "every receipt")
    moments = run_json(gateway.settings, "why", f"run/{name}")
    times = "return [...document.querySelectorAll('.timeline time')].map((each) => each.dateTime)"
    tab.until(lambda: tab.run(times) == [moment["time"] for moment in moments], "the moments of `why`")
    tab.sees(".date", moments[0]["time"][:10])
    tab.sees(".note", "Earlier events have left the snapshot")
    tab.click(".told summary")
    tab.sees(".told", "step: 0")


def test_a_graph_says_when_it_is_cut(tab, gateway, http, name):
    emit(http, *(link(name, "has", f"{name}/{number}") for number in range(8)))
    emit(http, *(link(f"{name}/{number % 8}", "has", f"{name}/part/{number}") for number in range(40)))
    tab.open(gateway, f"subjects/{name}")
    tab.sees(card("Graph"), "cut at 40 subjects")
    assert len(tab.texts(".node")) == 40


def test_rounding_hides_nothing(tab, gateway, http, name):
    emit(http, *calls(name, 1), *(call(f"run/{name}", name, "no such order") for _ in range(299)))
    tab.open(gateway, f"tools/{name}")
    tab.sees(tile("Failed"), "99.7%", "299 failed calls")
    cases = {
        "percent": {0: "0%", 0.0001: "<0.1%", 0.004: "0.4%", 0.5: "50%", 0.9996: ">99.9%", 1: "100%"},
        "duration": {0.045: "45 ms", 0.9999: "1 s", 59.9: "59 s", 3600: "1 h", 172_799: "1 d 23 h"},
    }
    script = """const [name, values] = arguments;
    return import(`${location.origin}/static/core/format.js`).then((format) => values.map(format[name]))"""
    for function, expected in cases.items():
        assert tab.run(script, function, list(expected)) == list(expected.values())


def test_markup_in_events_shows_as_text(tab, gateway, http):
    rule = {"when": {"tool": MARKUP}, "advice": MARKUP}
    events = [
        event("run_started", MARKUP, {"goal": MARKUP}, labels={MARKUP: MARKUP}),
        fact(MARKUP, MARKUP, MARKUP),
        call(MARKUP, MARKUP, MARKUP),
        link(MARKUP, MARKUP, f"{MARKUP}2"),
        incident(MARKUP, MARKUP, id=MARKUP, summary=MARKUP),
        event("playbook", "rules", rule),
        event("metric", MARKUP, {"name": MARKUP, "value": -1}),
    ]
    emit(http, *events, wait=True)
    tab.open(gateway)
    lists = [
        f"{each}?q=onerror"
        for each in ["tools", "runs", "subjects", "incidents", "playbooks", "advice", "stats"]
    ]
    name = quote(MARKUP, safe="")
    for address in [*lists, f"tools/{name}", f"subjects/{name}", f"incidents/{name}?id={name}"]:
        tab.go("nowhere")
        tab.is_titled("No such page")
        tab.go(address)
        tab.sees(".card", MARKUP)
        assert tab.texts("main img") == []
    assert "default-src 'none'" in http.get("/").headers["content-security-policy"]
