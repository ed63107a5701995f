"""An app's file, as each command that takes one reads it."""

import json

import pytest

from contextloop import InvalidSetting, testing
from contextloop._wire.settings import Settings
from tests.support.commands import run, run_json

GOOD = "stats:\n  - name: spend\n    type: model_call\n    window: 24h\n    sum: payload.usd\n"
AGENT = "from contextloop.pipeline import App\napp = App()\n@app.agent('a')\nasync def f(stream):\n"


def saved(tmp_path, content, name="app.yaml"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


@pytest.mark.parametrize(
    "content",
    [
        GOOD.replace("\n", "\r\n"),
        "\ufeff" + GOOD,
        GOOD.encode("utf-16"),
        "---\n\n# Ours.\n" + GOOD.replace("\n", "  \n\n"),
        GOOD.replace("stats", "Stats").replace("sum", "SUM").replace("24h", "24 H"),
        '{"stats": [{"name": "spend", "type": ["model_call"], "window": "24h", "sum": "payload.usd"}]}',
        GOOD.replace("- name", "- &it\n    name") + "  - {<<: *it, name: other, type: other}\n",
    ],
)
def test_a_file_as_people_save_it(tmp_path, content):
    client = testing.connect(app=saved(tmp_path, content))
    client.emit("model_call", "run/1", {"usd": 2})
    assert "STAT spend 24h: 2\n" in client.context("run/1").text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "app.yaml: is empty"),
        ("stat:\n  - {}", "app.yaml:1: stat: is not known"),
        ("stats:\n  name: a", "app.yaml:2: stats: expected a list"),
        (GOOD.replace("    window: 24h\n", ""), "app.yaml:2: window: is required"),
        (GOOD.replace("24h", "soon"), "app.yaml:4: window: expected a time"),
        (GOOD.replace("24h", "0s"), "app.yaml:4: window: expected a time"),
        (GOOD.replace("sum", "avg"), "app.yaml:5: avg: is not one of"),
        (GOOD.replace("    sum: payload.usd\n", ""), "app.yaml:2: measure: expected exactly one"),
        (GOOD + "    max: payload.usd\n", "app.yaml:6: max: expected exactly one"),
        (GOOD + "    sum: payload.eur\n", "app.yaml:6: sum: is given twice"),
        (GOOD.replace("payload.usd", "payload..usd"), "app.yaml:5: sum: `payload..usd` is not JMESPath"),
        (GOOD.replace("payload.usd", "usd"), "app.yaml:5: sum: `usd` in `usd` is not one of"),
        (GOOD.replace("payload.usd", "round(payload.usd)"), "app.yaml:5: sum: there is no function `round`"),
        (GOOD + "    when: payload.usd > 5\n", "app.yaml:6: when: .* numbers, true and false in `backticks`"),
        (GOOD + '    when: payload.a == "b"\n', "app.yaml:6: when: .*'single quotes'"),
        (GOOD + "    by: {payload.customer}\n", "app.yaml:6: by: YAML reads this as a mapping"),
        (
            GOOD + "    by: payload.customer\n",
            "app.yaml:6: by: expected a subject with expressions in braces",
        ),
        (GOOD + "    by: a/{payload.customer\n", "app.yaml:6: by: `{` has no partner"),
        (GOOD + "    shared: maybe\n", "app.yaml:6: shared: expected true or false"),
        (GOOD + GOOD.removeprefix("stats:\n"), "app.yaml:6: name: `spend` is used twice"),
        (GOOD + "\tby: a\n", "app.yaml:6: not YAML"),
        ("stats:\n  - &a {<<: *a}", "app.yaml: not YAML"),
        (b"\xff\x00\xfe", "app.yaml: not YAML"),
        ("#" * (2 << 20), "app.yaml: has over"),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_bad_yaml_file_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(InvalidSetting, match=message):
        testing.connect(app=saved(tmp_path, content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x = 1\n", "app.py: has 0 apps"),
        ("x = 1\ndef\n", "app.py:2: SyntaxError"),
        ("\nimport no_such_module\n", "app.py:2: ModuleNotFoundError"),
        (AGENT + "    pass\n", "app.py:3: TypeError: the agent returned without"),
        (AGENT + "    async for _ in stream.group_by('id'): pass\n", "app.py:5: TypeError: `group_by` takes"),
        (AGENT + "    pass\napp.Table('t', expires='never')\n", "app.py:6: expires: expected a time"),
    ],
)
def test_a_bad_python_file_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(InvalidSetting, match=message):
        testing.connect(app=saved(tmp_path, content, "app.py"))


@pytest.mark.parametrize("command", [["dev"], ["worker", "all"], ["topics"], ["backtest", "-"]])
def test_each_command_refuses_a_bad_file_before_it_does_anything_else(tmp_path, command):
    nowhere = Settings(brokers="127.0.0.1:1")
    bad = saved(tmp_path, GOOD.replace("24h", "soon"))
    assert "app.yaml:4: window" in run(nowhere, *command, "--app", str(bad), status=1).output
    assert "cannot be read" in run(nowhere, *command, "--app", str(tmp_path / "no.yaml"), status=1).output


def test_backtest_reports_the_app_as_it_stood_at_the_end_of_the_log(tmp_path):
    events = [
        {
            "type": "model_call",
            "subject": "run/1",
            "payload": {"usd": usd},
            "timestamp": f"2024-05-0{day}T10:00:00Z",
        }
        for day, usd in ((1, 100), (3, 1.5), (3, "free"), (3, 2))
    ]
    log = str(saved(tmp_path, "\n".join(map(json.dumps, events)), "log.jsonl"))
    arguments = ["backtest", log, "--app", str(saved(tmp_path, GOOD))]
    report = run_json(Settings(), *arguments)
    assert (report["stats"], sum(report["dead_letters"].values())) == ({"run/1": {"spend": 3.5}}, 1)
    assert "run/1    spend: 3.5" in run(Settings(), *arguments).output
    assert "stats" not in run_json(Settings(), "backtest", log)
