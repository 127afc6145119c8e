"""A chat row stays one, whichever keys of other systems it also has."""

import pytest

from tests.formats.logs import conversation, read, row, saved

RESPONSE = {"object": "response", "id": "r", "output": []}
EXTRAS = [
    {"steps": [{"step_id": 1}], "agent": "a"},
    {"steps": [{"chat_completions": []}]},
    {"trajectories": [], "is_correct": False},
    {"conversations": [{"from": "human", "value": "Hi"}]},
    {"output": [{"type": "reasoning", "summary": []}]},
    {"response": RESPONSE},
    {"scores": [1], "tokens": [1], "masks": [1]},
    {"test_result": {}, "instance_id": "i", "error": None},
    {"env_index": 0},
    {"input_metadata": {"row_id": "other"}},
    {"info": {"model_stats": {"instance_cost": 1}}, "instance_id": "i"},
    {"idx": 0, "rewards": [0, 1], "content": "text"},
    {"role": "solver", "content": "text"},
    {"type": "tool_call", "call_id": "c"},
    {"responses_create_params": {"input": []}},
    {"eval": {"task": "t", "model": "m", "created": 1}},
    {"rollouts_per_example": 3, "avg_reward": 0.5},
    {"trial_name": "a", "task_name": "b", "agent_info": {}},
    {"traces": [], "ok": True, "env": "e"},
    {"task": "default"},
    {"generation_ms": 5},
]
CHAT = conversation()
LAYOUTS = [{"messages": CHAT}, {"trajectory": CHAT}, {"prompt": CHAT[:1], "completion": CHAT[1:]}]
OWN = {"task_id": "t", "reward": 1, "group": "g", "step": 3, "advantage": 0.5, "model": "m", "stop_reason": "length"}
OWN |= {"reward_components": {"format": 0.5}, "turn_rewards": [0, 0, 1]}


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: [*layout][-1])
def test_other_keys_change_nothing(tmp_path, layout):
    for extra in EXTRAS:
        [made] = read(saved(tmp_path / "log.jsonl", [OWN | layout | extra]))
        found = (made.task_id, made.reward, made.success, made.group, made.step, made.advantage, made.policy, made.stop)
        assert found == ("t", 1, True, "g", 3, 0.5, "m", "length"), extra
        assert made.components == {"format": 0.5} and [turn.reward for turn in made.turns] == [0, 0, 1], extra
        assert [call.tool for call in made.calls] == ["get_order", "cancel_order"], extra


def test_a_first_row_with_no_task_does_not_cost_the_others(tmp_path):
    rollouts = read(saved(tmp_path / "log.jsonl", [row(None), row("a"), row("b"), row(None)]), notes := [])
    assert [each.task_id.partition("-")[0] for each in rollouts] == ["prompt", "a", "b"]
    assert any("only some rollouts name their task" in note for note in notes)
