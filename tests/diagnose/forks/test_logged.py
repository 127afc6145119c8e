"""The first wrong step with no simulator."""

import json

import pytest

import callgym
from callgym import Rollout
from callgym.diagnose.forks import first_wrong_call, first_wrong_step
from callgym.diagnose.replay import Simulators
from callgym.rollout import GoalCheck, ReferenceCall
from tests.formats.logs import call, row, saved

ORDER = {"order_id": "W100", "total": 80.5, "tracking": "TR-555001"}
LOOK = ("get_order", {"order_id": "W100"}, ORDER)
OTHER = ("get_order", {"order_id": "W200"}, {"order_id": "W200", "tracking": "TR-777002"})
ITEMS = ("get_items", {}, {"items": [{"item_id": "I-111"}, {"item_id": "I-222"}]})
MOVE = ("set_address", {"order_id": "W100", "city": "Oslo"}, ORDER)
SWAP = ("set_item", {"order_id": "W100", "item_id": "I-111"}, ORDER)
WRONG_SWAP = ("set_item", {"order_id": "W100", "item_id": "I-222"}, ORDER)
HAND_OVER = ("transfer_to_human_agents", {"summary": "Stuck."}, "Transfer successful")


def refused(step):
    return (*step[:2], "Error: locked")


def blamed(reference, *steps, unsaid=None, **fields):
    """A step is words, to which the user replies, or a tool with its arguments and result."""
    messages = [{"role": "user", "content": "It is about order W100."}]
    for step in steps:
        if isinstance(step, str):
            messages += [{"role": "assistant", "content": step}, {"role": "user", "content": "Go on."}]
            continue
        tool, arguments, result = step
        messages.append({"role": "assistant", "tool_calls": [call("a", tool, **arguments)]})
        messages.append({"role": "tool", "content": result if isinstance(result, str) else json.dumps(result)})
    reference = None if reference is None else [ReferenceCall(*step[:2]) for step in reference]
    goal = unsaid and [GoalCheck("said", f"says {unsaid}", False)]
    fields = {"success": False, "reference": reference, "goal": goal} | fields
    found = first_wrong_step(Rollout.from_messages(messages, task_id="t", **fields))
    return found and (found.failure, found.turn, found.call)


@pytest.mark.parametrize(
    ("reference", "steps", "expected"),
    [
        ([], [LOOK, "Shall I?", MOVE, "Done."], ("stray_write", 2, 1)),
        ([MOVE, SWAP], [LOOK, SWAP, refused(MOVE), "Sorry."], ("wrong_order", 1, 1)),
        ([MOVE, SWAP], [LOOK, "Shall I?", SWAP, "Done."], ("missing_call", 2, None)),
        ([SWAP, MOVE], [LOOK, "Shall I?", SWAP, "All done.", "Bye."], ("missing_call", 3, None)),
        ([MOVE], ["Who is it?", LOOK, "I cannot.", "Bye."], ("missing_call", 2, None)),
        ([MOVE], [LOOK, "Here it is.", "I cannot.", HAND_OVER, "Hold on."], ("missing_call", 2, None)),
        ([MOVE], ["Who is it?", LOOK, HAND_OVER, "Hold on."], ("missing_call", 2, None)),
        ([MOVE], [LOOK, "Where to?", "Shall I move W100?"], ("missing_call", 2, None)),
        ([("cancel_order", LOOK[1])], [LOOK, "I cannot."], ("missing_call", 1, None)),
        ([SWAP], [ITEMS, refused(WRONG_SWAP), "Sorry."], ("wrong_value", 1, 1)),
        ([MOVE], [LOOK, refused(MOVE), "Sorry."], ("rejected", 1, 1)),
        ([SWAP], [ITEMS, "I-222 is best.", "So I-222?", WRONG_SWAP], ("wrong_value", 1, 1)),
        ([SWAP], [ITEMS, "I-111 or I-222?", "So I-222?", WRONG_SWAP], ("wrong_value", 3, 1)),
        ([SWAP], [ITEMS, "Which one?", "So I-222?", WRONG_SWAP], ("wrong_value", 3, 1)),
        ([SWAP, MOVE], [ITEMS, WRONG_SWAP, SWAP, "Done."], ("missing_call", 3, None)),
        ([ITEMS, SWAP], [refused(("get_items", {"page": -1})), "I cannot."], ("wrong_value", 0, 0)),
    ],
    ids=[
        "a stray write",
        "a write that blocks a later one",
        "a write passed over for the next one to its record",
        "the work is ended too soon",
        "a refusal",
        "a refusal before a hand-over",
        "a hand-over",
        "a proposal never carried out",
        "a read is no try at a write",
        "a refused write never corrected",
        "a right write that is refused",
        "a wrong value that the agent proposed",
        "a wrong value that the user picked",
        "a wrong value named after the user spoke",
        "a wrong value that was set right",
        "a look-up that failed",
    ],
)
def test_a_mistake_in_a_dialogue_is_classed_and_placed(reference, steps, expected):
    assert blamed(reference, *steps) == expected


