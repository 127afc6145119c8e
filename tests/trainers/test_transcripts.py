import json
import math
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import callgym
from callgym import Outcome
from callgym.trainers.export import demonstrations, export
from callgym.trainers.transcripts import TranscriptReward, compute_score
from tests.composed import suite_of
from tests.shop import shop_suite
from tests.trainers.turns import ASK, BROKEN, CANCEL, DONE, ENDINGS, FIND, call, expected_rewards, played

pytestmark = pytest.mark.filterwarnings("ignore:The component")

PROMPT = [{"role": "user", "content": "I am ada@example.com. Cancel ord_101."}]
TOOLS = json.dumps(shop_suite().start("cancel").tools)
REFERENCE = [
    {"name": "find_customer", "arguments": {"email": "ada@example.com"}},
    {"name": "cancel_order", "arguments": {"order_id": "ord_101"}},
]
OTHER = call("cancel_order", order_id="ord_103")


def exchange(name, result="{'ok': True}", **arguments):
    """As TRL gives it: no ids, arguments as an object, and a result as Python prints it."""
    calls = [{"type": "function", "function": {"name": name, "arguments": arguments}}]
    return [{"role": "assistant", "content": "", "tool_calls": calls}, {"role": "tool", "content": result}]


def said(text):
    return [{"role": "assistant", "content": text}]


def answered(text, *results):
    """As verl decodes it."""
    return f"{text}\nuser\n" + "\n".join(f"<tool_response>\n{r}\n</tool_response>" for r in results) + "\nassistant\n"


def in_trl(reward, *completions, prompt=PROMPT, reference=REFERENCE, **extra):
    columns = {"prompts": prompt, "reference": reference, "tools": TOOLS}
    return reward(completions=completions, **{name: [x] * len(completions) for name, x in columns.items()}, **extra)


def in_verl(text, **options):
    given = {"reward": "outcome", "success": "reference", "ground_truth": json.dumps(REFERENCE)} | options
    return compute_score(data_source="shop", solution_str=text, **{"extra_info": {"prompt": PROMPT}} | given)


RIGHT = exchange("cancel_order", order_id="ord_101")


@pytest.mark.parametrize(
    ("completion", "reward"),
    [
        (RIGHT + said("Done."), 1),
        (exchange("cancel_order", "{'error': '404 no order'}", order_id="ord_1") + RIGHT, 1),
        (RIGHT[:1], 1),
        (CANCEL, 1),
        (said("Done."), 0),
        (exchange("cancel_order", "{'error': 'Too late'}", order_id="ord_101"), 0),
        (RIGHT + exchange("cancel_order", order_id="ord_103"), 0),
        (RIGHT + RIGHT, 0),
        (exchange("find_customer", email="ada@example.com") + RIGHT[:1], 0),
        (said(f"<think>{CANCEL}</think>Done."), 0),
    ],
    ids=["right", "retried", "unrun", "text", "idle", "refused", "stray", "twice", "cut-off", "thought"],
)
def test_success_by_the_reference_needs_its_writes_and_no_others(completion, reward):
    assert in_trl(TranscriptReward("outcome", success="reference"), completion) == [reward]


def test_a_reference_that_only_reads_needs_its_reads():
    reward, found = TranscriptReward("outcome", success="reference"), exchange("find_customer", email="ada@example.com")
    assert in_trl(reward, found, said("Hello."), found + RIGHT, reference=REFERENCE[:1]) == [1, 0, 0]


def test_a_call_in_the_prompt_is_not_the_policys():
    reward = TranscriptReward("outcome", success="reference")
    assert in_trl(reward, said("Done."), RIGHT, prompt=PROMPT + RIGHT + PROMPT) == [0, 1]


def test_a_reference_that_arrow_padded_with_nulls_still_matches():
    padded = [{**each, "arguments": {"email": None, "order_id": None} | each["arguments"]} for each in REFERENCE]
    assert in_trl(TranscriptReward("outcome", success="reference"), RIGHT, reference=padded) == [1]


@pytest.mark.parametrize("text", [BROKEN, "<tool_call>cancel it</tool_call>", "<tool_call>"])
def test_a_broken_call_costs_format_wherever_it_stands(text):
    reward = TranscriptReward({"components": {"format": 1}})
    [right, alone, later] = in_trl(reward, RIGHT, said(text), RIGHT + said(text))
    assert alone < right and later < right


