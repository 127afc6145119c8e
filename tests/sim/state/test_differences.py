from callgym.sim.goals.expectations import Expectation
from callgym.sim.state.diff import ABSENT
from callgym.sim.state.differences import differences

ITEMS = [{"name": f"item {number}", "price": number, "options": {"colour": "red"}} for number in range(20)]


def test_only_the_part_that_changed_is_given():
    after = [{"name": "new"}, *ITEMS[:15], ITEMS[15] | {"options": {"colour": "blue"}}, *ITEMS[16:19]]
    assert list(differences({"items": ITEMS, "paid": 1, "note": None}, {"items": after, "paid": True})) == [
        ("items[0]", ABSENT, {"name": "new"}),
        ("items[16].options.colour", "red", "blue"),
        ("items[19]", ITEMS[19], ABSENT),
        ("paid", 1, True),
        ("note", None, ABSENT),
    ]


def test_a_failed_check_on_a_long_list_names_the_item_that_differs():
    expectation = Expectation("changed", "orders", "1", {("items",): ITEMS})
    record = {"items": [*ITEMS[:19], ITEMS[19] | {"price": 7}]}
    assert expectation.explain(record, [("items",)]) == "items[19].price is 7, not 19"
