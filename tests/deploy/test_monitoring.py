import json
from pathlib import Path

import yaml

from tests.deploy.chart import ROOT, find, render, run, values

CASES = Path(__file__).with_name("alerts.test.yaml")


def check_rules(path, groups):
    path.write_text(json.dumps({"groups": groups}))
    return run("promtool", "check", "rules", path).stdout


def test_each_alert_fires_when_it_should_and_has_a_cure_in_the_manual():
    assert "SUCCESS" in run("promtool", "test", "rules", CASES).stdout
    (group,) = yaml.safe_load((ROOT / "deploy" / "alerts.yaml").read_text())["groups"]
    alerts = {rule["alert"] for rule in group["rules"]}
    cases = yaml.safe_load(CASES.read_text())["tests"][0]["alert_rule_test"]
    assert alerts == {case["alertname"] for case in cases if "exp_alerts" in case}
    assert all(alert in (ROOT / "docs" / "operations.md").read_text() for alert in alerts)


def test_the_charts_rules_are_valid_and_cover_only_their_release(tmp_path):
    (group,) = find(render(*values("secured")), "PrometheusRule")["spec"]["groups"]
    assert "SUCCESS" in check_rules(tmp_path / "rules.yaml", [group])
    assert all('namespace="agents", job=~"demo-contextloop-' in rule["expr"] for rule in group["rules"])


def test_the_dashboards_queries_are_valid(tmp_path):
    panels = json.loads((ROOT / "deploy" / "dashboard.json").read_text())["panels"]
    queries = [
        each["expr"].replace("$__rate_interval", "5m") for panel in panels for each in panel["targets"]
    ]
    rules = [{"record": f"query_{number}", "expr": query} for number, query in enumerate(queries)]
    assert f"{len(rules)} rules" in check_rules(tmp_path / "rules.yaml", [{"name": "all", "rules": rules}])
