"""Bounded text."""

from contextloop._events import text


def test_json_with_too_many_items_to_keep_its_shape_is_cut_without_trying(monkeypatch):
    assert text.cut_json([["x" * 900]] * 2, 800).startswith('[["x')
    monkeypatch.setattr(text, "pruned", None)
    assert text.cut_json([[]] * 801, 800).startswith('"[[],[]')
