"""The rows follow the dump code of verl 0.9.1, with a ChatML template."""

import pytest

from callgym import CallgymError
from tests.formats.logs import read, saved

PROMPT = (
    "system\nThe tools stand in <tools></tools>:\n<tools>\n"
    '{"type": "function", "function": {"name": "get_order", "parameters": {"required": ["id"]}}}\n</tools>\n'
    'Call one so:\n<tool_call>\n{"name": <name>, "arguments": <object>}\n</tool_call>\nuser\nWhere is A1?\nassistant\n'
)


def exchange(name, result):
    call = f'<tool_call>\n{{"name": "{name}", "arguments": {{"id": "A1"}}}}\n</tool_call>'
    return f"{call}\nuser\n<tool_response>\n{result}\n</tool_response>\nassistant\n"


def generation(output, score=1.0, step=1, **fields):
    return {"input": PROMPT, "output": output, "gts": "shipped", "score": score, "step": step, **fields}


def test_a_dump_gives_groups_calls_and_schemas_without_the_padding(tmp_path):
    cut = '{"note": "a line\nuser\nof text...(truncated)...}'
    saved(
        tmp_path / "1.jsonl",
        [
            generation(exchange("get_order", cut) + "Shipped.", uid="g-1_0_0"),
            generation(exchange("track", "Unknown function 'track'.") + "No idea.", 0.0, uid="g-1_1_0"),
            generation("", 0.0, uid="pad0f_0_0", input=""),
        ],
    )
    saved(tmp_path / "2.jsonl", [generation("Shipped.", step=2, uid="g-2_0_0")])
    right, wrong, later = read(tmp_path)
    assert [(made.group, made.step, made.success) for made in (right, wrong, later)] == [
        ("g-1", 1, True),
        ("g-1", 1, False),
        ("g-2", 2, True),
    ]
    assert right.task_id == wrong.task_id == later.task_id
    assert [message["role"] for message in right.messages] == ["system", "user", "assistant", "tool", "assistant"]
    assert [(call.tool, call.result, call.ok) for call in right.calls] == [("get_order", cut, True)]
    assert [call.failure for call in wrong.calls] == ["unknown_tool"]
    assert right.reference is None


def test_the_outputs_of_one_rollout_are_joined(tmp_path):
    rows = [generation(exchange("get_order", "ok"), 0.0, uid="g_0_0"), generation("Shipped.", uid="g_0_1")]
    [made] = read(saved(tmp_path / "1.jsonl", rows))
    assert (len(made.turns), len(made.calls), made.success) == (2, 1, True)


def test_the_legacy_trainers_extra_rewards_are_components(tmp_path):
    truth = '[{"name": "get_order", "arguments": {"id": "A1"}}]'
    path = saved(tmp_path / "1.jsonl", [generation(exchange("get_order", "ok"), 1.2, acc=True, format=1, gts=truth)])
    assert read(path, notes := [])[0].success is None and "`success_key=` (such as acc, format)" in "".join(notes)
    [made] = read(path, success_key="acc")
    assert (made.success, made.reward, made.group, made.components) == (True, 1.2, None, {"acc": 1.0, "format": 1.0})
    assert [call.tool for call in made.reference] == ["get_order"]


def test_another_templates_calls_are_refused(tmp_path):
    with pytest.raises(CallgymError, match="unknown dialect"):
        read(saved(tmp_path / "1.jsonl", [generation("<tool_call>\n<call>get_order</call>\n</tool_call>")]))


def test_an_early_step_in_which_the_model_only_imitates_calls_is_read(tmp_path):
    saved(tmp_path / "1.jsonl", [generation('{"name": "get_order", "arguments": {}}', 0.0)])
    saved(tmp_path / "2.jsonl", [generation(exchange("get_order", "ok"), step=2)])
    assert [len(made.calls) for made in read(tmp_path)] == [0, 1]
