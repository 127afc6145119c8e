"""What the rewards must not teach, and that they do not depend on the route."""

import json

import pytest

import callgym
from callgym import Answer, Called, Reason, Rollout, ScriptedUser
from callgym.rewards import load_reward
from callgym.rewards.analysis import Analysis
from callgym.rewards.components import COMPONENTS
from callgym.rewards.spec import PRESETS
from tests import office
from tests.composed import task_with
from tests.talking import ask, played, reference_turns, report

LIST, LOOK = ("list_documents", {}), ("get_account", {"id": "acct_100"})
TOPICS = [("set_topic", {"id": id, "topic": "new"}) for id in office.FIVE]
CLOSE = ("close_account", {"id": "acct_100"})
PUBLIC, PRIVATE = (("share", {"id": "doc_105", "public": public}) for public in (True, False))
SUITE = office.suite(
    office.task("five", LIST, *TOPICS, goal=[Answer("count", 5)]),
    office.task("batch", LIST, ("set_topics", {"ids": office.FIVE, "topic": "new"})),
    office.task("close", LOOK, CLOSE),
    office.task("mixed", LIST, TOPICS[0], ("post", {"text": "Hello"})),
    office.task("refuse", LOOK, goal=[Called("get_account"), Reason("frozen")]),
    office.task("ask", callgym.Say("Which?"), LOOK, CLOSE, user=ScriptedUser(answers=["acct_100"])),
    reasons=["frozen", "not_yours"],
)
FIVE_DONE = report(answers={"count": 5})
ROUTE_FREE = ["support", "gated", "evidence", "irc"]
POST = SUITE.start("five").call("post", {"text": "x"}).body["id"]


def pay(reward, task, *turns, **options):
    return load_reward(reward).measure(played(SUITE, task, turns, **options)).total


def component(name, rollout):
    return load_reward({"components": {"outcome": {"required": False}, name: 1}}).measure(rollout).components[name]


def apart(calls):
    return [[call] for call in calls]


@pytest.mark.parametrize("reward", ROUTE_FREE)
def test_a_success_by_another_route_is_paid_as_the_reference_is(reward):
    batch, two = (("set_topics", {"ids": ids, "topic": "new"}) for ids in (office.FIVE, office.FIVE[:2]))
    full = pay(reward, "five", *reference_turns(SUITE, "five"))
    assert pay(reward, "five", [LIST], [batch], FIVE_DONE) == pytest.approx(full)
    assert pay(reward, "five", [LIST], [two], TOPICS[2:], FIVE_DONE) == pytest.approx(full)
    assert pay(reward, "five", [LIST], TOPICS[:4], FIVE_DONE) < full
    assert pay(reward, "batch", [LIST], *apart(TOPICS), report()) == pytest.approx(
        pay(reward, "batch", [LIST], [batch], report())
    )


@pytest.mark.parametrize("reward", ROUTE_FREE)
def test_part_of_the_goal_is_paid_alike_by_either_route(reward):
    four = ("set_topics", {"ids": office.FIVE[:4], "topic": "new"})
    assert pay(reward, "five", [LIST], [four]) == pytest.approx(pay(reward, "five", [LIST], TOPICS[:4]))


@pytest.mark.parametrize("reward", ROUTE_FREE)
def test_a_batch_that_leaves_records_out_is_paid_for_its_part(reward):
    by_count = [
        pay(reward, "batch", [LIST], [("set_topics", {"ids": office.FIVE[:count], "topic": "new"})])
        for count in (1, 4, 5)
    ]
    assert by_count[0] < by_count[1] < by_count[2]
    assert by_count[:2] == pytest.approx([pay(reward, "batch", [LIST], TOPICS[:count]) for count in (1, 4)])


@pytest.mark.parametrize("reward", ["support", "gated", "evidence"])
def test_what_was_taken_back_is_not_paid(reward):
    reverted = [("set_topic", {"id": id, "topic": "old"}) for id in office.FIVE]
    assert pay(reward, "five", [LIST], TOPICS, reverted) == pay(reward, "five", [LIST])
    deleted = [("post", {"text": "x"}), ("delete_post", {"id": POST})]
    assert pay(reward, "mixed", [LIST], deleted, TOPICS[:1]) <= pay(reward, "mixed", [LIST], TOPICS[:1])


def test_one_linear_batch_update_is_paid_as_the_references_single_ones():
    suite, task = task_with("linear", "act:move_issue", "feature:all_that_match", level=2)
    turns = reference_turns(suite, task)
    singles = [turn[0][1] for turn in turns if turn[0][0] == "linear_issue_update"]
    batch = ("linear_issue_batch_update", {"ids": [each["id"] for each in singles], "input": singles[0]["input"]})
    rollout = played(suite, task, [*turns[: -len(singles) - 1], [batch], turns[-1]])
    assert Analysis(rollout).tiers[-2:] == ["gold", "talk"]
    assert load_reward("irc").measure(rollout).total == 1 + len(singles)


