import json
from dataclasses import replace

import pytest

import callgym
from callgym import Answer, CallgymError, Do, Judged, LikeReference, Propose, Task
from callgym.runner import Scripted, play
from callgym.trainers.export import demonstrations, export, pairs
from tests.shop import CANCEL, ONBOARD, shop_suite
from tests.trainers.returns import TEST, returns
from tests.trainers.turns import ENDINGS, played

REFUND = replace(CANCEL, goal=[LikeReference(), Answer("refund_usd", 1250)])
KEEP = Task("keep", "Cancel ord_101.", reference=[Propose("cancel_order", {"order_id": "ord_101"}, "No, keep it.")])


def rows(suite, folder, **options):
    count = export(suite, folder / "rows.jsonl", **options)
    written = [json.loads(line) for line in (folder / "rows.jsonl").read_text().splitlines()]
    assert len(written) == count
    return written


def acted(suite, task, *calls):
    episode = suite.start(task)
    for call in calls:
        episode.call(*call)
    return episode.finish("Done.")


def tools_of(message):
    return [call["function"]["name"] for call in message["tool_calls"]]


def after(suite, pair, message):
    """From a fresh start, not a fork: the pair's prompt, then the message, then the reference."""
    episode = suite.start(pair.task_id)
    for turn in pair.prompt:
        if turn["role"] == "assistant":
            episode.step(turn)
    assert episode.messages == pair.prompt
    results = episode.step(message).results
    return results, play(episode, Scripted(rate=0))


def test_a_reference_that_does_not_reach_its_goal_is_not_shown():
    broken = Task(
        "broken", "Cancel it.", reference=[Do("find_customer", {"email": "ada@example.com"})], goal=CANCEL.goal[1:]
    )
    assert [each.task_id for each in demonstrations(shop_suite(broken, ONBOARD))] == ["onboard"]


def test_a_demonstration_recovers_from_a_fault():
    faults = [{"kind": "rate_limit", "attempt": 1, "tools": "find_customer"}]
    [shown] = demonstrations(shop_suite(CANCEL), faults=faults)
    assert [(call.tool, call.failure) for call in shown.calls[:2]] == [
        ("find_customer", "fault"),
        ("find_customer", None),
    ]


def test_given_rollouts_are_run_again_and_not_taken_at_their_word():
    suite = returns()
    right = acted(suite, "train-0", ("cancel", {"id": "E48"}))
    boastful = acted(suite, "train-0", ("refund", {"id": "E48"}))
    boastful.success = True
    forged = acted(suite, "train-0", ("find", {"customer": "Mia"}), ("cancel", {"id": "E48"}))
    forged.calls[0].result = "Something else"
    held_out = next(demonstrations(callgym.load(TEST, size=1)))
    kept = demonstrations(suite, rollouts=[boastful, forged, held_out, right])
    assert [each.messages for each in kept] == [right.messages]
    with pytest.raises(CallgymError, match="is from returns, not from shop"):
        list(demonstrations(shop_suite(), rollouts=[right]))


def test_a_rollout_is_shown_only_with_its_approval_and_the_right_report():
    given = [played(script) for script, _ in ENDINGS]
    right = [each.messages for each in given if each.success]
    for each in given:
        each.success = True
    assert [each.messages for each in demonstrations(shop_suite(), rollouts=given)] == right and len(right) == 2


def test_a_success_with_an_empty_turn_is_not_shown():
    given = played(["", *ENDINGS[0][0]])
    assert given.success and not list(demonstrations(shop_suite(), rollouts=[given]))


def test_a_task_that_needs_a_judge_is_left_out_with_a_warning():
    judged = Task("kind", "Be kind.", goal=Judged("The agent is kind."))
    with pytest.warns(UserWarning, match="Left out 1 of the tasks"):
        assert len(list(demonstrations(shop_suite(CANCEL, judged)))) == 1


def test_a_pair_differs_at_one_decision_and_its_label_holds_from_a_fresh_start():
    suite = shop_suite(CANCEL)
    found = list(pairs(suite, per_task=30))
    assert len({(pair.turn, repr(pair.rejected)) for pair in found}) == len(found) == 30
    assert {pair.harm for pair in found} == {"refused", "fails"} and len({pair.turn for pair in found}) == 5
    for pair in found:
        results, rollout = after(suite, pair, pair.chosen)
        assert rollout.success and all(result.ok for result in results)
        results, rollout = after(suite, pair, pair.rejected)
        assert rollout.success == (pair.harm == "refused")
        assert pair.harm == "fails" or not all(result.ok for result in results)


def test_a_request_that_is_left_out_is_the_write_unasked_and_a_wrong_report_fails():
    found = list(pairs(shop_suite(REFUND), per_task=60, kinds=["wrong_count", "wrong_value"]))
    [unasked] = [each for each in found if tools_of(each.chosen) == ["request_approval"] and each.harm == "fails"]
    assert tools_of(unasked.rejected) == ["cancel_order"] and "needs the user's yes" in unasked.reason
    reports = [each for each in found if tools_of(each.chosen) == tools_of(each.rejected) == ["final_report"]]
    assert {each.reason.partition(" is ")[0] for each in reports} == {
        "failed: expected that the report's outcome",
        "failed: expected that the report's refund_usd",
    }
    assert all(each.chosen["tool_calls"][0]["id"] == each.rejected["tool_calls"][0]["id"] for each in found)


