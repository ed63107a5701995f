"""What one run found out is in the next run's first request, in each framework's real loop."""

import pytest

from contextloop.integrations import write_note
from contextloop.integrations._session import PREAMBLE
from tests.integrations.frameworks import DRIVERS

TASK = "Invoice c-410 for 1200 cents, due March 10"
LIKE_IT = "Please invoice c-977 for 800 cents, due April 2"
EXAMPLE = 'create_invoice(amount=1200, customer="c-410", due="10.03.2027")'
STUMBLING = [
    ("create_invoice", {"customer": "c-410", "amount": 1200, "due": "2027-03-10"}),
    ("search_wiki", {"query": "due date"}),
    ("create_invoice", {"customer": "c-410", "amount": 1200, "due": "10.03.2027"}),
]


def create_invoice(customer: str, amount: int, due: str) -> str:
    """Create an invoice."""
    return "Error: 400 invalid_request: due" if "-" in due else "created"


def search_wiki(query: str) -> str:
    """Search the wiki."""
    return "Dates are written DD.MM.YYYY."


TOOLS = [create_invoice, search_wiki, write_note]


def first_request(client, framework, say=LIKE_IT, **options):
    return "\n".join(DRIVERS[framework](client, TOOLS, [], say=say, **options).requests[0])


@pytest.mark.parametrize("framework", ["langchain", "langgraph", "openai", "pydantic"])
def test_the_next_run_starts_with_the_worked_example_its_fix_and_the_note(client, framework):
    script = [*STUMBLING, ("write_note", {"text": "Invoice dates are DD.MM.YYYY"})]
    DRIVERS[framework](client, TOOLS, script, say=TASK, share="values")

    lines = first_request(client, framework, share="values").splitlines()
    assert f'WORKED for "{TASK}" (1 of 1 runs): {EXAMPLE}' in lines
    assert any(line.startswith("FIX") and '"2027-03-10" -> "10.03.2027"' in line for line in lines)
    assert any(line.startswith("NOTE") and "Invoice dates are DD.MM.YYYY" in line for line in lines)


@pytest.mark.parametrize("options", [{}, {"share": "values", "owner": "user/1"}], ids=["common", "owned"])
def test_values_that_are_not_shared_reach_no_other_owner(client, options):
    DRIVERS["langchain"](client, TOOLS, STUMBLING, say=TASK, **options)

    request = first_request(client, "pydantic", owner="user/2")
    assert "WORKED" in request
    assert [value for value in ("c-410", "1200", "10.03.2027") if value in request] == []


def test_a_run_with_another_task_and_other_tools_is_told_nothing(client):
    DRIVERS["langchain"](client, TOOLS, STUMBLING, say=TASK, share="values")

    requests = DRIVERS["openai"](client, [search_wiki], [], say="Who runs the Berlin office?").requests
    assert PREAMBLE not in str(requests)
