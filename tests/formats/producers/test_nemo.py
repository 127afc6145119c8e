import pytest

from callgym import CallgymError
from tests.formats.logs import read, saved
from tests.formats.producers.trainers import CALL, KEY, assert_no_key, formats_in, results
from tests.formats.test_responses import USER, call, output, says

OUTPUT = [call("a"), output("a", "1"), says("One")]
PROMPT = "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nWhere is A1?<|im_end|>\n<|im_start|>assistant\n"


def row(asked=(USER,), said=OUTPUT, **fields):
    request = {"input": asked, "temperature": 0.5, "metadata": {"key": KEY}}
    known = {"responses_create_params": request, "response": {"object": "response", "output": said}, "reward": 1.0}
    return {**known, "_ng_task_index": 7, "agent_ref": {"name": "shop"}, **fields}


def test_a_folder_of_nemo_gyms_counts_neither_tasks_nor_crashes_as_failures(tmp_path):
    truth = [{"name": "get", "arguments": '{"id": 1}'}]
    rows = [row(ground_truth=truth, reward_components={"right": 1}), row(reward=0.0, mask_sample=True)]
    saved(tmp_path / "r.jsonl", rows)
    failure = {"_ng_failure_class": "agent_run_error", "_ng_failure_message": KEY, "_ng_task_index": 7}
    saved(tmp_path / "r_failures.jsonl", [failure])
    saved(tmp_path / "r_materialized_inputs.jsonl", [{"responses_create_params": {}, "messages": [USER]}] * 2)
    first, *crashed = read(tmp_path)
    assert (first.task_id, first.success, first.components) == ("shop/7", True, {"right": 1})
    assert first.reference[0].arguments == {"id": 1} and first.settings == {"temperature": 0.5}
    assert [(each.stop, each.reward, each.success) for each in crashed] == [("error", None, None)] * 2
    assert formats_in(tmp_path) == {"NeMo Gym"}
    assert_no_key(tmp_path)


@pytest.mark.parametrize(
    ("logged", "turns"),
    [
        (row("Hi"), 2),
        (row([USER, call("old"), output("old", "0")]), 2),
        (row([], [[USER, *OUTPUT[:2]], [USER, *OUTPUT]]), 2),
        (row([says("Hello"), USER, *OUTPUT[:2]], OUTPUT[2:], evaluation_type="all", result={}), 2),
    ],
    ids=["text", "history from the dataset", "a list for each turn", "tau2"],
)
def test_only_the_policys_own_turns_count(tmp_path, logged, turns):
    [made] = read(saved(tmp_path / "r.jsonl", [logged]))
    assert (results(made), len(made.turns)) == ([("get", "1")], turns)


def test_nemo_rl_logs_texts_with_no_roles_and_the_step_in_the_name(tmp_path):
    train = {"content": [[PROMPT, CALL + "<|im_end|>", "Shipped", "It has shipped."]], "rewards": [0.0], "idx": 0}
    train |= {"filtered_rewards": [1.0], "advantages": [[0.0, 0.5, 0.5]], "token_loss_mask": [[0, 1, 1]]}
    chat = [{"role": "user", "content": PROMPT}, {"role": "assistant", "content": CALL}]
    chat.append({"role": "environment", "content": "Lost"})
    saved(tmp_path / "train_data_step3.jsonl", [train])
    saved(tmp_path / "val_data_step3.jsonl", [{"content": [chat], "rewards": [0.0], "idx": 0}])
    trained, evaluated = read(tmp_path)
    assert [each["role"] for each in trained.messages] == ["system", "user", "assistant", "tool", "assistant"]
    assert (results(trained), trained.step, trained.reward, trained.advantage) == (
        [("get_order", "Shipped")],
        3,
        1,
        0.5,
    )
    assert (results(evaluated), evaluated.step) == ([("get_order", "Lost")], None)
    assert evaluated.task_id == f"eval/{trained.task_id}" and formats_in(tmp_path) == {"NeMo RL"}


def test_nemo_rl_with_no_text_says_what_to_give(tmp_path):
    with pytest.raises(CallgymError, match="logged no text"):
        read(saved(tmp_path / "train_data_step1.jsonl", [{"rewards": [1.0], "input_lengths": [9], "idx": 0}]))
