"""Each screen on the scene, and the ways that lead from one to the next."""

import re
from urllib.parse import quote

from selenium.webdriver import Keys

from tests.console import scene
from tests.console.browser import PHONE, ROW, SEARCH, TOTAL, card, tile
from tests.console.events import event, forced_push
from tests.gateway.samples import READ, emit

NAMES = f"{ROW} .main a"
SCREENS = {
    "tools": "Tools",
    "tools?dependencies=true": "Dependencies",
    "incidents": "Incidents",
    "incident-kinds": "Kinds of incident",
    "incidents/instance%2Fi-0abc?id=cpu-18": "high_cpu on instance/i-0abc: resolved",
    "runs": "Runs",
    "subjects": "Subjects",
    "subjects/run/4711": "run/4711",
    "playbooks": "Playbooks",
    "advice": "Advice",
    "guard": "Guard",
    "impact": "Impact",
    "stats": "Statistics",
    "search?q=refund": "Search for refund",
}
SMALLEST_TEXT = """return Math.min(...[...document.querySelectorAll(arguments[0])]
  .filter((each) => each.checkVisibility()).map((each) => parseFloat(getComputedStyle(each).fontSize)))"""
UNNAMED = """return [...document.querySelectorAll("a, button, input")]
  .filter((each) => !(each.textContent.trim() || each.ariaLabel || each.labels?.length))
  .map((each) => each.outerHTML)"""


def test_an_alarm_leads_to_its_tool_and_on_to_the_runs_that_hit_it(tab, gateway):
    tab.open(gateway, "?window=1h")
    tab.click(f"{tile('Tools in trouble')} > a")
    tab.type(SEARCH, "REFUND")
    tab.lists(NAMES, ["issue_refund"])
    tab.click(f"{ROW} .spark")
    trouble = tab.sees(card("This trouble"), "503 Service Unavailable: upstream connect error")
    assert re.search(r"own .*\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC", trouble)
    tab.sees(card("What fixes it"), "Queue the refund")
    tab.sees(".heading", "depends on payments-api")
    assert len([text for text in tab.texts(".tick") if re.fullmatch(r"\d\d:\d\d", text)]) == 4
    failures = int(re.search(r"(\d+) failed calls", tab.text(tile("Failed")))[1])
    tab.sees(card("Runs that failed on it"), f"See all {failures}")
    tab.click("a", "The runs that hit it")
    tab.lists(TOTAL, [f"{failures} runs"])
    assert all("issue_refund 503" in row for row in tab.texts(ROW))

    tab.driver.back()
    step = tab.find(".step a[tabindex='0']")
    assert re.search(r"UTC: \d+ calls?, [1-9]\d* failed", step.accessible_name)
    step.send_keys(Keys.ENTER)
    tab.sees(".chips", "Failed on issue_refund", "Active after", "Active before")
    tab.click(NAMES)
    tab.sees(".timeline li", "issue_refund", "failed", "503")


def test_a_dependency_leads_to_its_tools_and_runs(tab, gateway):
    tab.open(gateway)
    tab.click(f"{card('Dependencies')} a", "payments-api")
    tab.sees(".heading", "Service", "behind issue_refund")
    tab.click("a", "The runs that hit it")
    tab.sees(ROW, "issue_refund", "503")


def test_runs_are_found_by_any_part_of_a_name_goal_tool_or_error(tab, gateway):
    tab.open(gateway, "runs")
    for words, run in [
        ("LEASE-", "release-7"),
        ("471", None),
        ("UP FOR A", "4712"),
        ("Fast-Forw", "release-7"),
    ]:
        tab.type(SEARCH, words)
        tab.lists(NAMES, [f"run/{run}"] if run else ["run/4712", "run/4711"])
    tab.sees(ROW, "Publish the release notes", "succeeded", "git_push", "rejected: not a fast-forward")
    tab.type(SEARCH, "E_CRED")
    tab.lists(NAMES, ["run/4712"])
    tab.click(".choices a", "Failed")
    tab.click(".empty a", "Clear the search")
    tab.click("th a", "Run")
    tab.sees("th[aria-sort=ascending]", "Run")
    tab.until(lambda: tab.texts(NAMES)[:2] == ["run/4000", "run/4001"], "the runs by name")


