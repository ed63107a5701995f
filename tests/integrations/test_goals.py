import pytest

from contextloop.integrations._goals import latest_goal


@pytest.mark.parametrize(
    "reply", ["yes", "Yes.", "OK, go ahead!", "continue\r\n", "let's do it", "try again", "2", "👍", "", "no"]
)
def test_a_reply_that_sets_no_task_keeps_the_goal(reply):
    assert latest_goal(["Refund order 7", reply]) == "Refund order 7"
    assert latest_goal([reply]) is None


@pytest.mark.parametrize("task", ["yes, and cancel order 8", "deploy", "continue the import", "退款订单"])
def test_any_other_message_is_the_goal(task):
    assert latest_goal(["Refund order 7", task]) == task
