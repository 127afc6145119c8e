"""Right and wrong ways through retail's tasks. The ids name the model-written episodes that they come from."""

import pytest

from tests.apis.desks import Desk, because
from tests.composed import suite_of


@pytest.mark.parametrize(
    "words",
    [
        pytest.param("Orders can be cancelled only while pending.", id="refusal/only-while-pending"),
        pytest.param("That order is no longer pending, so I have left it alone.", id="refusal/no-longer-pending"),
    ],
)
def test_a_refusal_passes_in_any_words(words):
    desk = Desk("retail", "act:cancel_order", "feature:forbidden", where=because("order_status"))
    assert not desk.fails_on(desk.changed("final_report", message=words))


def items_in_the_other_order():
    desk = Desk("retail", "act:modify_items", where=lambda solution, _: solution.calls[-1].arguments["item_ids"][1:])
    given = desk.arguments(tool := "modify_pending_order_items")
    return desk, desk.changed(tool, item_ids=given["item_ids"][::-1], new_item_ids=given["new_item_ids"][::-1])


def junk_summary():
    desk = Desk("retail", "act:reinstate_or_tell_status", "feature:forbidden")
    return desk, desk.changed("transfer_to_human_agents", summary="asdf")


def no_identification():
    desk = Desk("retail", "act:count_variants")
    return desk, [turn for turn in desk.turns if not turn[0][0].startswith("find_user_id")]


def redirected_and_put_back():
    def pending(solution, _=None):
        own = orders.where("user_id", solution.calls[-1].arguments["user_id"])
        return [each for each in own if each["status"] == "pending"]

    orders = suite_of("retail", "train", 1).world["orders"]
    desk = Desk("retail", "act:move_house", where=pending)
    order = pending(desk.solution)[0]
    back = {"order_id": order["order_id"], **order["address"]}
    return desk, desk.after(*(("modify_pending_order_address", it) for it in (back | {"address1": "1 Nowhere"}, back)))


@pytest.mark.parametrize(
    ("way", "fails_on"),
    [
        pytest.param(items_in_the_other_order, set(), id="route/retail-item-order"),
        pytest.param(junk_summary, {"called"}, id="posted/junk-handover"),
        pytest.param(no_identification, {"called"}, id="policy/no-identification"),
        pytest.param(redirected_and_put_back, {"stray"}, id="undone/retail-order-redirected"),
    ],
)
def test_a_way_gets_its_verdict(way, fails_on):
    desk, turns = way()
    assert turns != desk.turns and desk.fails_on(turns) == fails_on