@pytest.mark.parametrize(
    ("fact", "steps", "turn"),
    [
        ("10", [ITEMS, "There are 11.", MOVE, "1. Moved, in 3 days.", "Bye."], 1),
        ("95.25", [LOOK, "It cost $80.50.", "You get $1,095.25? No: $90.25.", MOVE, "Done."], 2),
        ("TR-555001", [LOOK, OTHER, "Two orders.", "It is TR-777002.", MOVE, "Done."], 3),
        ("TR-555001", [MOVE, "Done.", LOOK, "It has shipped.", "Bye."], 3),
        ("95.25", [LOOK, "Shall I?", MOVE, "Done.", "Bye."], 3),
    ],
    ids=["a wrong count", "a wrong sum", "another record's value", "shown and not passed on", "never worked out"],
)
def test_an_unsaid_fact_is_blamed_on_the_turn_that_should_have_said_it(fact, steps, turn):
    assert blamed([MOVE], *steps, unsaid=fact) == ("unsaid", turn, None)


def test_a_far_figure_does_not_outrank_a_wrong_write():
    assert blamed([], LOOK, "That is $30.10.", MOVE, "Done.", unsaid="95.25") == ("stray_write", 2, 1)


def test_a_second_record_is_not_set_right_by_adding_the_right_one():
    wrong, right = (("add_trip", {"user_id": "ada_1", "to": to}, {"id": f"trip_{to}"}) for to in ("Rome", "Oslo"))
    assert blamed([right, MOVE], wrong, right, "Done.") == ("stray_write", 0, 0)


def test_only_a_failure_with_a_reference_is_blamed():
    assert [blamed(None, MOVE), blamed([], MOVE, success=True), blamed([], MOVE, success=None)] == [None] * 3


def test_the_audit_sums_up_the_first_wrong_steps_of_a_log_with_only_references(tmp_path):
    log = saved(tmp_path / "log.jsonl", [row(reward=0), row(reward=0), row(reward=1)])
    result = callgym.audit(log, references={"t": [{"name": "cancel_order", "arguments": {"id": "B2"}}]}, warn=print)
    assert (result.forks.failures, result.forks.from_reference) == ({"wrong_value": 2}, 2)
    assert "The chain by replay" in [gap.what for gap in result.not_computed]


@pytest.mark.slow
def test_on_real_logs_it_names_the_turn_that_the_forks_do(data):
    simulators = Simulators(data)
    failed = [each for each in callgym.read(sorted(data.glob("rollouts/tau2-*"))) if each.success is False]
    pairs = [(first_wrong_step(each), first_wrong_call(simulators.playback(each))) for each in failed]
    agreed = sum(read.turn == tested.turn for read, tested in pairs)
    print(f"The same turn in {agreed} of {len(pairs)}")
    assert agreed >= 0.9 * len(pairs) > 0
