"""Signing in and out, and whether "Live" is true."""

import time

from tests.console.browser import ROW, STATUS, card, tile
from tests.console.events import UNAVAILABLE, calls, event, incident
from tests.gateway.samples import READ, emit
from tests.support.programs import frozen

BEFORE_A_PERSON_WONDERS = 10


def test_signing_in_and_out(tab, gateway):
    tab.open(gateway, "runs?q=4711", token=None)
    tab.is_titled("Sign in")
    tab.sign_in("wrong-token")
    tab.sees("[role=alert]", "That token was refused")
    tab.sign_in(f" {READ} ")
    tab.sees(ROW, "run/4711")
    tab.driver.refresh()
    tab.click("button", "Sign out")
    tab.is_titled("Sign in")
    assert ("4711" in tab.text("body"), tab.run("return sessionStorage.length")) == (False, 0)
    tab.driver.refresh()
    assert "refused" not in tab.sees("main", "needs a token")


def test_an_outage_appears_while_text_is_selected(tab, gateway, http, name):
    tab.open(gateway, "?window=5m")
    label = tab.find(f"{card('Tools')} th", "State")
    tab.mouse().double_click(label).perform()
    selected = tab.run("getSelection().selectAllChildren(arguments[0]); return `${getSelection()}`", label)
    # Of the tools that are down, this one comes first by name.
    tool = f"a{10**10 - int(time.time())}{name}"
    emit(http, *calls(tool, 8, UNAVAILABLE))
    tab.sees(f"{card('Tools')} {ROW}", tool, "down", UNAVAILABLE)
    assert tab.run("return `${getSelection()}`") == selected != ""
    assert "in trouble" in tab.driver.title


def test_a_row_stays_under_the_pointer_while_a_card_above_it_grows(tab, gateway, http, name):
    emit(http, incident(name, "first"), event("metric", name, {"depth": 1}), wait=True)
    tab.open(gateway, f"subjects/{name}")
    tab.find(f"{card('Incidents')} {ROW}")
    link = tab.find(f"{card('Statistics')} {ROW} a")
    tab.mouse().move_to_element(link).perform()
    top = tab.top(link)
    emit(http, incident(name, "second"))
    tab.sees(card("Incidents"), "second")
    assert abs(tab.top(link) - top) < 2


def test_a_hung_gateway_soon_stops_reading_live(tab, gateway):
    tab.open(gateway)
    tab.find(tile("Failure rate"))
    tab.sees(STATUS, "Live")
    with frozen(gateway.process.pid):
        tab.sees(STATUS, "Not updating", timeout=BEFORE_A_PERSON_WONDERS)
        tab.sees(".notice", "The gateway does not answer. What you see is from")
        tab.find(tile("Failure rate"))
    tab.sees(STATUS, "Live")
    tab.lists(".notice", [])


def test_a_screen_that_cannot_be_drawn_says_so_and_spares_the_others(tab, gateway):
    tab.open(gateway, "subjects/run/4711")
    tab.find(card("Timeline"))
    tab.run("window.Map.groupBy = null")
    tab.sees("main", "This screen has failed", "groupBy")
    tab.click("nav a", "Runs")
    tab.find(ROW)
    assert tab.faults()


def test_a_tab_that_was_out_of_sight_catches_up(tab, gateway, http, name):
    tab.open(gateway, f"tools?q={name}")
    tab.sees("main", "No match")
    ours = tab.driver.current_window_handle
    tab.driver.switch_to.new_window("tab")
    emit(http, *calls(name, 1), wait=True)
    tab.driver.close()
    tab.driver.switch_to.window(ours)
    tab.sees(ROW, name)
    tab.sees(STATUS, "Live")
