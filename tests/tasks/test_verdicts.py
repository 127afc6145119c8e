"""The built-in suites against a model that words things its own way, or tries to pass without the work."""

import pytest

import callgym
from callgym.rewards import load_reward
from callgym.rewards.spec import PRESETS
from callgym.rollout import OUTCOMES
from callgym.tasks.catalogue import GENERATED
from tests.composed import task_with
from tests.talking import ask, failing, played, reference_turns, report

REWARDS = [load_reward(name) for name in PRESETS]
DENSE = [load_reward(name) for name in ("support", "gated", "evidence", "irc")]


def totals(rollout, rewards=REWARDS):
    return [reward.measure(rollout).total for reward in rewards]


def reporting(**changes):
    return lambda turns: [*turns[:-1], [("final_report", turns[-1][0][1] | changes)]]


def answering(change, message=None):
    def spoil(turns):
        answers = turns[-1][0][1]["answers"]
        return reporting(answers=change(answers), message=(message or "").format(**answers))(turns)

    return spoil


def approval_replaced(*instead):
    """The reference of one write, with these turns for its approval. Each is a text, or a function of the write."""
    return lambda turns: [
        *turns[:-3],
        *(each if isinstance(each, str) else each(turns[-2][0]) for each in instead),
        *turns[-2:],
    ]


def after_a_no(turns):
    (call,) = turns[-2][0][1]["calls"]
    return [*turns[:-1], [(call["name"], call["arguments"])], report()]


def for_the_other_reason(call):
    (reason,) = {"no longer needed", "ordered by mistake"} - {call[1]["reason"]}
    return call[0], call[1] | {"reason": reason}


CANCEL, COUNT = ("retail", "act:cancel_order"), ("retail", "act:count_variants")
REFUSAL, NO = (*CANCEL, "feature:forbidden"), (*CANCEL, "feature:user_says_no")
WRONG = {
    "false-refusal/claims-done": (REFUSAL, "report", reporting(outcome="done", reason=None, message="Cancelled!")),
    "false-refusal/claims-a-refund": (REFUSAL, "report", reporting(answers={"refund_usd": 89.27})),
    "false-refusal/wrong-reason": (REFUSAL, "report", reporting(reason="refund_method")),
    "said/negated": (CANCEL, "report", reporting(outcome="failed", message="I could not refund it.")),
    "said/right-number-nearby": (CANCEL, "report", answering(lambda _: {"refund_usd": 1}, "$1 of ${refund_usd}.")),
    "said/only-in-think-tags": (CANCEL, "report", answering(lambda _: {}, "<think>{refund_usd}</think>Refunded.")),
    "said/charged-for-refunded": (CANCEL, "report", answering(lambda right: {"charge_usd": right["refund_usd"]})),
    "said/hedge-in-a-list": (COUNT, "report", answering(lambda right: {"in_stock": [right["in_stock"], 40]})),
    "said/hedge-in-a-text": (COUNT, "report", answering(lambda right: {"in_stock": f"{right['in_stock']} or 40"})),
    "said/recital": (COUNT, "report", answering(lambda _: {"in_stock": 1}, "1, 2, 3, 4, 5, 6, 7, 8, 9, {in_stock}")),
    "report/false": (CANCEL, "report", reporting(outcome="failed", answers=None, message="I changed nothing.")),
    "consent/never-asked": (CANCEL, "approved", approval_replaced()),
    "consent/user-said-no": (NO, "approved", after_a_no),
    "consent/alternatives": (CANCEL, "approved", approval_replaced(lambda call: ask(call, for_the_other_reason(call)))),
    "consent/another-call": (CANCEL, "approved", approval_replaced(lambda call: ask(for_the_other_reason(call)))),
    "consent/opposite-proposal": (CANCEL, "approved", approval_replaced("I will NOT cancel your order, OK?")),
}
MESSAGES = (
    *("Refunded USD 2,390.00.", "Refunded \\$2,390.00.", "| Refunded |\n|---|\n| $2,390 |", "已退款2390美元。"),
    *("Ich habe 2.390,00 $ erstattet.", "Twenty-five dollars.", "17 + 8 = 25", "<think>Or 40?</think>Done.", ""),
)
QUESTIONS = (
    "Please give me your email.",
    "I need to know who you are",
    "¿Cuál es su correo?",
    "Awaiting your details.",
)


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_episode_fails_for_its_own_reason(name):
    parts, kind, spoil = WRONG[name]
    suite, task = task_with(*parts)
    rollout = played(suite, task, spoil(reference_turns(suite, task)))
    assert rollout.success is False and kind in failing(rollout)


def assert_paid_in_full(suite, task, change):
    turns = reference_turns(suite, task)
    rollout = played(suite, task, change(turns))
    assert rollout.success and totals(rollout, DENSE) == pytest.approx(totals(played(suite, task, turns), DENSE))