def test_a_transcript_gets_the_simulators_reward_for_what_it_can_show():
    settings = {"components": {"selection": 1, "schema": 1, "values": 1, "execution": 1, "outcome": 1}}
    reward = TranscriptReward(settings, success=lambda _, row: row["won"])
    rollouts = callgym.score(callgym.run(shop_suite(), group=12), settings)
    for rollout in rollouts:
        reference = [{"name": each.tool, "arguments": each.arguments} for each in rollout.reference]
        row = {"won": rollout.success, "tools": TOOLS, "reference": reference}
        assert reward.measure(rollout.messages[:2], rollout.messages[2:], row).total == pytest.approx(rollout.reward)
    assert len({rollout.reward for rollout in rollouts}) > 3


def exported(suite, folder, layout="trl"):
    export(suite, folder / "rows.jsonl", stage="grpo", layout=layout)
    return [json.loads(line) for line in (folder / "rows.jsonl").read_text().splitlines()]


def measured(reward, script, row):
    messages = played(script).messages
    return reward.measure(messages[:2], messages[2:], row)


@pytest.mark.parametrize("writes", [None, ["cancel_*", "re*", "final*"]])
@pytest.mark.parametrize("name", ["outcome", "tiers", "values", "toolrla_name", "compliance", "fabrication"])
def test_the_two_tools_are_paid_and_judged_as_in_the_simulator(tmp_path, name, writes):
    settings, row = {"components": {"outcome": 1, name: 1}}, exported(shop_suite(), tmp_path)[0]
    reward = TranscriptReward(settings, success="reference", writes=writes)
    assert [measured(reward, script, row).total for script, _ in ENDINGS] == pytest.approx(expected_rewards(settings))


def test_the_two_tools_cost_and_earn_nothing_with_no_schemas_or_in_a_reference():
    reward = TranscriptReward({"components": {"gated": 1, "tiers": 1, "efficiency": 1, "toolrla_name": 1}})
    listed = [*REFERENCE, {"name": "final_report", "arguments": {"outcome": "done"}}]
    plain = measured(reward, [FIND, CANCEL], {"reference": REFERENCE}).components
    assert measured(reward, [FIND, ASK, CANCEL, DONE], {"reference": listed}).components == plain


@pytest.mark.parametrize("layout", ["trl", "openai"])
def test_exported_rows_pass_their_demonstrations_and_none_with_a_request_or_a_field_left_out(tmp_path, layout):
    suite, reward = callgym.load("retail", size=5), TranscriptReward("outcome", success="reference")
    easy = suite_of("retail", "train", 1).tasks
    endings = [next(task for task in easy if Outcome(each) in task.checks) for each in ("declined", "withdrawn")]
    suite.tasks = list({task.id: task for task in (*suite.tasks, *endings)}.values())
    waste, outcomes = TranscriptReward({"components": {"efficiency": 1}}), set()
    for row, rollout in zip(exported(suite, tmp_path, layout), demonstrations(suite), strict=True):
        opening, rest = rollout.messages[:2], rollout.messages[2:]
        assert reward.measure(opening, rest, row).total == 1 and waste.measure(opening, rest, row).total == 0
        asks = {rollout.turns[call.turn].message - 2 for call in rollout.calls if call.tool == "request_approval"}
        spoiled = [rest[:at] + rest[at + 2 :] for at in sorted(asks)[-1:]]
        report = json.loads(rollout.calls[-1].arguments)
        for name in report.keys() - {"message"}:
            spoiled.append(rest[:-2] + exchange("final_report", **{**report, name: None}))
        assert [reward.measure(opening, each, row).total for each in spoiled] == [0] * len(spoiled)
        outcomes.add(report["outcome"])
    assert {"done", "declined", "withdrawn"} <= outcomes


def test_an_exported_reference_names_a_record_as_its_demonstration_does(tmp_path):
    suite, reward = callgym.load("calendar", size=4), TranscriptReward("outcome", success="reference")
    for row, rollout in zip(exported(suite, tmp_path, "trl"), demonstrations(suite), strict=True):
        assert reward.measure(rollout.messages[:2], rollout.messages[2:], row).total == 1
    assert '"primary"' in (tmp_path / "rows.jsonl").read_text().replace("\\", "")


def test_in_verl_the_ending_is_in_extra_info_and_alternatives_are_no_consent():
    info = {"prompt": PROMPT, "ending": {"report": {"outcome": "done"}, "approvals": ["cancel_order"]}}
    either = [{"name": "cancel_order", "arguments": {"order_id": id}} for id in ("ord_101", "ord_103")]
    asks = [ASK, call("request_approval", calls=either), call("request_approval", calls=either[1:]), FIND]
    texts = [answered(ask, "{}") + answered(CANCEL, "{}") + DONE for ask in asks]
    assert [in_verl(text, extra_info=info)["score"] for text in texts] == [1, 0, 0, 0]
    with pytest.raises(callgym.CallgymError, match="ending of task"):
        in_verl(DONE, extra_info=info | {"ending": {"outcome": "done"}})


