"""Our packing of a fetch, against aiokafka's."""

from io import BytesIO

from aiokafka.protocol.fetch import FetchRequest, FetchResponse_v11
from hypothesis import given
from hypothesis import strategies as st

from contextloop._engine.hooks.fetch_format import Fetch

INT, LONG = st.integers(-1, 2**31 - 1), st.integers(-1, 2**63 - 1)
NEWEST = {1: (4, 17)}


def topics(*fields):
    return st.lists(st.tuples(st.text(max_size=8), st.lists(st.tuples(*fields), max_size=3)), max_size=3)


@given(INT, topics(INT, LONG, INT), st.text(max_size=8), st.sampled_from([NEWEST, {1: (0, 10)}]))
def test_a_request_has_the_same_bytes(number, wanted, client, versions):
    def encoded(kind):
        request = kind(100, 1, number, 1, wanted).prepare(versions)
        return (
            request.build_request_header(correlation_id=number, client_id=client).encode() + request.encode()
        )

    assert encoded(Fetch) == encoded(FetchRequest)


ABORTED = st.none() | st.lists(st.tuples(LONG, LONG), max_size=2)


@given(topics(INT, st.integers(-1, 200), LONG, LONG, LONG, ABORTED, INT, st.none() | st.binary()))
def test_an_answer_has_the_same_values(answers):
    data = BytesIO(b"\0\0\0\7" + FetchResponse_v11(5, 0, 9, answers).encode())
    request = Fetch(100, 1, 1, 1, []).prepare(NEWEST)
    assert request.parse_response_header(data).correlation_id == 7
    assert (request.RESPONSE_TYPE.decode(data), data.read()) == ((answers, 11), b"")
