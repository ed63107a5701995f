"""The file of written rules."""

import json

import pytest
from click.testing import CliRunner

from contextloop import InvalidSetting
from contextloop._cli.main import main
from contextloop._cli.rules_file import read_rules

RULE = """\
  - when:
      tool: refund
      if: arguments.amount > `100`
    action: block
    advice: no
"""


def saved(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "shop.yaml").write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_the_same(tmp_path, encoding):
    clean = read_rules(saved(tmp_path, f"rules:\n{RULE}"))
    assert [each.rule.advice for each in clean.rules.values()] == ["no"]
    assert read_rules(saved(tmp_path, f"Rules:\n\n{RULE}".replace("\n", "\r\n"), encoding)) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RULE.replace("if:", "iff:"), ":4: `iff` is not known"),
        (RULE.replace("action", "acton"), ":5: `acton` is not known"),
        (RULE.replace("`100`", "100"), ":2: .*not JMESPath"),
        (RULE.replace("arguments.amount > `100`", ""), ":4: a value is missing"),
        (RULE.replace("arguments.amount", "!facts.ok &x"), ":4: "),
        (RULE * 2, ":7: an earlier rule"),
        ("".join(RULE.replace("100", str(n)) for n in range(33)), "at most 32"),
        ("", "expected `rules:` and a list"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(InvalidSetting, match=message):
        read_rules(saved(tmp_path, f"rules:\n{text}"))


def test_a_backtest_tries_the_rules(tmp_path):
    payloads = [{"tool": "refund", "ok": True, "arguments": {"amount": n}} for n in (5, 500, 900)]
    log = "\n".join(
        json.dumps({"type": "tool_call", "subject": "run/1", "payload": each}) for each in payloads
    )
    path = saved(tmp_path, f"rules:\n{RULE}")
    result = CliRunner().invoke(main, ["backtest", "-", "--rules", str(path), "--json"], input=log)
    assert json.loads(result.stdout)["rules"] == {"block: written": {"calls": 2, "failed": 0, "succeeded": 2}}
