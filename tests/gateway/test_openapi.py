import subprocess
import sys
from pathlib import Path

import jsonschema_rs
import pytest

from contextloop._events.types import PAYLOADS
from tests.gateway.samples import ADMIN, call, fact
from tests.support.kafka import PATIENCE

CONFIG = Path(__file__).with_name("schemathesis.toml")


def test_schemathesis_finds_nothing(gateway, http, tmp_path):
    # The cursor in the configuration names the first write to partition 0.
    http.post("/v1/events", json=[fact(f"doc/{number}") for number in range(10)]).raise_for_status()
    command = [Path(sys.executable).with_name("schemathesis"), "--config-file", CONFIG, "run"]
    command += [
        f"{gateway.url}/openapi.json",
        "--header",
        f"Authorization: Bearer {ADMIN}",
    ]
    command += ["--seed", "1", "--max-examples", "4", "--phases", "examples,fuzzing"]
    command += ["--request-timeout", str(PATIENCE), "--suppress-health-check", "too_slow"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("event", "valid"),
    [
        (fact("doc/pricing", value={"any": ["JSON"]}, timestamp="2026-07-01T14:32:00Z"), True),
        (call("run/1", "scale_up", "too large", {"size": "xl"}, about=["instance/1"]), True),
        ({"type": "user_message_sent", "subject": "ticket/42", "payload": "hello"}, True),
        ({"type": "run_ended", "subject": "run/1"}, True),
        ({"type": "tool_call", "subject": "run/1", "payload": {"tool": "x"}}, False),
        (fact("_kept"), False),
    ],
)
def test_the_schema_of_an_event_agrees_with_the_gateway(http, event, valid):
    components = http.get("/openapi.json").json()["components"]
    assert len(components["schemas"]["Event"]["oneOf"]) == len(PAYLOADS) + 1
    assert (
        jsonschema_rs.is_valid({"$ref": "#/components/schemas/Event", "components": components}, event)
        == valid
    )
    assert http.post("/v1/events", json=event).status_code == (200 if valid else 422)