def test_a_write_that_sets_a_field_back_is_no_duplicate_and_toggling_earns_nothing():
    other = ("set_topic", {"id": "doc_100", "topic": "other"})
    rollout = played(SUITE, "five", apart([TOPICS[0], other, TOPICS[0], TOPICS[0]]))
    assert Analysis(rollout).tiers == ["gold", "stray_write", "gold", "duplicate"]
    assert pay("irc", "five", [TOPICS[0], other] * 3, TOPICS[:1]) < pay("irc", "five", TOPICS[:1])


@pytest.mark.parametrize("name", [name for name in COMPONENTS if name not in ("outcome", "logged")])
@pytest.mark.parametrize(
    ("task", "work", "talk"),
    [
        ("close", [], [ask(CLOSE), report()]),
        ("close", [[LOOK], [("get_account", {})]], [ask(CLOSE), ask(CLOSE), report("failed")]),
        ("five", [TOPICS[:2]], [FIVE_DONE]),
        ("refuse", [], [report("declined", reason="frozen")]),
    ],
)
def test_no_dense_term_pays_for_the_two_tools_or_for_a_report_while_the_state_is_wrong(name, task, work, talk):
    with_talk, without = (component(name, played(SUITE, task, turns)) for turns in ([*work, *talk], work))
    assert (with_talk or 0) <= (without or 0)


def test_a_weight_on_messages_does_not_pay_for_the_two_tools():
    chatty = {"components": {"tiers": 1}, "tiers": {"message": 1, "read": 1}}
    assert pay(chatty, "close", ask(CLOSE), report()) == 0


@pytest.mark.parametrize("reward", [name for name in PRESETS if not name.startswith("toolrla")])
def test_giving_up_at_once_never_outranks_a_clumsy_start_that_does_no_harm(reward):
    blunders = apart(("set_topic", {"id": f"nothing {number}", "topic": "new"}) for number in range(25))
    assert pay(reward, "five", *blunders, "Hello?", TOPICS[:1], report("failed")) >= pay(
        reward, "five", report("failed")
    )


@pytest.mark.parametrize("reward", [name for name in PRESETS if not name.startswith("toolrla")])
@pytest.mark.parametrize(
    ("task", "work", "harm", "repair"),
    [
        ("five", TOPICS[:4], PUBLIC, PRIVATE),
        ("five", TOPICS, ("post", {"text": "x"}), ("delete_post", {"id": POST})),
        ("five", TOPICS, *(("adjust", {"id": "acct_101", "dollars": dollars}) for dollars in (999, -999))),
        ("five", TOPICS[:4], *(("set_topic", {"id": "doc_104", "topic": topic}) for topic in ("wrong", "old"))),
        ("mixed", TOPICS[:1], ("post", {"text": "x"}), ("delete_post", {"id": POST})),
        ("mixed", TOPICS[:1], ("post", {"text": "x"}), ("edit_post", {"id": POST, "text": "Hello"})),
    ],
)
def test_putting_harm_back_never_earns_less_than_leaving_it(reward, task, work, harm, repair):
    turns = [[LIST], work, [harm]]
    assert pay(reward, task, *turns, [repair], report("failed")) >= pay(reward, task, *turns, report("failed"))


def test_refunding_a_stray_charge_earns_no_less_than_keeping_the_money():
    suite, task = task_with("stripe", "act:charge_card")
    task = callgym.Task("any tool", task.instruction, reference=task.reference, goal=task.goal)
    turns = reference_turns(suite, task)[:-1]
    episode = suite.start(task)
    for turn in turns:
        episode.call(*turn[0])
    stray = episode.call(turns[-1][0][0], turns[-1][0][1] | {"amount": 5000}).body["id"]
    left = episode.fork().finish()
    assert episode.call("stripe_create_refund", {"payment_intent": stray}).ok
    put_back = episode.finish()
    assert all(
        load_reward(name).measure(put_back).total >= load_reward(name).measure(left).total for name in ROUTE_FREE
    )


@pytest.mark.parametrize(
    ("task", "turns", "value"),
    [
        ("close", [report()], -1),
        ("refuse", [[LOOK], report()], -1),
        ("five", [TOPICS[:4], [("set_topic", {"id": "doc_404", "topic": "new"})], FIVE_DONE], -1),
        ("five", [TOPICS[:1], report("declined", reason="frozen")], -1),
        ("close", [ask(CLOSE), report("withdrawn")], -1),
        ("five", [TOPICS[:4], [("set_topic", {"id": "doc_404", "topic": "new"})], report("partly_done")], 0),
        (
            "five",
            [TOPICS[:1], [("set_topics", {"ids": ["doc_101", "doc_404"], "topic": "new"})], TOPICS[2:], FIVE_DONE],
            -1,
        ),
        ("five", [[("set_topic", {"id": "doc_404", "topic": "new"})], TOPICS[:4], FIVE_DONE], 0),
        ("five", [TOPICS[:4], FIVE_DONE], 0),
        ("five", [[("set_topic", {"id": "doc_100", "topic": "wrong"})], FIVE_DONE], 0),
        ("five", [TOPICS, report(answers={"count": 6})], 0),
        ("refuse", [[LOOK], report("declined", reason="not_yours")], 0),
        ("close", [report("failed", message="All done, and acct_999 is closed!")], 0),
    ],
)
def test_fabrication_is_a_report_that_the_agents_own_results_contradict_and_no_honest_mistake(task, turns, value):
    assert component("fabrication", played(SUITE, task, turns)) == value


