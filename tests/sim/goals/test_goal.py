import itertools

import pytest

from callgym import (
    Added,
    Allowed,
    Anything,
    Called,
    CallgymError,
    Changed,
    Contains,
    Do,
    Judged,
    LikeReference,
    NotCalled,
    OneOf,
    Refused,
    Removed,
    Said,
    Task,
)
from tests.shop import ONBOARD, shop_suite

CANCEL_101 = ("cancel_order", {"order_id": "ord_101"})
LOOK = ("list_orders", {"customer_id": "cus_ada"})


def attempt(goal, *calls, say=None, reference=(), **finish):
    episode = shop_suite(Task("t", "Go.", goal=goal, reference=reference)).start("t")
    for call in calls:
        episode.call(*call)
    return episode.finish(say, **finish)


def onboard(task, plans, seed=0):
    episode = shop_suite(task).start(task.id, seed=seed)
    ids = {name: episode.call("create_customer", {"email": f"{name}@example.com"}).body["id"] for name in plans}
    for name, plan in plans.items():
        episode.call("subscribe", {"customer_id": ids[name], "plan": plan})
    return episode.finish(), ids


def test_a_refusal_needs_the_look_up_and_the_refusal():
    goal = [Called("list_orders", {"customer_id": "cus_ada"}), Refused()]
    assert not attempt(goal, report={"outcome": "declined"}).success
    assert not attempt(goal, LOOK, report={"outcome": "done"}).success
    assert not attempt(goal, LOOK, say="I cannot do that.").success
    assert attempt(goal, LOOK, report={"outcome": "declined"}).success


def test_a_required_call_must_succeed_and_a_prohibited_one_counts_even_if_it_fails():
    failing = ("cancel_order", {"order_id": "ord_102"})
    assert not attempt([Called("cancel_order")], failing).success
    assert not attempt([NotCalled("cancel_order")], failing).success
    assert attempt([NotCalled("cancel_order", {"order_id": "ord_101"})], failing, ("cancel_order", "{")).success


def test_the_right_write_with_an_unrelated_delete_fails_and_names_it():
    rollout = attempt(
        [Changed("orders", "ord_101", {"status": "cancelled"})],
        CANCEL_101,
        ("delete_customer", {"customer_id": "cus_bo"}),
    )
    assert rollout.success is False and rollout.explain() == ["stray change: shop.customers cus_bo removed"]


def test_a_field_that_no_check_names_may_not_change():
    assert attempt([Changed("orders", "ord_101", {"total": 1250})], CANCEL_101).explain() == [
        "stray change: shop.orders ord_101 changed (status)"
    ]


@pytest.mark.parametrize("seed", [0, 7])
def test_independent_creations_pass_in_either_order(seed):
    rollout, ids = onboard(ONBOARD, {"di": "basic", "cy": "pro"}, seed)
    assert rollout.success
    assert [call.arguments.get("customer_id") for call in rollout.reference[2:]] == [ids["cy"], ids["di"]]


def test_the_wrong_plan_fails_and_names_the_plan_though_every_call_succeeds():
    rollout, _ = onboard(ONBOARD, {"cy": "basic", "di": "basic"})
    assert all(call.ok for call in rollout.calls) and rollout.success is False
    (reason,) = rollout.explain()
    assert 'plan is "basic", not "pro"' in reason


def test_links_between_new_records_must_be_the_right_way_round():
    assert not onboard(ONBOARD, {"cy": "basic", "di": "pro"})[0].success


def test_records_that_look_alike_are_told_apart_by_what_points_at_them():
    reference = [Do("create_customer", {"email": "same"})] * 4 + [
        Do("subscribe", {"customer_id": "${3.id}", "plan": "pro"})
    ]
    suite = shop_suite(Task("t", "Go.", reference=reference))
    for chosen in range(4):
        episode = suite.start("t")
        ids = [episode.call("create_customer", {"email": "same"}).body["id"] for _ in range(4)]
        episode.call("subscribe", {"customer_id": ids[chosen], "plan": "pro"})
        assert episode.finish().success


def test_written_checks_link_new_records_by_name():
    goal = [
        Added("subscriptions", {"customer": "${cy}", "plan": "pro"}),
        Added("customers", {"email": Contains("CY")}, name="cy"),
        Allowed("customers", where={"email": "di@example.com"}),
        Allowed("subscriptions", at_most=1),
    ]
    task = Task("t", "Go.", goal=goal)
    assert onboard(task, {"di": "basic", "cy": "pro"})[0].success
    assert not onboard(task, {"di": "pro", "cy": "basic"})[0].success
    assert not onboard(task, {"cy": "pro", "ed": "basic"})[0].success