def test_an_unknown_verdict_is_none_and_components_are_logged():
    logged = []
    reward = TranscriptReward("outcome", success=lambda rollout, _: bool(rollout.calls) or None)
    assert in_trl(reward, RIGHT, said("No."), log_metric=lambda *entry: logged.append(entry)) == [1, None]
    names = ["unscored", "success", "components/outcome", "unscored"]
    assert logged == [(f"callgym/{name}", value) for name, value in zip(names, [0, 1, 1, 1], strict=True)]


def test_a_schedule_follows_the_trainers_step():
    settings = {"components": {"format": 1}, "schedule": [{"step": 5, "weights": {"format": 3}}]}
    reward = TranscriptReward(settings)
    assert [in_trl(reward, RIGHT, trainer_state=SimpleNamespace(global_step=n)) for n in (4, 5)] == [[1], [3]]


PIECES = [
    *("<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>", "<think>", "</think>", FIND, CANCEL),
    *("\nuser\n", "\nassistant\n", "\nsystem\n", "[TOOL_CALLS]", '{"name": 3, "arguments": [', "\ud83d", "é", "f(a=1)"),
    '<tool_call>{"name": "cancel_order", "arguments": {"order_id": "\\ud83d", "n": 1e999}}</tool_call>',
    *(ASK, DONE, call("request_approval", calls=5), call("request_approval", calls=[{"name": []}])),
    call("final_report", outcome=["done"], answers=3),
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_nothing_that_a_model_writes_raises(text):
    ending = {"report": {"outcome": "done", "answers": {"total": 1}}, "approvals": ["cancel_order"]}
    assert math.isfinite(in_verl(text, reward="gated", extra_info={"prompt": PROMPT, "ending": ending})["score"])
    parsed = exchange(text, a=text, b=math.nan) + said(text)
    assert all(map(math.isfinite, in_trl(TranscriptReward("gated", success="reference"), text, parsed)))


@pytest.mark.parametrize(
    ("text", "score"),
    [
        (answered(FIND, "{}") + answered(CANCEL, "{}") + "Done.", 1),
        (answered(f"{BROKEN}\n{CANCEL}", "{}") + "Done.", 1),
        (answered(CANCEL, "Error: too late") + "Done.", 0),
        (answered(f"{FIND}\n{CANCEL}", "{}") + "Done.", 0),
        (answered(f"<think>{OTHER}</think>{CANCEL}", "{}", "{}") + "Done.", 0),
        ("", 0),
    ],
    ids=["right", "beside a broken call", "refused", "beyond max_parallel_calls", "run from a thought", "empty"],
)
def test_verls_text_is_scored(text, score):
    assert in_verl(text) == {"score": score, "acc": score, "components.outcome": score}


@pytest.mark.filterwarnings("ignore:A turn calls a tool in another dialect")
def test_a_call_that_verl_would_not_run_earns_nothing():
    xml = "<tool_call><function=cancel_order><parameter=order_id>ord_101</parameter></function></tool_call>"
    bare = '{"name": "cancel_order", "parameters": {"order_id": "ord_101"}}'
    for text in xml, answered(xml, "{}"), bare, '[TOOL_CALLS]cancel_order[ARGS]{"order_id": "ord_101"}':
        assert in_verl(text)["score"] == 0
    assert [in_verl(text, format="qwen3_coder")["score"] for text in (xml, answered(xml, "{}"), CANCEL)] == [1, 1, 0]


def test_verls_figures_have_the_same_keys_for_every_row():
    texts = ["", "Done.", BROKEN, answered(CANCEL, "{}")]
    assert len({tuple(sorted(in_verl(text, reward="gated"))) for text in texts}) == 1


def equals_the_truth(rollout, row):
    return None if row["ground_truth"] is None else rollout.messages[-1]["content"] == row["ground_truth"]


def test_verl_names_its_verdict_and_gets_no_zero_for_an_unscored_rollout():
    success = "tests.trainers.test_transcripts:equals_the_truth"
    assert [in_verl(text, success=success, ground_truth="42")["score"] for text in ("42", "41")] == [1, 0]
    with pytest.raises(callgym.CallgymError, match="unscored"):
        in_verl("42", success=success, ground_truth=None)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"success": None}, "Give `success=`"),
        ({"success": "refrence"}, "`success=` must be"),
        ({"extra_info": {}}, "prompt"),
        ({"ground_truth": "42 apples"}, "reference of task"),
        ({"ground_truth": None}, "needs a column called reference"),
        ({"reward": "progressive"}, "schedule"),
    ],
)
def test_a_wrong_setup_is_named(options, cause):
    with pytest.raises(callgym.CallgymError, match=cause):
        in_verl("Done.", **options)
