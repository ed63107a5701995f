"""Digests and keys are stored, so these values can never change."""

from contextloop._memory import keys


def test_digests_are_as_released():
    assert keys.digest("run/1", "e1").hex() == "0e4ae3ef8c5aaf50"


def test_keys_are_as_released_and_cannot_collide():
    assert [
        keys.tool_key("a/b@c", "eu"),
        keys.dependency_key("bank", None),
        keys.suspects_key("sql:SELECT", None),
        keys.intent_key("refund", None),
        keys.incident_key("high_cpu", "m5.large", None),
        keys.error_key("00ff", "eu"),
        keys.rule_key("signal", "vip", None),
    ] == [
        "tool/a%2Fb%40c@eu",
        "tool/dependency/bank",
        "tool/(suspects)/sql%3ASELECT",
        "intent/refund",
        "incident/m5.large/high_cpu",
        "error/00ff@eu",
        "signal/(written)/vip",
    ]
