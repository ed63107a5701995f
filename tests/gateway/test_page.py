"""The page, in a real Chromium."""

import re
import shutil
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.gateway import scene
from tests.gateway.samples import READ, call, emit, fact, link
from tests.support.gateway import Gateway
from tests.support.kafka import PATIENCE

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH; .ci/tools/chromium.sh installs it")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A page that may break no policy, throw nothing and ask nothing of another host."""
    page, faults = browser.new_page(viewport={"width": 1360, "height": 900}), []
    page.set_default_timeout(PATIENCE * 1000)
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on(
        "request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url)
    )
    yield page
    page.close()
    assert faults == []


def test_an_empty_namespace_says_what_to_do_and_a_lost_gateway_says_so(page, settings, tmp_path):
    with Gateway(settings, tmp_path / "data").wait_ready() as gateway:
        page.goto(gateway.url)
        expect(page.get_by_label("Tools")).to_contain_text("contextloop emit tool_call")
        expect(page.get_by_role("alert")).to_contain_text("The loops have not been heard from")
        for section in ("Playbooks", "Incidents", "Subjects"):
            page.get_by_role("link", name=section, exact=True).click()
            expect(page.get_by_role("heading", level=1)).to_have_text(section)
            expect(page.locator("main")).to_contain_text(f"No {section.lower()}")
    expect(page.get_by_role("alert")).to_contain_text("The gateway does not answer")


def test_the_page_asks_for_a_token(page, gateway):
    page.goto(gateway.url)
    for token, words in (("wrong-token", "That token was refused"), (READ, "Failure rate")):
        page.get_by_label("Token").fill(token)
        page.get_by_role("button", name="Continue").click()
        expect(page.locator("main")).to_contain_text(words)
    page.reload()
    expect(page.locator("main")).to_contain_text("Failure rate")


def test_the_page_follows_a_fleet_from_its_tools_down_to_one_run(page, replica):
    page.goto(replica.url)
    with replica.connect() as client:
        scene.play(client)
    refunds = page.get_by_label("Tools").locator("details", has_text="issue_refund")
    expect(refunds).to_contain_text("down")
    expect(refunds.locator(".sparkline .failures").first).to_be_visible()
    refunds.locator("summary").click()
    expect(refunds.get_by_text("Depends on payments-api")).to_be_visible()
    page.get_by_role("link", name="Playbooks", exact=True).click()
    expect(page.locator(".playbook", has_text="high_cpu").locator(".fix").first).to_contain_text(
        re.compile(r"rollback\d+/\d+")
    )
    page.get_by_role("link", name="Incidents", exact=True).click()
    expect(page.get_by_label("Open and lately resolved")).to_contain_text("instance/i-0abc · cpu at 95%")
    page.get_by_label("Find a subject").fill("run/471")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="run/4711").click()
    steps = page.get_by_label("Timeline").locator("li")
    expect(steps).to_contain_text(["Was told", "get_order", "run_query", "Was told", "describe_table"])
    expect(steps.filter(has_text="Was told")).to_contain_text(["window: 14 days", "window: 30 days"])
    page.get_by_label("Graph").get_by_role("link", name="user/alice").click()
    expect(page.get_by_label("Context")).to_contain_text("plan: pro")
    page.set_viewport_size({"width": 375, "height": 700})
    page.get_by_role("link", name="Overview").click()
    expect(refunds).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_markup_in_events_shows_as_text(page, replica, http):
    incident = {"type": "incident", "subject": MARKUP, "payload": {"kind": MARKUP, "summary": MARKUP}}
    rule = {"type": "playbook", "subject": "rules", "payload": {"when": {"tool": MARKUP}, "advice": MARKUP}}
    events = fact(MARKUP, MARKUP, MARKUP), call(MARKUP, MARKUP, MARKUP), link(MARKUP, MARKUP, f"{MARKUP}2")
    emit(http, *events, incident, rule, wait=True)
    for view in ("", "playbooks", "incidents", "subjects?prefix=<", f"subjects/{quote(MARKUP, safe='')}"):
        page.goto("about:blank")
        page.goto(f"{replica.url}/#/{view}")
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("main img")).to_have_count(0)
    assert "default-src 'none'" in http.get("/").headers["content-security-policy"]
