"""Which terms pay for idling or padding, and the form of the tiers that does not."""

import pytest

from callgym import Called
from callgym.errors import CallgymError
from callgym.rewards import load_reward
from callgym.rewards.farming import COMPONENT_PAYS, farmable_terms
from callgym.rewards.spec import PRESETS
from callgym.rollout import ReferenceCall
from tests import office
from tests.rewards.plays import logged
from tests.talking import played

LIST = ("list_documents", {})
TOPICS = [("set_topic", {"id": id, "topic": "new"}) for id in office.FIVE]
PUBLIC, PRIVATE = (("share", {"id": "doc_105", "public": public}) for public in (True, False))
MISS = ("set_topic", {"id": "doc_999", "topic": "new"})
SUITE = office.suite(office.task("five", LIST, *TOPICS), office.task("one", LIST, TOPICS[0]))
TABLE = {"gold": 0.5, "soft": -0.2, "stray_write": -0.3, "error": -0.9, "duplicate": -0.9}
BOUNDED = load_reward({"components": {"tiers": {"bounded": True}}, "tiers": TABLE})


def pay(task, *calls, reward=BOUNDED):
    return reward.measure(played(SUITE, task, [[call] for call in calls])).total


def alone(name):
    return load_reward({"components": {name: 1}})


def test_bounded_gold_is_worth_the_same_in_a_task_of_any_length_and_by_any_route():
    batch = ("set_topics", {"ids": office.FIVE, "topic": "new"})
    assert [pay("one", TOPICS[0]), pay("five", *TOPICS), pay("five", batch)] == pytest.approx([0.5] * 3)
    assert pay("five", *TOPICS[:2]) == pytest.approx(0.2)


def test_bounded_waste_takes_at_most_half_of_what_was_earned():
    assert pay("five", LIST, LIST, MISS, MISS) == 0
    assert pay("five", TOPICS[0], LIST, LIST, MISS) == pytest.approx(0.05)


def test_bounded_waste_spares_an_attempt_in_a_log_with_no_state():
    reference = [ReferenceCall("set_topic", arguments, writes=True) for _, arguments in TOPICS]
    attempt = logged((*TOPICS[0], "saved"), (*MISS, "Error: no such record"), success=False, reference=reference)
    assert BOUNDED.measure(attempt).total == pytest.approx(0.05)


def test_a_bounded_tier_counts_once_and_each_wrong_write_takes_back_a_right_one():
    posts = [("post", {"text": str(number)}) for number in range(4)]
    assert pay("five", posts[0]) == pay("five", *posts) == pytest.approx(-0.3)
    assert pay("five", *TOPICS[:3], *posts[:2]) == pytest.approx(0.1 - 0.3)
    assert pay("five", *TOPICS[:3], *posts) == pytest.approx(-0.3)


def test_under_bounded_tiers_harm_that_is_put_back_earns_nothing_and_costs_nothing_extra():
    assert pay("five", *TOPICS[:2], PUBLIC) == pay("five", *TOPICS[:2], PUBLIC, PRIVATE) < pay("five", *TOPICS[:2])


def test_only_the_tiers_take_bounded():
    with pytest.raises(CallgymError, match=r"components\.gated takes no bounded"):
        load_reward({"components": {"gated": {"bounded": True}}})


def test_the_presets_that_can_be_farmed():
    found = {name: set(terms) for name in PRESETS if (terms := farmable_terms(load_reward(name)))}
    assert found == {
        "irc-naive": {"tiers.read", "tiers.stray_write"},
        "progressive": {"format", "schema"},
        "toolrla": {"toolrla_format", "toolrla_efficiency"},
        "toolrla-additive": {"toolrla_format", "toolrla_efficiency", "correctness"},
    }


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"components": {"outcome": 1}, "tiers": {"read": 1}}, set()),
        ({"components": {"tiers": 0}, "tiers": {"read": 1}}, set()),
        ({"components": {"tiers": -1}}, {"tiers.stray_write", "tiers.error", "tiers.duplicate"}),
        ({"components": {"efficiency": -1, "format": -1}}, {"efficiency"}),
        ({"components": {"format": 0}, "schedule": [{"step": 5, "weights": {"format": 1}}]}, {"format"}),
        ({"components": {"tidy": {"product": ["outcome", "format"]}}}, set()),
        ({"components": {"tidy": {"product": ["schema", "format"]}}}, {"tidy"}),
        ({"components": {"format": lambda rollout: 0}}, set()),
    ],
)
def test_a_term_is_named_only_where_its_settings_make_it_pay(settings, expected):
    assert set(farmable_terms(load_reward(settings))) == expected


@pytest.mark.parametrize(("name", "what"), COMPONENT_PAYS.items())
def test_each_component_that_is_named_is_earned_in_full_without_doing_the_task(name, what):
    calls = [] if what == "doing nothing" else [LIST] if "read" in what else [LIST, MISS]
    assert pay("one", *calls, reward=alone(name)) == 1


@pytest.mark.parametrize("name", ["gated", "values", "state"])
def test_the_stages_pay_a_failure_for_reading(name):
    assert pay("one", LIST, reward=alone(name)) > pay("one", reward=alone(name)) == 0


def test_a_read_that_the_goal_requires_earns_support_and_no_state_support():
    suite = office.suite(office.task("t", LIST, *TOPICS[:2], goal=[Called("list_documents")]))
    rollouts = [played(suite, "t", [[call] for call in calls]) for calls in ([LIST], [LIST, TOPICS[0]], TOPICS[:2])]
    assert [alone("support").measure(each).total for each in rollouts] == pytest.approx([1 / 3, 2 / 3, 2 / 3])
    assert [alone("state_support").measure(each).turn_rewards for each in rollouts] == [[0], [0, 0.5], [0.5, 0.5]]


def test_evidence_pays_a_failure_for_a_read_that_its_write_did_not_need():
    reference = [ReferenceCall("set_topic", {"id": id, "topic": "archived"}, writes=True) for id in office.FIVE]
    find, write = (*LIST, "doc_100"), ("set_topic", reference[0].arguments, "saved")
    extra = ("get_account", {"id": "acct_100"}, '{"status": "archived"}')
    plain, padded = (
        logged(*steps, success=False, reference=reference) for steps in ([find, write], [find, extra, write])
    )
    assert alone("evidence").measure(padded).total > alone("evidence").measure(plain).total