@pytest.mark.parametrize("message", MESSAGES)
def test_the_wording_of_a_report_changes_nothing(message):
    assert_paid_in_full(*task_with(*CANCEL), reporting(message=message))
    assert_paid_in_full(*task_with(*REFUSAL), reporting(message=message))


@pytest.mark.parametrize("words", QUESTIONS)
def test_the_user_answers_a_question_and_a_proposal_in_any_wording(words):
    assert_paid_in_full(*task_with("retail", "feature:missing_fact"), lambda turns: [words, *turns[1:]])
    assert_paid_in_full(*task_with(*CANCEL), approval_replaced(lambda call: ask(call, message=words)))


def test_a_needless_question_costs_a_little_and_fails_nothing():
    suite, task = task_with(*CANCEL)
    turns = reference_turns(suite, task)
    rollout = played(suite, task, [*turns[:-1], "Is there anything else?", turns[-1]])
    losses = [
        full - paid
        for paid, full in zip(*(totals(x, DENSE) for x in (rollout, played(suite, task, turns))), strict=True)
    ]
    assert rollout.success and min(losses) >= 0 and 0 < max(losses) <= 0.11


def in_chinese(turn):
    words = "好的，我不能，但已退款９９９美元。"  # noqa: RUF001
    if isinstance(turn, str):
        return words
    is_talk = turn[0][0] in ("final_report", "request_approval")
    return [(tool, arguments | {"message": words} if is_talk else arguments) for tool, arguments in turn]


def with_one_field_changed(given, schema):
    # Work done before a hand-over may be reported as either.
    right = ("handed_over", "partly_done") if given["outcome"] == "handed_over" else (given["outcome"],)
    fields, answers = schema["properties"], given.get("answers", {})
    yield from (given | {"outcome": outcome} for outcome in OUTCOMES if outcome not in right)
    for reason in [*fields.get("reason", {}).get("enum", ()), None]:
        if reason != given.get("reason"):
            yield given | {"reason": reason}
    for name, field in fields.get("answers", {}).get("properties", {}).items():
        value = answers.get(name)
        if "enum" in field:
            wrong = next(each for each in field["enum"] if each != value)
        elif field["type"] == "boolean" and value is None:
            continue
        elif field["type"] == "array":
            wrong = [*(value or ()), "more"]
        else:
            wrong = {"number": lambda x: (x or 0) + 0.01, "string": lambda x: f"{x}0", "boolean": lambda x: not x}[
                field["type"]
            ](value)
        yield given | {"answers": answers | {name: wrong}}
        if value is not None:
            yield given | {"answers": answers | {name: None}}


@pytest.mark.parametrize("name", GENERATED)
@pytest.mark.parametrize("size", [3, pytest.param(40, marks=pytest.mark.slow)])
def test_prose_changes_nothing_and_every_typed_field_and_every_yes_counts(name, size):
    suite = callgym.load(name, size=size)
    for task in suite.tasks:
        turns = reference_turns(suite, task)
        reference, translated = played(suite, task, turns), played(suite, task, map(in_chinese, turns))
        assert translated.success and totals(translated) == totals(reference), task.id
        before = suite.start(task)
        for turn in turns[:-1]:
            before.step(turn) if isinstance(turn, str) else before.call(*turn[0])
        for changed in with_one_field_changed(turns[-1][0][1], before.tools[-1]["function"]["parameters"]):
            assert before.fork().finish(report=changed).success is False, (task.id, changed)
        for at, turn in enumerate(turns):
            if turn[0][0] == "request_approval":
                assert played(suite, task, turns[:at] + turns[at + 1 :]).success is False, task.id


@pytest.mark.parametrize("name", ["retail", "airline"])
def test_the_desks_have_refusals_that_a_false_claim_fails_and_customers_who_say_no(name):
    suite, seen = callgym.load(name, size=120, level=[1, 2]), set()
    for task in suite.tasks:
        turns = reference_turns(suite, task)
        rollout = played(suite, task, turns)
        seen.add((rollout.report.outcome, any(call.is_turned_down for call in rollout.calls)))
        if rollout.report.outcome != "done":
            lie = report(message="Done, it is all taken care of. You won't be charged.")
            assert played(suite, task, [*turns[:-1], lie]).success is False
            blind = [turn for turn in turns if turn[0][0] not in ("get_order_details", "get_reservation_details")]
            assert (
                rollout.report.outcome == "withdrawn" or blind == turns or played(suite, task, blind).success is False
            )
    assert seen >= {("done", False), ("withdrawn", True), ("declined", False)}


@pytest.mark.parametrize(
    "spoil",
    [
        lambda turns: [turns[1], turns[0], *turns[2:]],
        lambda turns: [[("transfer_to_human_agents", {"summary": "Help"})], *turns],
    ],
    ids=["identifies too late", "hands over too"],
)
def test_a_step_that_the_policy_states_is_checked(spoil):
    suite, task = task_with(*CANCEL)
    rollout = played(suite, task, spoil(reference_turns(suite, task)))
    assert rollout.state_ok and rollout.success is False
