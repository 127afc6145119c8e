import json

import pytest

from callgym import CallgymError, Rollout, formats
from callgym.rewards.analysis import Analysis
from tests.formats.logs import conversation, read, row, saved


@pytest.fixture
def log(tmp_path):
    return lambda rows, *notes, **options: read(saved(tmp_path / "log.jsonl", rows), *notes, **options)


def test_arguments_as_an_object_mean_the_same_as_text(log):
    messages = conversation()
    for message in messages:
        for call in message.get("tool_calls", ()):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    as_text, as_object = log([row(), row(messages=messages)])
    assert Analysis(as_object).arguments == Analysis(as_text).arguments == [{"id": "A1"}] * 2


def test_options_name_the_keys(log):
    logged = {"meta": {"problem": 7.0, "batch": 3, "it": "12"}, "r": 0.25, "solved": "True", "chat": conversation()}
    keys = {"task_key": "meta.problem", "group_key": "meta.batch", "step_key": "meta.it", "messages_key": "chat"}
    [made] = log([logged], reward_key="r", success_key="solved", **keys)
    assert (made.task_id, made.group, made.step, made.reward, made.success) == ("7", "3", 12, 0.25, True)


def test_a_key_that_is_not_there_is_an_error_with_the_nearest(log):
    with pytest.raises(CallgymError, match=r"line 1: there is no key 'rewrd'.*Did you mean 'reward'"):
        log([row()], reward_key="rewrd")


def test_success_is_never_guessed_from_a_dense_reward(log):
    rows = [row(reward=1.0, components={"outcome": 0}), row(reward=0.7, components={"outcome": 1})]
    assert [made.success for made in log(rows)] == [None, None]
    assert [made.success for made in log(rows, success_key="outcome")] == [False, True]
    assert [made.success for made in log(rows, success_threshold=0.9)] == [True, False]
    assert log([row(reward=0.7, success=True)])[0].success is True


def test_a_missing_reward_is_unscored_and_not_zero(log):
    rollouts = log([row(reward=None), row(reward=float("nan")), row()])
    assert [(made.reward, made.success) for made in rollouts] == [(None, None), (None, None), (1.0, True)]


def test_logged_figures_are_kept_as_they_stand(log):
    messages = conversation()
    messages[1] |= {"advantage": -0.5, "usage": {"output_tokens": 9}}
    fields = {"turn_rewards": [0.3, -0.1, None], "advantage": 1.5, "format_reward": 0.2, "stop_reason": "max_turns"}
    [made] = log([row(messages=messages, model="m", **fields)])
    assert (made.advantage, made.components, made.scored_by) == (1.5, {"format_reward": 0.2}, None)
    assert (made.policy, made.stop) == ("m", "turn_cap")
    assert [turn.reward for turn in made.turns] == [0.3, -0.1, None]
    assert (made.turns[0].advantage, made.turns[0].tokens) == (-0.5, 9)


def test_turn_rewards_that_do_not_line_up_are_refused(log):
    with pytest.raises(CallgymError, match="'turn_rewards' has 2 values for 3 assistant messages"):
        log([row(turn_rewards=[1, 0])])


def test_with_no_task_key_the_prompt_is_the_task(log):
    notes = []
    first, again, other = log([{"reward": 1, "messages": conversation(order)} for order in "AAB"], notes)
    assert first.task_id == again.task_id != other.task_id
    assert "`task_key=`" in notes[0]


def test_assistant_turns_in_a_prompt_are_not_the_policys(log):
    [made] = log([{"task_id": 1, "reward": 1, "prompt": conversation()[:3], "completion": conversation()[3:]}])
    assert [call.tool for call in made.calls] == ["cancel_order"]
    assert "pending" in made.messages[1]["content"]


def test_calls_in_strange_text_are_refused_unless_the_file_shows_them_to_be_a_slip(log):
    strange = row(messages=[{"role": "assistant", "content": "[TOOL_CALLS] cancel_order"}])
    with pytest.raises(CallgymError, match=r"line 1: .*unknown dialect"):
        log([strange, strange])
    notes = []
    assert [len(made.calls) for made in log([strange, row()], notes)] == [0, 2]
    assert "It was read as text" in notes[0]


def test_the_guess_of_reads_and_writes_is_printed(log):
    notes = []
    [made] = log([row()], notes)
    assert [call.writes for call in made.calls] == [False, True]
    assert notes == [
        "Guessed from their names that these tools write: cancel_order; and that these only read: get_order. "
        "If that is wrong, list the tools that write with `writes=`."
    ]


def test_the_users_list_comes_before_annotations_which_come_before_a_guess(log):
    tools = [
        {"name": "get_order", "inputSchema": {}, "annotations": {"readOnlyHint": False}},
        {"name": "cancel_order", "inputSchema": {}, "annotations": {"readOnlyHint": True}},
    ]
    notes = []
    assert [call.writes for call in log([row()], notes, tools={"tools": tools})[0].calls] == [True, False]
    assert notes == []
    assert [call.writes for call in log([row(tools=tools)], notes, writes=["cancel_*", "pay"])[0].calls] == [
        False,
        True,
    ]
    assert notes == ["`writes=` names tools that the logs never call: pay."]


@pytest.mark.parametrize(
    ("tool", "failure"),
    [
        ({"name": "refund"}, "unknown_tool"),
        ({"name": "cancel_order", "input_schema": {"required": ["reason"]}}, "schema"),
        ({"type": "function", "function": {"name": "cancel_order", "parameters": {"required": ["id"]}}}, "rejected"),
    ],
)
def test_schemas_tell_why_a_call_failed(log, tool, failure):
    assert log([row(tools=[tool])])[0].calls[1].failure == failure


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("references.json", '{"7": [{"name": "cancel_order", "arguments": {"id": "A1"}}]}'),
        ("references.yaml", "7:\n  - {tool: cancel_order, arguments: {id: A1}}"),
        ("references.jsonl", [{"task_id": 7, "reference": conversation()[3]["tool_calls"]}]),
    ],
)
def test_references_come_from_a_file(log, tmp_path, name, content):
    notes = []
    known, unknown = log([row(7), row(8)], notes, references=saved(tmp_path / name, content))
    assert [(call.tool, call.arguments, call.writes) for call in known.reference] == [
        ("cancel_order", {"id": "A1"}, True)
    ]
    assert unknown.reference is None
    assert "`references=` has no calls for these tasks: 8." in notes


def test_rollouts_made_in_memory_can_be_labelled():
    [made] = formats.labelled([Rollout.from_messages(conversation(), task_id="t")], writes=["get_order"])
    assert [call.writes for call in made.calls] == [True, False]