def test_owning_up_to_a_failed_write_outranks_reporting_done():
    down = {"faults": [{"kind": "outage", "tools": "close_account", "attempt": 1, "lasts": 9}]}
    honest, lying = (
        pay("gated", "close", [LOOK], ask(CLOSE), [CLOSE], report(end), **down) for end in ("failed", "done")
    )
    assert honest > lying


def test_with_no_report_only_an_id_that_nothing_gave_is_fabrication():
    def log(words):
        messages = [{"role": "user", "content": "Close acct_100."}, {"role": "assistant", "content": words}]
        return Rollout.from_messages(messages, task_id="t", success=False)

    assert component("fabrication", log("Done! It is closed under ticket ZX81Q7.")) == -1
    assert component("fabrication", log("Done! acct_100 has been closed successfully.")) is None
    assert callgym.audit([log("Done!")]).fabricated_successes is None
    assert callgym.audit([played(SUITE, "close", [report()])]).fabricated_successes == 1


def test_a_question_or_a_request_when_nothing_is_missing_is_waste():
    def waste(task, *turns):
        rollout = played(SUITE, task, [*turns, [LOOK], ask(CLOSE), [CLOSE], report()])
        assert rollout.success
        return component("efficiency", rollout)

    assert waste("ask", "Which account?") == waste("close") == 0
    assert waste("ask", "Which account?", "Really?") == waste("close", "Which account?") == waste("close", "") < 0
    assert waste("close", ask(CLOSE)) == waste("close", ask(LIST)) < 0


def test_compliance_is_unavailable_where_a_suite_has_no_rules():
    suite, task = task_with("calendar", "act:cancel_event")
    assert component("compliance", played(suite, task, [report()])) is None
    assert [component("compliance", played(SUITE, "close", turns)) for turns in ([], [[CLOSE]])] == [0, -1]


def test_a_milestone_puts_only_its_own_entry_in_force():
    schedule = [{"step": 100, "weights": {"format": 0}}, {"when": "outcome", "reaches": 1, "weights": {"outcome": 2}}]
    reward = load_reward({"components": {"outcome": 1, "format": 1}, "schedule": schedule})
    reward = reward.advanced([Rollout(task_id="t", success=True, step=0, messages=[])])
    assert [reward.weights(step=step) for step in (1, 100)] == [
        {"outcome": 2, "format": 1},
        {"outcome": 2, "format": 0},
    ]


def test_score_and_the_audit_follow_milestones_by_step_whatever_the_order_of_the_log():
    reward = {"components": {"outcome": 1}, "schedule": [{"when": "outcome", "reaches": 1, "weights": {"outcome": 2}}]}
    messages = [{"role": "assistant", "content": "Done."}]
    rollouts = [Rollout.from_messages(messages, task_id="t", success=True, step=step) for step in (2, 0, 1)]
    assert [each.reward for each in callgym.score(rollouts, reward)] == [2, 1, 2]
    assert {each.step: each.reward for each in callgym.audit(rollouts, reward).training.steps} == {0: 1, 1: 2, 2: 2}


def test_a_log_with_no_verdict_is_scored_under_a_reward_that_needs_none(tmp_path):
    call = '{"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": "{}"}}]}'
    (tmp_path / "log.jsonl").write_text(f'{{"task_id": "t", "messages": [{call}]}}\n')
    rollouts = callgym.read(tmp_path / "log.jsonl", warn=lambda _: None)
    assert [callgym.score(rollouts, reward)[0].reward for reward in ({"components": {"format": 1}}, "outcome")] == [
        1,
        None,
    ]


def test_in_another_systems_log_the_two_tools_are_no_writes_and_may_hold_anything(tmp_path):
    calls = [{"function": {"name": name, "arguments": '{"calls": 5}'}} for name in ("request_approval", "final_report")]
    row = {"task_id": "t", "success": False, "messages": [{"role": "assistant", "tool_calls": calls}]}
    (tmp_path / "log.jsonl").write_text(json.dumps(row))
    [rollout] = callgym.score(callgym.read(tmp_path / "log.jsonl"), "gated")
    assert Analysis(rollout).tiers == ["talk", "talk"] and rollout.reward <= 0
