from datetime import UTC, datetime, timedelta
from email.message import Message
from email.utils import format_datetime
from urllib.error import HTTPError

import httpx
import pytest

from contextloop import InvalidEvent, testing
from contextloop._record import SECOND
from tests.support.guarded import GuardedScene


def told(error="429 Too Many Requests. Retry-After: 30", tool="search", owner=None, scene=None, **payload):
    scene = scene or GuardedScene()
    scene.emit("tool_call", "run/told", {"tool": tool, "ok": False, "error": error, **payload}, owner=owner)
    return scene


def allowed(scene):
    return [scene.action(f"run/{number}", "search") for number in range(100)].count("allow")


def test_the_fleet_waits_for_the_stated_time_and_returns_gradually():
    scene = told()
    assert scene.check("run/1", "search").reason == "search told callers to wait 30 s"
    assert scene.action("run/1", "other") == "allow"
    counts = []
    for seconds in (29, 6, 5, 5):
        scene.wait(seconds * SECOND)
        counts.append(allowed(scene))
    assert counts[0] == 0
    assert 20 < counts[1] < 50 < counts[2] < 85
    assert counts[3] == 100


def test_waiting_as_long_as_a_verdict_says_is_enough():
    scene = told()
    scene.wait(round(scene.check("run/1", "search").retry_after * SECOND))
    assert scene.action("run/1", "search") == "allow"


@pytest.mark.parametrize(
    ("error", "seconds"),
    [
        ("Retry-After: 12", 12),
        ("Rate limit reached. Please try again in 1m30s.", 90),
        ("Rate limit reached. Please try again in 250ms.", 0.25),
        ("Too many requests, retry after 2 minutes", 120),
        ('RESOURCE_EXHAUSTED {"retryDelay": "7s"}', 7),
        ('rate limited {"retry_after": 1.5}', 1.5),
        ("HTTP 503\r\nRetry-After: Wed, 01 Jul 2026 14:01:00 GMT", 60),
        ("429 Too Many Requests. Retry-After: 99999999", 3600),
        ("429 Too Many Requests. Retry-After: 0", None),
        ("429 Too Many Requests. Retry after 2026-07-02", None),
        ("The report is not ready, try again in 30 seconds", None),
        ("AssertionError: expected Retry-After: 30", None),
    ],
)
def test_the_wait_is_read_from_the_text_of_a_service_that_is_throttling_or_away(error, seconds):
    verdict = told(error).check("run/told", "search", {"page": 2})
    assert verdict.retry_after == pytest.approx(seconds, abs=0.01)


def test_a_run_knows_its_own_wait_on_a_stale_mirror():
    scene = told()
    assert [scene.action(f"run/{name}", "search", stale=True) for name in ("told", 1)] == ["block", "allow"]


def test_a_wait_holds_the_dependency_and_not_the_tools_other_services():
    scene = told(tool="http", dependency="papers")
    for subject in ("run/told", "run/1"):
        assert scene.action(subject, "http") == "block"
        assert scene.action(subject, "download", dependency="papers") == "block"
        assert scene.action(subject, "http", dependency="maps") == "allow"


def test_a_shell_is_held_only_for_the_program_that_was_throttled():
    scene = told(tool="bash", arguments={"command": "gh api user"})
    assert scene.action("run/1", "bash", {"command": "gh api repos"}) == "block"
    assert scene.action("run/1", "bash", {"command": "ls"}) == "allow"


def test_one_owners_wait_binds_the_others_once_a_second_has_met_it():
    scene = told(owner="user/a")
    for name in "ab":
        scene.emit("run_started", f"run/{name}", owner=f"user/{name}")
    assert [scene.action(f"run/{name}", "search") for name in "ab"] == ["block", "warn"]
    assert told(owner="user/c", scene=scene).action("run/b", "search") == "block"


def refusal(status, **headers):
    request = httpx.Request("GET", "http://localhost/")
    response = httpx.Response(status, request=request, headers=headers)
    return httpx.HTTPStatusError("refused", request=request, response=response)


def test_the_wait_is_taken_from_headers_or_a_field():
    def wait(**outcome):
        client = testing.connect()
        client.run("told").record("search", ok=False, **outcome)
        verdict = client.run("next").check("search")
        return verdict.reason and float(verdict.reason.split()[-2])

    headers, wrapped = Message(), RuntimeError("the search failed")
    headers["retry-after"] = "8"
    wrapped.__cause__ = refusal(429, **{"Retry-After-Ms": "1500"})
    date = format_datetime(datetime.now(UTC) + timedelta(minutes=30), usegmt=True)
    assert wait(error=refusal(429, **{"Retry-After": "30"})) == 30
    assert wait(error=refusal(503, **{"Retry-After": date})) == pytest.approx(1800, abs=120)
    assert wait(error=HTTPError("http://localhost/", 429, "no", headers, None)) == 8
    assert wait(error=wrapped) == 1.5
    assert wait(error="no", retry_after=5) == 5
    assert wait(error=refusal(429, **{"Retry-After": "soon"})) is None
    assert wait(error=refusal(409, **{"Retry-After": "30"})) is None
    with pytest.raises(InvalidEvent, match="retry_after"):
        wait(error="no", retry_after=-1)