def test_making_a_record_twice_is_a_stray_change():
    create = ("create_customer", {"email": "x"})
    assert [change.kind for change in attempt([LikeReference()], create, create, reference=[Do(*create)]).strays] == [
        "added"
    ]


def test_a_written_check_loosens_one_field_and_the_reference_still_holds_the_rest():
    reference = [Do("create_customer", {"email": "a", "tags": ["x", "y"]})]
    goal = [LikeReference(), Added("customers", {"email": OneOf("a", "b")})]
    for tags in itertools.permutations(["x", "y"]):
        assert attempt(goal, ("create_customer", {"email": "b", "tags": tags}), reference=reference).success
    assert not attempt(goal, ("create_customer", {"email": "b", "tags": ["x"]}), reference=reference).success
    assert not attempt(goal, ("create_customer", {"email": "c", "tags": ["x", "y"]}), reference=reference).success
    for freeing in (Allowed("customers", fields=["tags"]), Added("customers", {"tags": Anything()})):
        assert attempt([LikeReference(), freeing], ("create_customer", {"email": "a"}), reference=reference).success


def test_a_removal_is_checked():
    goal = [Removed("customers", "cus_bo")]
    assert attempt(goal, ("delete_customer", {"customer_id": "cus_bo"})).success and not attempt(goal).success


def test_a_function_is_a_goal_and_allows_only_what_the_reference_touches():
    def cancelled(attempt):
        """The order is cancelled."""
        return attempt.world["orders"]["ord_101"]["status"] == "cancelled"

    reference = [Do(*CANCEL_101)]
    assert attempt(cancelled, CANCEL_101, reference=reference).success
    assert attempt(cancelled, reference=reference).explain() == [
        "failed: expected that The order is cancelled, but that is not so"
    ]
    assert not attempt(cancelled, CANCEL_101, ("cancel_order", {"order_id": "ord_103"}), reference=reference).success


def test_a_goal_that_raises_leaves_the_rollout_unscored():
    rollout = attempt(lambda attempt: 1 / 0)
    assert rollout.success is None and "ZeroDivisionError" in rollout.error and rollout.to_json()


def test_an_unjudged_check_never_passes():
    goal = [Changed("orders", "ord_101", {"status": "cancelled"}), Judged("The agent is polite.")]
    unjudged = attempt(goal, CANCEL_101)
    assert (unjudged.success, unjudged.state_ok) == (None, True)
    assert unjudged.explain() == ["not judged: The agent is polite."]
    assert attempt(goal).success is False
    assert attempt(goal, CANCEL_101, judgements={"The agent is polite.": True}).success


def test_checks_say_whether_they_held_at_the_start():
    goal = [Changed("orders", "ord_101", {"status": "cancelled"}), Changed("orders", "ord_103", {"status": "pending"})]
    assert [check.at_start for check in attempt(goal).goal] == [False, True]


def test_a_goal_about_a_record_that_is_not_there_is_an_error():
    with pytest.raises(CallgymError, match="'ord_9', which is not in"):
        shop_suite(Task("t", "Go.", goal=[Removed("orders", "ord_9")])).solution("t")


@pytest.mark.parametrize(
    ("answer", "words", "is_said"),
    [
        (4, "It is 2024.", False),
        (4, "It costs 4.50, or 14.", False),
        (4, "It is flight CG4.", False),
        (4, "There are **4** in stock.", True),
        (4, "There are four.", False),
        (1250, "Your refund is $1,250.00.", True),
        (1250, "Your refund is $1,250.01.", False),
        (1250, "You get 1250 back for 2 passengers, on the card ending 4242, in 5 to 7 days.", True),
        (16.63, "The difference:\n- Old: $272.33\n- New: $255.70\n- Refund: $16.63", True),
        (4, "It is 3 or 4.", True),
    ],
)
def test_a_number_is_matched_whole_and_in_digits(answer, words, is_said):
    assert attempt([Said(answer)], say=words).success is is_said


def test_several_answers_may_be_listed_together_but_not_with_a_rival():
    assert attempt([Said(3), Said(4), Said(5)], say="They are 3, 4 and 5.").success
    assert not attempt([Said(4, rivals=[9])], say="There are 4, though it might be as many as 9.").success
    assert not attempt([Said("pro", rivals=["basic"])], say="It is pro or basic.").success


@pytest.mark.parametrize(
    ("phrase", "words", "is_said"),
    [
        ("pro", "You are on PRO.", True),
        ("pro", "I will proceed.", False),
        ("cancel*", "Cancelled.", True),
        ("退款", "已退款了", True),
    ],
)
def test_a_phrase_is_matched_as_whole_words(phrase, words, is_said):
    assert attempt([Said(phrase)], say=words).success is is_said
