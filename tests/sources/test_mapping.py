import pytest

from contextloop._errors import InvalidEvent, InvalidSetting
from contextloop._events.types import Fact
from contextloop._sources.mapping import Rule

ORDER = {"id": 7, "status": "failed", "total": {"cents": 0}, "customer": None}


def apply(**fields):
    return Rule({"type": "order", "subject": "order/{id}", **fields}, "map").apply(
        ORDER, "k1", {"tenant": "eu"}
    )


def test_an_expression_alone_keeps_its_type_and_one_in_text_becomes_text():
    event = apply(type="fact", payload={"name": "{{total}} of {id}", "value": "{total.cents}"})
    assert (event.subject, event.payload) == ("order/7", Fact("{total} of 7", "0"))


def test_the_payload_is_the_whole_record_by_default():
    assert apply().payload.data == '{"customer":null,"id":7,"status":"failed","total":{"cents":0}}'


def test_the_key_and_headers_can_be_read():
    event = apply(id="{key()}", scope="{header('Tenant')}")
    assert (event.id, event.scope) == ("k1", "eu")


def test_what_the_record_lacks_is_left_out_unless_it_is_required():
    event = apply(owner="user/{customer}", about=["user/{customer}", "status/{status}"])
    assert (event.owner, event.about) == (None, ["status/failed"])
    with pytest.raises(InvalidEvent, match=r"subject: the record has no value for `user/\{customer\}`"):
        apply(subject="user/{customer}")


@pytest.mark.parametrize(
    ("when", "holds"),
    [("status == 'failed'", True), ("total.cents > `0`", False), ("total.cents", True), ("customer", False)],
)
def test_when(when, holds):
    assert (apply(when=when) is not None) is holds


def test_an_expression_that_does_not_fit_the_record_refuses_that_record():
    with pytest.raises(InvalidEvent, match="length"):
        apply(when="length(id)")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"subject": None}, "map.subject: is required"),
        ({"paylod": {}}, "map.paylod: is not a field"),
        ({"subject": "order/{id"}, "has no partner"),
        ({"subject": {"id": None}}, 'write "{id}"'),
        ({"payload": {"a": ["{a..b}"]}}, r"map.payload.a\[0\]: `a..b` is not JMESPath"),
        ({"when": "a && upper(b)"}, "no function `upper`"),
    ],
)
def test_a_bad_rule_is_refused_before_any_record(fields, message):
    with pytest.raises(InvalidSetting, match=message):
        apply(**fields)
