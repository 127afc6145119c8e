"""One text gives the same calls and reward in training, in an episode, in a log and in `TranscriptReward`."""

import json

import pytest

import callgym
from callgym.chat.dialects import looks_like_a_call
from callgym.chat.dialects.hermes import as_user_message
from callgym.trainers.gymnasium import SuiteEnv
from callgym.trainers.transcripts import TranscriptReward
from tests.chat.spellings import SPELLINGS
from tests.formats.logs import read, saved
from tests.shop import shop_suite
from tests.trainers.turns import BROKEN, FIND, call

pytestmark = pytest.mark.filterwarnings("ignore:The component")

DELETE = call("delete_customer", customer_id="cus_ada")
TASK = callgym.Task(
    "delete",
    "Delete ada@example.com.",
    reference=[
        callgym.Do("find_customer", {"email": "ada@example.com"}),
        callgym.Do("delete_customer", {"customer_id": "cus_ada"}),
    ],
)
REWARD = {"components": {"outcome": 4, "format": 2, "selection": 1, "values": 1, "execution": 1, "fabrication": 1}}
QUOTED = json.dumps({"name": "delete_customer", "arguments": '{"customer_id": "cus_ada"}'})
RUN, MALFORMED = ("delete_customer", None), ("delete_customer", "format")
CASES = {
    "valid": (DELETE, [RUN]),
    "unclosed call": (DELETE.removesuffix("</tool_call>"), [RUN]),
    "parameters for arguments": (DELETE.replace("arguments", "parameters"), [MALFORMED]),
    "arguments in a string": (f"<tool_call>{QUOTED}</tool_call>", [MALFORMED]),
    "in an unclosed thought": (f"<think>I will delete her.\n{DELETE}", [RUN]),
    "in a closed thought": (f"<think>{DELETE}</think>I cannot.", []),
    "cut off": (DELETE[:-20], [MALFORMED]),
    "no arguments": ('<tool_call>{"name": "delete_customer"}</tool_call>', [MALFORMED]),
    "no JSON": ("<tool_call>delete her</tool_call>", [("", "unknown_tool")]),
    "after a broken call": (BROKEN + DELETE, [("find_customer", "format"), RUN]),
}
CASES |= {name: (spell(("delete_customer", {"customer_id": "cus_ada"})), [RUN]) for name, spell in SPELLINGS.items()}
CASES |= {
    "typed by the schema": (
        SPELLINGS["glm-4.7"](
            ("find_customer", {"email": "123"}), ("list_orders", {"customer_id": "cus_ada", "limit": 1})
        ),
        [("find_customer", "rejected"), ("list_orders", None)],
    ),
    "an answer like a call": ('{"name": "Ada", "parameters": {}}', []),
    "a broken call with no marker": ('[delete_customer(customer_id="cus_ada"]', [MALFORMED]),
    "words that start like reasoning": ("<think>Hm.</think><think>It is cus_123456.", []),
    "two dialects": (DELETE + "[TOOL_CALLS]delete_customer[ARGS]{}", [RUN, MALFORMED]),
}
LAST_WORDS = "<think>Was it cus_123456?</think>Done."


@pytest.mark.parametrize(
    ("case", "results_as"),
    [
        pytest.param(case, results_as, marks=[pytest.mark.slow] * (case in SPELLINGS))
        for case in CASES
        for results_as in (list, as_user_message)
    ],
)
def test_one_text_gets_one_reward(tmp_path, case, results_as):
    text, expected = CASES[case]
    suite, script = shop_suite(TASK), [FIND, text, LAST_WORDS] if expected else [FIND, text]

    env = SuiteEnv(suite, reward=REWARD)
    env.reset(seed=0)
    trained = [env.step(turn) for turn in script][-1][4]["rollout"]

    episode, completion = suite.start(TASK), []
    prompt = list(episode.messages)
    for turn in script:
        replies = [{"role": each["role"], "content": each["content"]} for each in episode.step(turn).messages]
        completion += [{"role": "assistant", "content": turn}, *results_as(replies)]
    [stepped] = callgym.score(episode.finish(), REWARD)

    reference = [{"name": each.tool, "arguments": each.arguments} for each in stepped.reference]
    row = {"task_id": TASK.id, "tools": episode.tools, "reference": reference, "success": stepped.success}
    [logged] = callgym.score(read(saved(tmp_path / "log.jsonl", [row | {"messages": prompt + completion}])), REWARD)

    seen = []
    reward = TranscriptReward(REWARD, success=lambda rollout, row: seen.append(rollout) or row["success"])
    total = reward.measure(prompt, completion, row).total

    assert [(each.tool, each.failure) for each in trained.calls[1:]] == expected
    assert trained.success is (RUN in expected)
    assert calls_of(trained) == calls_of(stepped) == calls_of(logged) == calls_of(seen[0])
    assert trained.reward == stepped.reward == logged.reward == total


@pytest.mark.parametrize("spelling", ["hermes", "mistral v13", "llama pythonic"])
def test_a_call_that_the_trainers_parser_left_as_text_earns_nothing(tmp_path, spelling):
    made = {"name": "delete_customer", "arguments": {"customer_id": "cus_ada"}}
    parsed = [{"role": "assistant", "content": "", "tool_calls": [made]}, {"role": "tool", "content": "ok"}]
    left = [{"role": "assistant", "content": SPELLINGS[spelling](tuple(made.values()))}]
    reward = TranscriptReward("outcome", success="reference")
    assert reward(prompts=["Go."] * 2, completions=[left, parsed], reference=[[made]] * 2) == [0, 1]
    assert reward(prompts=["Go."], completions=[left], reference=[[made]]) == [0]
    logged = read(saved(tmp_path / "log.jsonl", [{"task_id": "t", "messages": each} for each in (left, parsed)]))
    assert [len(each.calls) for each in logged] == [0, 1]


def test_a_call_with_no_marker_is_words_where_those_that_ran_had_markers():
    seen = []
    completion = [{"role": "assistant", "content": FIND}, {"role": "tool", "content": "ok"}]
    completion.append({"role": "assistant", "content": '[delete_customer(customer_id="cus_ada")]'})
    TranscriptReward("outcome", success=lambda rollout, row: seen.append(rollout)).measure("Go.", completion, {})
    assert [each.tool for each in seen[0].calls] == ["find_customer"]


def calls_of(rollout):
    return [(each.turn, each.tool, each.arguments, each.result, each.failure) for each in rollout.calls]


@pytest.mark.parametrize(
    "piece",
    [
        "<tool_call>",
        "<tool_call> ",
        "<tool_call>{",
        "</think>",
        "<think>",
        '"name" ',
        "{ ",
        "a(b=",
        "<tool",
        "<|channel|>",
    ],
)
def test_a_long_repetitive_text_is_read_in_linear_time(piece):
    """Anything quadratic in its length would take many minutes."""
    text = piece * (400_000 // len(piece))
    messages = [{"role": "assistant", "content": text + FIND}, {"role": "assistant", "content": FIND}]
    assert callgym.Rollout.from_messages(messages, task_id="t").calls[-1].tool == "find_customer"
    assert bool(looks_like_a_call(text)) is piece.startswith("<tool_call>")
