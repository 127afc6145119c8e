import pytest

from callgym import CallgymError
from tests.formats.logs import read, row, saved
from tests.formats.producers.trainers import CALL, KEY, assert_no_key, formats_in, results

TURNS = [("user", "Where is A1?"), ("assistant", CALL), ("user", "<tool_response>\nShipped\n</tool_response>")]
CHATML = "".join(f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in TURNS)
LLAMA = "".join(f"<|start_header_id|>{role}<|end_header_id|>\n\n{text}<|eot_id|>" for role, text in TURNS)


def group(chat, **fields):
    known = {"tokens": [[1, 2, 3]] * 2, "masks": [[-100, 2, 3]] * 2, "scores": [1.0, -1.0]}
    return {**known, "messages": chat and [chat] * 2, "generation_params": {"api_key": KEY}, **fields}


@pytest.mark.parametrize(
    "chat",
    [
        [{"role": role, "content": text} for role, text in TURNS],
        [{"role": "user", "content": CHATML}],
        "<|begin_of_text|>" + LLAMA,
        "".join(f"{role}\n{text}\n" for role, text in TURNS),
    ],
)
def test_each_row_is_a_group_of_messages_or_of_decoded_text(tmp_path, chat):
    path = saved(tmp_path / "groups.jsonl", [group(chat, advantages=[[0, 1, 1], [0, -1, -1]]), group(chat)])
    rollouts = read(path, success_threshold=1)
    assert [(each.success, each.advantage) for each in rollouts] == [
        (True, 1),
        (False, -1),
        (True, None),
        (False, None),
    ]
    assert rollouts[0].group == rollouts[1].group != rollouts[2].group
    assert results(rollouts[0]) == [("get_order", "Shipped")] and rollouts[0].messages[0]["content"] == "Where is A1?"
    assert formats_in(path) == {"Atropos"}


def test_no_key_is_kept(tmp_path):
    assert_no_key(saved(tmp_path / "groups.jsonl", [group(CHATML)]))


@pytest.mark.parametrize(
    ("logged", "cause"),
    [
        (group(None), "Set `include_messages` to true"),
        (group("Where is A1? It has shipped."), "with their roles"),
        (group(CHATML, scores=[1.0]), "1 scores for 2 conversations"),
    ],
)
def test_a_group_with_no_conversation_says_what_is_needed(tmp_path, logged, cause):
    with pytest.raises(CallgymError, match=cause):
        read(saved(tmp_path / "groups.jsonl", [logged]))


def test_a_chat_row_with_scores_is_not_claimed(tmp_path):
    assert formats_in(saved(tmp_path / "log.jsonl", [row(scores=[1, 0])])) == {"chat messages"}