def test_a_spoiled_request_that_is_said_to_fail_is_not_put_right_by_asking_again():
    instead = replace(KEEP, reference=[*KEEP.reference, Do("create_customer", {"email": "cy@example.com"})])
    suite = shop_suite(instead)
    found = [each for each in pairs(suite, per_task=120) if tools_of(each.chosen) == ["request_approval"]]
    assert {tools_of(each.rejected)[0] for each in found if each.harm == "fails"} == {
        "cancel_order",
        "request_approval",
    }
    assert any(each.kind == "wrong_name" for each in found)
    for pair in found:
        episode = suite.start("keep")
        episode.step(pair.rejected), episode.step(pair.chosen)
        assert play(episode, Scripted(rate=0)).success == (pair.harm == "refused")


def test_a_spoiled_call_that_does_no_harm_makes_no_pair():
    reference = [Do("list_orders", {"customer_id": "cus_ada", "limit": 5}), Do("cancel_order", {"order_id": "ord_101"})]
    suite = shop_suite(Task("cancel", "Cancel ord_101.", reference=reference))
    assert list(pairs(suite, kinds=["missing_optional"])) == []
    assert [pair.kind for pair in pairs(suite, kinds=["missing_required"])] == ["missing_required"]


def test_the_seed_fixes_the_pairs():
    first, again, other = (list(pairs(returns(5), seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("name", ["airline", "stripe", "workflows"])
def test_each_generated_task_gives_a_demonstration_and_a_pair_under_faults(name):
    suite = callgym.load(name, size=4)
    tasks = [task.id for task in suite.tasks]
    assert [each.task_id for each in demonstrations(suite, faults="flaky")] == tasks
    assert [pair.task_id for pair in pairs(suite, faults="flaky")] == tasks


@pytest.mark.parametrize(("layout", "arguments"), [("trl", {"customer": "Mia"}), ("openai", '{"customer":"Mia"}')])
def test_arguments_are_objects_for_trl_and_text_for_openai(tmp_path, layout, arguments):
    [row] = rows(returns(), tmp_path, layout=layout)
    assert row["messages"][2]["tool_calls"][0]["function"] == {"name": "find", "arguments": arguments}
    assert (json.loads(row["tools"]) if layout == "trl" else row["tools"]) == returns().start("train-0").tools


@pytest.mark.parametrize("layout", ["trl", "openai"])
def test_an_sft_row_ends_with_the_report_and_succeeds_when_it_is_played(tmp_path, layout):
    suite = shop_suite(REFUND)
    [row] = rows(suite, tmp_path, layout=layout)
    turns = [message for message in row["messages"] if message["role"] == "assistant"]
    assert row["messages"][-1] is turns[-1]
    assert list(map(tools_of, turns[-3:])) == [["request_approval"], ["cancel_order"], ["final_report"]]
    episode = suite.start("cancel")
    for turn in turns:
        episode.step(turn)
    assert episode.finish().success


def test_a_grpo_row_has_the_opening_alone_and_the_reference_apart(tmp_path):
    [row] = rows(returns(), tmp_path, stage="grpo")
    assert row["prompt"] == returns().start("train-0").messages
    assert json.loads(row["reference"]) == [
        {"name": "find", "arguments": {"customer": "Mia"}},
        {"name": "cancel", "arguments": {"id": "E48"}},
    ]
    assert json.loads(row["ending"]) is None


def test_a_grpo_row_has_the_right_ending_apart_from_the_reference(tmp_path):
    written = rows(shop_suite(REFUND, KEEP), tmp_path, stage="grpo", layout="openai")
    assert [len(row["reference"]) for row in written] == [3, 0]
    assert [row["ending"] for row in written] == [
        {"report": {"outcome": "done", "answers": {"refund_usd": 1250}}, "approvals": ["cancel_order"]},
        {"report": {"outcome": "withdrawn"}, "approvals": ["cancel_order"]},
    ]


def test_broken_json_reaches_only_the_layout_that_can_hold_it(tmp_path):
    suite = shop_suite(CANCEL)
    episode = suite.start("cancel")
    episode.call("find_customer", '{"email": ')
    stumbled = play(episode, Scripted(rate=0))
    assert len(rows(suite, tmp_path, layout="openai", rollouts=[stumbled])) == 1
    with pytest.raises(CallgymError, match="no sft data"):
        export(suite, tmp_path / "trl.jsonl", rollouts=[stumbled])
    for row in rows(suite, tmp_path, stage="dpo", pairs_per_task=200, force=True):
        assert row["kind"] != "wrong_format" and row["chosen"] != row["rejected"]


def test_an_openai_pair_has_the_keys_of_its_preference_format(tmp_path):
    [row] = rows(returns(), tmp_path, stage="dpo", layout="openai")
    assert list(row) == ["input", "preferred_output", "non_preferred_output"] and list(row["input"]) == [
        "messages",
        "tools",
    ]
    assert [message["role"] for message in row["preferred_output"] + row["non_preferred_output"]] == ["assistant"] * 2


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"stage": "ppo"}, "sft, grpo or dpo"),
        ({"stage": "dpo", "rollouts": []}, "Only sft data"),
        ({"stage": "dpo", "pairs_per_task": 0}, "at least 1"),
        ({"rollouts": []}, "no sft data"),
        ({"faults": "flakey"}, "flaky"),
    ],
)
def test_a_refused_export_leaves_the_file_that_was_there(tmp_path, options, complaint):
    (path := tmp_path / "rows.jsonl").write_text("precious")
    with pytest.raises(CallgymError, match=complaint):
        export(returns(), path, **options)
    assert path.read_text() == "precious" and list(tmp_path.iterdir()) == [path]