def test_a_run_shows_what_it_was_told_before_each_step(tab, gateway):
    tab.open(gateway, "subjects/run%2F4711")
    tab.sees(card("Run"), "Refund a double charge", "3, of which 1 failed")
    tab.click(".told summary")
    steps = ["run_started", "window: 14 days", "get_order", "run_query", "window: 30 days", "describe_table"]
    shown = tab.texts(".timeline li")
    assert [step in text for step, text in zip(steps, shown, strict=True)] == [True] * 6
    tab.click(".node", "user/alice")
    tab.sees(card("Context"), "plan: pro")


def test_a_graph_with_long_names_is_readable_on_a_desktop_and_a_phone(tab, gateway):
    tab.open(gateway, "subjects/ticket%2F42")
    tab.sees(".node", "service/payments", "1 open incident")
    assert set(scene.WORKLOADS) < set(tab.texts(".node"))
    boxes = [each.rect for each in tab.driver.find_elements("css selector", ".node, .relation")]
    for index, a in enumerate(boxes):
        for b in boxes[:index]:
            axes = (("x", "width"), ("y", "height"))
            assert not all(a[at] < b[at] + b[size] and b[at] < a[at] + a[size] for at, size in axes)
    tab.resize(PHONE)
    tab.sees(f"{card('Graph')} .row", *scene.WORKLOADS)
    assert tab.run(SMALLEST_TEXT, f"{card('Graph')} a") >= 12
    assert tab.fits()


def test_an_incident_shows_its_story_and_leads_to_earlier_ones(tab, gateway):
    tab.open(gateway, "incidents?subject=instance%2Fi-0abc")
    tab.click(f"{ROW} a", "high_cpu")
    tab.sees(card("Changes before it"), "deploy", "v2.1.3", "6 min before it opened")
    tab.sees(card("What resolved it"), "It is still open")
    tab.sees(card("What fixes it"), "rollback 15/15")
    tab.click(f"{card('Earlier ones of its kind')} {ROW}:nth-of-type(2) a")
    tab.sees(card("What resolved it"), "rollback", "run/sre-18")
    tab.click("a", "See all 18")
    tab.lists(TOTAL, ["18 incidents"])


def test_a_playbook_leads_to_the_runs_that_met_its_error(tab, gateway):
    tab.open(gateway, "playbooks?q=DUE+MUST")
    tab.sees(ROW, "invoice", "change due 44/44")
    tab.click(f"{ROW} a", "44 failures")
    tab.lists(TOTAL, ["44 runs"])


def test_advice_shows_its_conditions_and_leads_to_its_evidence(tab, gateway):
    tab.open(gateway, "advice?kind=rule&q=credit")
    tab.sees(ROW, "blocks", "When give_credit If arguments.usd > `100` Ask a person to approve it.")
    tab.go("advice?kind=note")
    tab.sees(ROW, "The notes branch is rebuilt every night.")
    tab.go("advice?kind=fix&q=force%3Dtrue")
    tab.sees(ROW, "held back", "risk: forces", "After git_push: rejected: not a fast-forward", "1/1")
    tab.click("a", "The runs behind it")
    tab.lists(NAMES, ["run/release-7"])


