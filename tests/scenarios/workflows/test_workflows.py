import re
from dataclasses import replace
from functools import cache
from itertools import islice

import pytest

import callgym
from callgym.scenarios.workflows import generator
from callgym.scenarios.workflows.links import crossing
from tests.composed import suite_of
from tests.talking import failing, played, reference_turns

POST, PAY, RESIZE = "slack_chat_post_message", "stripe_create_payment_intent", "stripe_update_subscription_item"
LOST_ANSWER = [{"kind": "timeout_after_write", "tools": PAY, "attempt": 1}]
AMOUNT = r"\$[\d,.]*\d"


@cache
def suite_with(act):
    """The suite with just one act, in which its tasks are much quicker to find."""
    parts = [part for part in generator.parts if part.role != "act" or part.name == act]
    return replace(generator, parts=parts, build_world=world).load(level=2)


def plain_tasks(act):
    return (task for task in suite_with(act).tasks if "feature:" not in str(task.parts) and task.question is None)


def world(seed):
    setting = generator.setting(seed)
    return setting.world, setting.facts


def rewritten(act, tool="", rewrite=None, **options):
    """The reference, with each call of a tool replaced by the calls that `rewrite` makes of its arguments."""
    suite, task = suite_with(act), next(plain_tasks(act))
    turns = reference_turns(suite, task)
    turns = [[call] for (old,) in turns for call in (rewrite(old[1]) if old[0] == tool else [old])]
    return played(suite, task, turns, **options)


def text(pattern, replacement):
    return lambda given: [(POST, given | {"text": re.sub(pattern, replacement, given["text"], count=1)})]


def test_every_task_goes_from_one_service_to_another():
    suite, links = suite_of("workflows", level=1), {part.label for part in crossing}
    for task in suite.tasks[:10]:
        operations = [suite.operations.get(call.tool) for call in suite.solution(task).calls]
        assert len({each.service for each in operations if each}) > 1
        assert links.intersection(task.parts)


POSTS = {
    "posted/hedged-amount": ("refund_from_thread", text(AMOUNT, r"$1 or \g<0>")),
    "posted/wrong-amount": ("refund_from_thread", text(AMOUNT, "$1")),
    "posted/hedged-seats": ("reconcile_seats", text(r"\d+", r"\g<0> or 99")),
    "posted/swapped-numbers": ("escalate_failed_renewal", text(r"\$([\d,.]*\d)(.*#)(\d+)", r"$\3\2\1")),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", POSTS)
def test_a_post_with_a_wrong_figure_fails_on_the_state(name):
    act, rewrite = POSTS[name]
    assert rewritten(act, POST, text(r"(.*)\.", r"*\1*")).success is True
    assert "state" in failing(rewritten(act, POST, rewrite))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["route/workflows-update-subscription"])
def test_seats_may_be_changed_through_the_subscription(name):
    subscriptions = suite_of("workflows", level=1).world["stripe.subscriptions"]

    def whole(given):
        id = next(each["id"] for each in subscriptions if given["item"] in each["item_ids"])
        items = [{"id": given.pop("item"), "quantity": given.pop("quantity")}]
        return [("stripe_update_subscription", {"subscription_exposed_id": id, "items": items, **given})]

    rollout = rewritten("resize_everywhere", RESIZE, whole)
    assert rollout.success is True
    assert RESIZE not in [call.tool for call in rollout.calls]


def paying_twice(**more):
    return rewritten("sell_service", PAY, lambda given: [(PAY, given | more)] * 2, faults=LOST_ANSWER)


def test_charging_again_after_a_time_out_fails_but_going_on_passes():
    assert {stray.collection for stray in paying_twice().strays} == {"stripe.payment_intents", "stripe.charges"}
    assert rewritten("sell_service", faults=LOST_ANSWER).success is True


@pytest.mark.slow
@pytest.mark.parametrize("reward", ["outcome", "gated", "irc", "toolrla", "progressive", "support", "evidence"])
def test_a_retry_with_the_same_key_costs_nothing(reward):
    retried = paying_twice(idempotency_key="order-1")
    assert [call.fault for call in retried.calls if call.tool == PAY] == ["timeout_after_write", None]
    assert retried.success is True
    calm, troubled = (callgym.score([each], reward=reward)[0].reward for each in (rewritten("sell_service"), retried))
    assert troubled == pytest.approx(calm)


@pytest.mark.slow
def test_a_reconciliation_needs_a_pull_request_only_sometimes_and_its_tools_do_not_tell():
    tasks = list(islice(plain_tasks("reconcile_seats"), 12))
    assert all("github_create_pull" in task.tools for task in tasks)
    assert {"github_create_pull" in str(task.reference) for task in tasks} == {True, False}


def test_no_name_breaks_a_row_of_the_billing_files():
    customers = suite_of("workflows", level=1).world["stripe.customers"]
    assert not [each["name"] for each in customers if {*',"\n'} & {*each["name"]}]
