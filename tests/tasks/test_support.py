"""What the built-in retail and airline suites have in common."""

import pytest

import callgym
from callgym.runner import Scripted, play

pytestmark = pytest.mark.parametrize("name", ["retail", "airline"])


def test_the_user_hands_over_no_id_that_must_be_looked_up(name):
    suite, keys = callgym.load(name, size=10), ("order_id", "reservation_id", "payment_id", "payment_method_id")
    for task in suite.tasks:
        ids = [call.arguments[key] for call in suite.solution(task).calls for key in keys if key in call.arguments]
        assert not [id for id in ids if id in task.instruction]


@pytest.mark.slow
def test_train_and_test_are_about_different_customers(name):
    train, test = (list(callgym.load(name, split=split).world["users"]) for split in ("train", "test"))
    assert len(train) >= 200 and not any(user in test for user in train)


@pytest.mark.parametrize("size", [10, pytest.param(500, marks=pytest.mark.slow)])
def test_the_reported_sums_are_those_that_the_api_moved(name, size):
    suite, compared = callgym.load(name, size=size), 0
    for task in suite.tasks:
        episode = suite.start(task)
        rollout = play(episode, Scripted(rate=0))
        # The shop pays for these only when the goods come back.
        if any(call.tool.endswith("_delivered_order_items") for call in rollout.calls):
            continue
        sums = []
        for change in episode.diff():
            before, after = ((each or {}).get("payment_history", []) for each in (change.before, change.after))
            sums += [
                each["amount"] * (-1 if each.get("transaction_type") == "refund" else 1)
                for each in after[len(before) :]
            ]
        answers = rollout.report.answers or {}
        assert answers.get("charge_usd", 0) == pytest.approx(sum(each for each in sums if each > 0)), task.id
        assert answers.get("refund_usd", 0) == pytest.approx(-sum(each for each in sums if each < 0)), task.id
        compared += bool(sums)
    assert compared