def test_an_admin_approves_pins_and_retires_and_a_reader_cannot(tab, gateway, http, name):
    emit(
        http,
        *forced_push(name),
        event("run_started", f"run/{name}2", {"goal": f"Publish {name}"}, scope=name),
    )
    tab.open(gateway, f"advice?scope={name}")
    tab.sees(ROW, "held back", f"For the goal Publish {name}")
    for verb, state, is_told in [
        ("Approve", "approved", True),
        ("Pin", "pinned", True),
        ("Retire", "retired", False),
    ]:
        tab.decide(ROW, verb, f"Reason to {verb}")
        tab.sees(ROW, state, "by on call", f"Reason to {verb}")
        assert ("WORKED" in http.get(f"/v1/context/run/{name}2").json()["text"]) == is_told
    tab.click("button", "Take back")
    tab.type("dialog [name=why]", "é" * 300 + Keys.ENTER)
    tab.sees("dialog [role=alert]", "why")
    tab.press(Keys.ESCAPE)
    tab.decide(ROW, "Take back", "A mistake")
    tab.sees(ROW, "held back")

    tab.open(gateway, "advice", token=READ)
    tab.sees(".note", "need an admin token")
    tab.sees(ROW, "Ask a person to approve it.")
    assert (name in tab.text("main"), tab.texts(f"{ROW} button")) == (False, [])


def test_impact_the_guards_log_and_statistics(tab, gateway):
    tab.open(gateway, "impact")
    tab.sees("tr", "Failed calls 0.10 1.00 \N{MINUS SIGN}0.90", "lower")
    tab.click("a", "40 held out")
    tab.lists(TOTAL, ["40 runs"])
    tab.click("nav a", "Guard")
    tab.sees(ROW, "run/4712 blocked", "give_credit(usd=250)", "Ask a person", "Next: other call worked")
    tab.click("nav a", "Statistics")
    tab.type(SEARCH, "LATENCY")
    tab.lists(TOTAL, ["1 statistic"])
    tab.sees(ROW, "latency_ms service/checkout", "p95", "in steps of 3 min")
    bars = tab.driver.find_elements("css selector", ".step .value")
    assert bars[-1].rect["height"] > 2 * bars[0].rect["height"]  # The scene's latency has risen.
    tab.find(".step a[tabindex='0']").send_keys(Keys.LEFT)
    assert re.search(r"UTC: count \d+, p50 [\d,.]+, p95", tab.find(".tip").text)


def test_one_search_goes_through_every_list(tab, gateway):
    tab.open(gateway)
    tab.type("[role=search] input", "Unknown COLUMN" + Keys.ENTER)
    for title, words in [("Runs", "run/4711"), ("Tools", "run_query"), ("Playbooks", "describe_table")]:
        tab.sees(card(title), words)
    tab.sees(card("Incidents"), "No match")


def test_every_screen_has_a_title_names_its_controls_and_fits_a_phone(tab, gateway):
    tab.resize(PHONE)
    tab.open(gateway, "?window=24h")
    tab.find(f"{card('Tools')} td[data-label=Failed]", "%")
    assert tab.fits()
    for address, title in SCREENS.items():
        tab.go(address)
        tab.is_titled(title)
        tab.lists(".waiting, [aria-busy=true], main [role=alert]", [])
        assert (tab.fits(), tab.run(UNNAMED), len(tab.texts("h1"))) == (True, [], 1), address
        assert tab.run(SMALLEST_TEXT, "main *") >= 11, address


def test_any_address_gives_a_screen(tab, gateway, http, name):
    odd = f"{name}/100% a+b&c?d#e"
    emit(
        http,
        event("fact", odd, {"name": "n", "value": 1}),
        event("fact", f"{name}%", {"name": "n", "value": 2}),
    )
    tab.open(gateway, f"subjects/{name}%")
    tab.sees(card("Context"), "n: 2")
    for address, words in [
        (f"subjects/{quote(odd, safe='')}", "n: 1"),
        ("subjects/%E0%A4%A", "Nothing is known"),
        ("%", "No such page"),
        ("constructor", "No such page"),
        ("runs?q=%25%&since=soon", "This cannot be shown"),
        ("tools/nothing?window=toString", "no call of 'nothing' is known"),
        ("runs?cursor=nonsense", "cursor"),
        (f"subjects?prefix={name}", "2 subjects"),
    ]:
        tab.go(address)
        tab.sees("main", words)
