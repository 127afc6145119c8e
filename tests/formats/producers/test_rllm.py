import json

import pytest

from tests.formats.logs import read, saved
from tests.formats.producers.trainers import CALL, KEY, assert_no_key, formats_in, results

CHAT = [
    {"role": "user", "content": "Where is A1?"},
    {"role": "assistant", "content": CALL},
    {"role": "tool", "content": "Shipped", "tool_call_id": "3f2a"},
    {"role": "assistant", "content": "It has shipped."},
]
STEPS = [{"chat_completions": CHAT[:2], "response_ids": [1, 2]}, {"chat_completions": CHAT}]
NODES = {f"n{at}": {"p": f"n{at - 1}" if at else None, "m": each} for at, each in enumerate(CHAT)}


def episode(*trajectories, **fields):
    return {
        "id": "u:0",
        "task": {"question": "A1?", "key": KEY},
        "is_correct": True,
        "trajectories": trajectories,
    } | fields


@pytest.mark.parametrize(
    "trajectory",
    [
        {"steps": STEPS},
        {"steps": [{"chat_completions": CHAT[:at], "model_response": CHAT[at]["content"]} for at in (1, 3)]},
        {
            "steps": [
                {"input": {"messages": CHAT[:at]}, "output": {"choices": [{"message": CHAT[at]}]}} for at in (1, 3)
            ]
        },
        {
            "steps": [{"chat_completions": {"messages_ref": [f"n{at}", at + 1]}} for at in (1, 3)],
            "message_nodes": NODES,
        },
        ["agent", {"steps": STEPS}],
    ],
)
def test_steps_are_joined_and_is_correct_is_the_verdict(tmp_path, trajectory):
    [made] = read(path := saved(tmp_path / "episode.json", json.dumps(episode(trajectory))))
    assert (results(made), len(made.messages), made.success) == ([("get_order", "Shipped")], 4, True)
    assert formats_in(path) == {"rLLM"}


def test_a_training_folder(tmp_path):
    folder = tmp_path / "train_step_5_epoch_0"
    for number, ending in enumerate(["env_done", "max_turns_exceeded", "error"]):
        fields = {"episode_id": f"u:{number}", "training_step": 5, "task_hash": "ab", "termination_reason": ending}
        logged = episode({"steps": STEPS, "reward": 0.3}, is_correct=number == 0, metadata={"error": KEY}, **fields)
        saved(folder / f"episode_{number}.json", json.dumps(logged))
    saved(folder / "batch_summary.json", json.dumps({"episode_files": [], "summary_stats": {}}))
    rollouts = read(tmp_path, notes := [])
    assert [(each.stop, each.success) for each in rollouts] == [
        ("completed", True),
        ("turn_cap", False),
        ("error", None),
    ]
    assert {(each.task_id, each.group, each.step) for each in rollouts} == {("ab", "u", 5)}
    assert rollouts[0].turns[0].tokens == 2 and "Skipped" not in str(notes)
    assert_no_key(tmp_path)


def test_each_of_several_agents_is_judged_by_its_own_reward(tmp_path):
    agents = [{"name": name, "steps": STEPS, "reward": reward} for name, reward in [("solver", 0.0), ("judge", 1.0)]]
    rollouts = read(saved(tmp_path / "episodes.jsonl", [episode(*agents, {"name": "broken"})]), notes := [])
    assert [(each.task_id.split("/")[1], each.success) for each in rollouts] == [("solver", False), ("judge", True)]
    assert "trajectory 3: the key 'steps' is missing" in notes[0]
