"""More of everything than a page holds, and rows that arrive while somebody reads."""

import itertools
import string
import time

import pytest
from selenium.webdriver import Keys

from tests.console.browser import ROW, SEARCH, TOTAL, card, tile
from tests.console.events import event, incident
from tests.gateway.samples import call, emit
from tests.support.fleet import running_loops
from tests.support.gateway import Gateway

NAMES = f"{ROW} .main a"
# Numbers in an error are masked, so words tell these apart.
WORDS = ["".join(letters) + "x" for letters in itertools.product(string.ascii_lowercase[6:], repeat=3)]


@pytest.fixture(scope="module")
def crowd(brokers, tmp_path_factory):
    """163 tools, 500 errors, and 232 open incidents. It has no tokens, and tests add only runs to it."""
    directory = tmp_path_factory.mktemp("crowd")
    with (
        running_loops(brokers, directory) as loops,
        Gateway(loops, directory / "data", "--no-recall") as crowd,
    ):
        events = [incident(f"host/{number}", "disk_full") for number in range(232)]
        for number, word in enumerate(WORDS[:499]):
            run, tool = f"run/fixed-{number}", f"tool_{number % 163 if number < 489 else 0}"
            events += [call(run, tool, f"{word} is wrong", {"a": 1}), call(run, tool, None, {"a": 2})]
        events += [call(f"run/stuck-{number}", "tool_0", "nobody can mend this") for number in range(30)]
        with crowd.wait_fresh().http() as http:
            emit(http, *events, wait=True)
        yield crowd


@pytest.fixture
def arrive(crowd, name):
    """Starts runs, which go to the top of the list."""
    numbers = itertools.count()
    with crowd.http() as http:
        yield lambda count: emit(
            http, *(event("run_started", f"run/{name}-{next(numbers)}") for _ in range(count)), wait=True
        )


def test_totals_count_everything_and_pages_reach_everything(tab, crowd):
    tab.open(crowd, "?window=1h")
    tab.sees(tile("Open incidents"), "232")
    tab.sees(tile("Tools in trouble"), "163 tools")
    tab.sees(tile("Calls, last hour"), "1,028")
    assert "Sign out" not in tab.text(".bar")
    tab.click(f"{card('Tools')} a", "See all 163")
    seen = []
    for first, last in [(1, 50), (51, 100), (101, 150), (151, 163)]:
        tab.lists(TOTAL, [f"{first}\N{EN DASH}{last} of 163 tools"])
        seen += tab.texts(NAMES)
        tab.click(".pager a", "Next" if last < 163 else "Previous")
    assert sorted(seen) == sorted(f"tool_{number}" for number in range(163))
    tab.sees(TOTAL, "101\N{EN DASH}150")


def test_the_commonest_error_is_found_though_it_has_no_fix(tab, crowd):
    tab.open(crowd, "playbooks?kind=error")
    tab.sees(TOTAL, "of 500 playbooks")
    assert "30 failures nobody can mend this No fix" in tab.texts(ROW)[0]
    tab.type(SEARCH, WORDS[498].upper())
    tab.lists(TOTAL, ["1 playbook"])
    tab.go("tools/tool_0")
    tab.click(f"{card('What fixes it')} a", "See all 14")
    tab.lists(TOTAL, ["14 playbooks"])


def test_back_and_reload_return_to_the_same_row_and_search(tab, crowd, arrive, name):
    arrive(120)
    tab.open(crowd, "runs")
    tab.type(SEARCH, name)
    tab.sees(TOTAL, "of 120 runs")
    tab.click(".pager a", "Next")
    tab.sees(TOTAL, "51\N{EN DASH}100")
    run = tab.texts(NAMES)[30]
    link = tab.find(NAMES, run)
    tab.run("arguments[0].scrollIntoView({block: 'center'})", link)
    top = tab.top(link)
    link.click()
    tab.is_titled(run)
    assert tab.run("return scrollY") == 0
    for go in (tab.driver.back, tab.driver.refresh):
        arrive(5)
        go()
        tab.until(lambda: abs(tab.top(tab.find(NAMES, run)) - top) < 2, "row 81 to be where it was")
        assert tab.find(SEARCH).get_property("value") == name


def test_back_returns_to_the_same_row_of_a_first_page_that_has_moved_on(tab, crowd, arrive):
    tab.open(crowd, "runs")
    tab.find(NAMES)
    link = tab.driver.find_elements("css selector", NAMES)[30]
    tab.run("arguments[0].scrollIntoView({block: 'center'})", link)
    run, top = link.text, tab.top(link)
    link.send_keys(Keys.ENTER)
    tab.is_titled(run)
    arrive(60)
    tab.driver.back()
    tab.until(lambda: abs(tab.top(tab.find(NAMES, run)) - top) < 2, "the row to be where it was")


@pytest.mark.parametrize("by", ["pointer", "keyboard"])
def test_the_row_that_was_aimed_at_opens_under_traffic(tab, crowd, arrive, by):
    tab.open(crowd, "runs")
    tab.find(NAMES)
    link = tab.driver.find_elements("css selector", NAMES)[3]
    if by == "pointer":
        tab.mouse().move_to_element(link).click_and_hold().perform()
    else:
        tab.run("arguments[0].focus()", link)
    run, top, total = link.text, tab.top(link), int(tab.text(TOTAL).split()[-2].replace(",", ""))
    arrive(60)
    tab.sees(TOTAL, f"{total + 60:,} runs")
    tab.find("button", "Order held")
    assert (link.text, tab.top(link), tab.texts("[data-row=gone]")) == (run, top, [])
    if by == "pointer":
        tab.mouse().release().perform()
    else:
        tab.press(Keys.ENTER)
    tab.is_titled(run)


def test_a_held_row_still_changes_and_the_order_follows_once_it_is_left(tab, crowd, arrive, name):
    arrive(2)
    tab.open(crowd, f"runs?q={name}&sort=-updated")
    tab.lists(TOTAL, ["2 runs"])
    first, second = tab.texts(NAMES)
    tab.mouse().move_to_element(tab.find(NAMES, first)).perform()
    with crowd.http() as http:
        emit(http, event("run_ended", second, {"ok": False}, timestamp=time.time()))
    tab.sees(ROW, second, "failed")
    assert tab.texts(NAMES) == [first, second]
    tab.point_away()
    tab.lists(NAMES, [second, first])
