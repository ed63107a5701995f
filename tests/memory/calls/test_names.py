import pytest

from contextloop._memory.calls import blamed_name, error_template, name_digests, names_in


def test_names_and_their_digests_stay_as_they_are_stored():
    assert names_in(r'{"query":"SELECT a.B\nFROM /tmp/é"}') == [
        b"query",
        b"select",
        b"a.b",
        b"from",
        "/tmp/é".encode(),
    ]
    assert name_digests([b"123456789", b"a"]).hex() == "cbf43926e8b7be43"


@pytest.mark.parametrize(
    ("error", "arguments", "name"),
    [
        ("Table 'shop.Users' doesn't exist", {"query": "SELECT * FROM users"}, b"users"),
        ("ls: cannot access '/data': No such file", {"command": "ls -l /data"}, b"/data"),
        ("order_id 1234 not found.", {"order_id": 1234}, b"1234"),
        ("no seats on HAT030.", {"flights": [{"number": "HAT030"}]}, b"hat030"),
        ("syntax error at line 1", {"query": "SELECT error LIMIT 1"}, None),
        ("user not found", {"user": "bob"}, None),
    ],
)
def test_an_error_blames_the_value_that_it_repeats(error, arguments, name):
    assert blamed_name(error, error_template(error, arguments), arguments) == name
