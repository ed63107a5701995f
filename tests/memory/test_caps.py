"""At a cap the least useful row goes: never a person's rule, and never because of another scope's noise."""

import pytest

from contextloop import testing
from contextloop._memory import keys, room
from contextloop._memory.lessons import shelves
from contextloop._memory.procedural import rules
from contextloop._record import DAY
from tests.support.lessons import fixes, play, sh
from tests.support.scene import Scene


def word(number):
    return "zz" + "".join(chr(97 + number // 26**place % 26) for place in range(3))


def rows(client):
    return client._transport._pipeline.playbooks.rows


def test_noise_evicts_noise_and_learning_goes_on(monkeypatch):
    monkeypatch.setitem(room.CAPS, "error", room.Cap(40, 1000))
    client = testing.connect()
    client.emit("playbook", "runbook/pay", {"when": {"tool": "charge"}, "advice": "Ask for another card."})
    for tool in ("charge", "refund"):
        play(client, (tool, {}, "card declined"), ("update_card", {}), (tool, {}), times=3)
        for number in range(200):
            failure = {"tool": "lookup", "ok": False, "error": f"no {tool} for {word(number)}"}
            client.emit("tool_call", "run/noise", failure)
    learned = [row for row in rows(client).values() if row.kind == "error"]
    assert len(learned) == 40
    assert {row.name for row in learned if any(fix.successes for fix in row.fixes)} == {"charge", "refund"}
    assert rules.written(rows(client)[keys.rule_key("error", "charge", None)])


def test_a_noisy_scope_pays_for_its_own_noise(monkeypatch):
    monkeypatch.setitem(room.CAPS, "tool", room.Cap(25, 30))
    scene = Scene()
    for scope, tools in (("early", 8), ("noisy", 100), ("late", 8)):
        scene.wait(DAY)
        for number in range(tools):
            scene.call(f"run/{scope}", f"t{number}", scope=scope)
    scopes = [row.scope for row in scene.view.semantics.rows.values()]
    assert {each: scopes.count(each) for each in scopes} == {"early": 8, "noisy": 14, "late": 8}


def test_every_cap_leaves_a_thousand_scopes_room():
    assert all(cap.namespace // 1000 >= 20 for cap in room.CAPS.values())


def test_indexes_stay_true_to_the_lessons_under_eviction(monkeypatch):
    monkeypatch.setitem(room.CAPS, "lesson", room.Cap(40, 1000))
    client = testing.connect()
    for number in range(80):
        tool, name = f"tool_{word(number % 30)}", word(number)
        calls = (tool, {"mode": "a"}, f"bad mode for {name}"), (tool, {"mode": name})
        play(client, *calls, goal=f"Ship {name} to {word(number + 99)}", share="values", owner=f"u/{number}")
        found = {key: row.lessons for key, row in rows(client).items() if row.lessons}
        listed = [trap.lesson for index in found.values() for trap in index.traps]
        listed += [
            each for index in found.values() if index.shelf for each in shelves.lessons_on(index.shelf)
        ]
        assert {keys.lesson_key(each, None) for each in listed} == {key for key in found if found[key].cases}
        assert len(found) <= 40
    assert len(found) > 35
    play(client, sh("make al", "No rule to make target 'al'"), sh("make all"), times=2, share="values")
    assert "make all" in fixes(client, sh("make al", "No rule to make target 'al'"))


@pytest.mark.parametrize(("steps", "reason"), [(0, "32 rules"), (16, "bytes")])
def test_a_rule_with_no_room_is_refused_and_the_others_stay(steps, reason):
    client = testing.connect()
    step = {"tool": "send", "arguments": {"body": "\U00020000" * 3900}}
    for number in range(34 if not steps else 6):
        rule = {"when": {"tool": "pay", "error": f"e{number}"}, "advice": "Wait.", "steps": [step] * steps}
        client.emit("playbook", f"runbook/{number}", rule)
    standing = rules.written(rows(client)[keys.rule_key("error", "pay", None)])
    assert [rule.when.error for rule in standing[::-1]] == [f"e{n}" for n in range(4 if steps else 32)]
    assert [reason in letter for letter in client._transport.dead_letters] == [True, True]


@pytest.mark.parametrize("timestamp", [None, 1_700_000_000])
def test_the_writer_of_a_33rd_rule_is_warned_and_it_is_a_dead_letter_however_old(caplog, timestamp):
    def write(error, **envelope):
        client.emit(
            "playbook", "runbook", {"when": {"tool": "pay", "error": error}, "advice": "Wait."}, **envelope
        )

    client = testing.connect()
    for number in [*range(32), 0]:
        write(f"e{number}")
    assert not caplog.text
    write("another", timestamp=timestamp)
    assert "pay has all the rules that it takes" in caplog.text
    assert ["it has 32 rules" in letter for letter in client._transport.dead_letters] == [True]
