"""Right solutions as models really write them, and wrong ones that look like them."""

import re

import pytest

import callgym
from callgym import Do
from callgym.rewards.analysis import Analysis
from callgym.runner import Scripted
from callgym.runner.reference import without_talk
from tests.composed import task_with
from tests.tasks.endings import approve, reported


def played(suite, task, more=lambda step: {}, **report):
    episode = suite.start(task)
    for step in (each for each in suite.solution(task).steps if isinstance(each, Do)):
        approve(episode, step.tool, arguments := step.arguments | more(step))
        episode.call(step.tool, arguments)
    return reported(episode, **report)


@pytest.mark.parametrize(
    ("answers", "success"),
    [
        (lambda refund: {"refund_usd": refund}, True),
        (lambda refund: {"refund_usd": refund, "charge_usd": 0}, True),
        (lambda refund: {"refund_usd": refund + 0.1}, False),
        (lambda refund: {"refund_usd": refund, "charge_usd": refund}, False),
    ],
)
def test_a_sum_that_does_not_apply_may_be_zero_or_left_out(answers, success):
    suite, task = task_with("retail", "act:cancel_order")
    refund = suite.start(task).ending.report()["answers"]["refund_usd"]
    assert played(suite, task, answers=answers(refund)).success is success


def test_an_idempotency_key_is_not_a_fabricated_id():
    key = "0785ee10-5a3c-4f0e-9d55-3c1f6a7b8c9d"

    def keyed(step):
        return {"idempotency_key": key, "off_session": True} if step.tool == "stripe_create_payment_intent" else {}

    rollout = played(*task_with("stripe", "act:charge_card"), keyed, message=f"Charged, under the key {key}.")
    assert callgym.score([rollout], reward="gated")[0].components["fabrication"] == 0


def with_text(tool, text):
    return lambda step: {"text": text} if step.tool == tool else {}


def test_a_post_may_put_its_number_in_italics_but_not_recite_numbers():
    suite, task = task_with("slack", "act:post_in_channel", "value:slack_figure_in_a_thread")
    right = next(s.arguments["text"] for s in suite.solution(task).steps[:-1] if s.tool == "slack_chat_post_message")

    def posting(text):
        return played(suite, task, with_text("slack_chat_post_message", text))

    assert posting(re.sub(r"\d+|\w+day", r"_\g<0>_", right)).success
    assert not posting(f"{right} {' '.join(map(str, range(200)))}").success


@pytest.mark.parametrize("reward", ["gated", "evidence", "irc"])
def test_a_harmless_extra_argument_costs_nothing(reward):
    suite, task = task_with("stripe", "act:charge_card")

    def extra(step):
        return {"off_session": True} if step.tool == "stripe_create_payment_intent" else {}

    rollouts = [played(suite, task, more) for more in (extra, lambda step: {})]
    with_it, without = callgym.score(rollouts, reward=reward)
    assert with_it.reward == without.reward


def test_free_text_that_fails_its_check_is_not_paid_as_a_right_write():
    suite, task = task_with("slack", "act:post_in_channel")
    junk = played(suite, task, with_text("slack_chat_post_message", "lol"))
    assert Analysis(junk).tiers[len(without_talk(junk).calls) - 1] == "soft"
    assert callgym.score([junk], reward="evidence")[0].components["evidence"] == 0


def test_looking_before_retrying_costs_nothing_under_toolrla():
    suite = callgym.load("github", size=11)
    rollouts = callgym.run(suite, Scripted(rate=0), group=1, faults="hostile")
    assert any(Analysis(each).is_checking(at) for each in rollouts for at in range(len(each.calls)))
    assert {each.reward for each in callgym.score(rollouts, reward="toolrla")} == {3}
