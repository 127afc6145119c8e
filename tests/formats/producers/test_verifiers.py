import json

import pytest

from callgym.formats.archives import zstd
from tests.formats.logs import conversation, lines, read, saved
from tests.formats.producers.trainers import KEY, assert_no_key, formats_in, results

PROMPT, COMPLETION = conversation()[:1], conversation()[1:]
RESULTS = [("get_order", '{"status": "pending"}'), ("cancel_order", "Error: too late")]
TOOL = {"name": "get_order", "description": "", "parameters": {"type": "object"}}
METADATA = {"env_id": "orders", "model": "m", "rollouts_per_example": 2, "avg_reward": 1.0, "tools": [TOOL]}


def result(example=0, reward=1.0, **fields):
    return {"example_id": example, "prompt": PROMPT, "completion": COMPLETION, "reward": reward, "timing": {}, **fields}


def nodes(messages, parent=None, first=0):
    return [
        {"parent": first + at - 1 if at else parent, "message": each, "sampled": each["role"] == "assistant"}
        for at, each in enumerate(messages)
    ]


def trace(idx=0, **fields):
    known = {"id": f"t{idx}", "task": {"type": "Task", "data": {"idx": idx}}, "nodes": nodes(conversation())}
    return {**known, "rewards": {"right": {"score": 1.0, "weight": 1.0}}, "ok": True, **fields}


def episode(*traces, **fields):
    return {"id": "e", "env": {"id": "orders"}, "task": {"data": {"idx": 0}}, "ok": True, "traces": traces, **fields}


@pytest.mark.parametrize(
    ("row", "task"),
    [
        (
            {"id": 3, "prompt": PROMPT, "completion": COMPLETION, "task": "math", "reward": 1.0, "right": 1.0},
            "math/prompt",
        ),
        (result(3, task="default", generation_ms=5.0, right=1.0, num_turns=3.0), "3"),
        (result(3, metrics={"right": 1.0, "total_tool_calls": 2.0}), "3"),
    ],
)
def test_each_layout_of_results(tmp_path, row, task):
    [made] = read(path := saved(tmp_path / "results.jsonl", [row]), success_key="right")
    assert (made.success, made.components, results(made)) == (True, {"right": 1.0}, RESULTS)
    assert made.task_id.partition("-")[0] == task and formats_in(path) == {"verifiers"}


def test_results_with_no_example_id_are_told_apart_by_prompt(tmp_path):
    row = {"completion": "4", "answer": "4", "info": {}, "task": "math", "reward": 1.0}
    rollouts = read(saved(tmp_path / "r.jsonl", [{"prompt": each, **row} for each in ("2+2", "2+2", "1+3")]))
    assert rollouts[0].task_id == rollouts[1].task_id != rollouts[2].task_id and len(rollouts[0].turns) == 1


def test_a_plain_row_with_a_prompt_and_a_completion_is_not_claimed(tmp_path):
    row = {"id": 3, "task": "a", "prompt": PROMPT, "completion": COMPLETION, "reward": 1.0, "format_reward": 1.0}
    assert formats_in(path := saved(tmp_path / "r.jsonl", [row])) == {"chat messages"}
    assert read(path)[0].task_id == "a"


def test_steps_give_the_turns_that_the_completion_lost_and_their_tokens(tmp_path):
    chat = conversation()
    steps = [
        {"prompt": chat[:1], "completion": chat[1:2], "tokens": {"completion_ids": [1, 2]}},
        {"prompt": chat[:3], "completion": chat[3:4], "response": {"usage": {"completion_tokens": 7}}},
        {"prompt": chat[:1] + chat[3:5], "completion": chat[5:]},
    ]
    [made] = read(saved(tmp_path / "r.jsonl", [result(completion=chat[3:], trajectory=steps)]))
    assert results(made) == RESULTS and [turn.tokens for turn in made.turns] == [2, 7, None]


def test_a_schema_loses_the_nulls_that_a_data_set_pads_it_with(tmp_path):
    schema = {"properties": {"id": {"type": "string", "enum": None}, "query": None}}
    info = {"oai_tools": [{"type": "function", "function": {**TOOL, "parameters": schema}}]}
    [made] = read(saved(tmp_path / "r.jsonl", [result(info=info)]))
    assert made.tools[0]["function"]["parameters"] == {"properties": {"id": {"type": "string"}}}


def test_a_crash_is_unscored_and_a_limit_is_a_failure(tmp_path):
    rows = [
        result(reward=0.0, completion=None, error={"error": "ModelError", "error_chain_str": KEY}),
        result(reward=0.0, error="ToolParseError('bad JSON')"),
        result(reward=0.0, stop_condition="max_turns_reached"),
        result(reward=0.0, stop_condition="no_tools_called", is_truncated=True),
    ]
    path = saved(tmp_path / "r.jsonl", rows)
    assert [(each.stop, each.success, each.reward) for each in read(path)] == [
        ("error", None, None),
        *[(stop, False, 0) for stop in ("agent_error", "turn_cap", "length")],
    ]
    assert_no_key(path)


def test_the_metadata_beside_results_tells_environments_apart_and_is_no_log(tmp_path):
    for env in "orders", "refunds":
        metadata = {**METADATA, "env_id": env, "sampling_args": {"temperature": 0.7, "extra_headers": {"key": KEY}}}
        saved(tmp_path / env / "metadata.json", json.dumps(metadata))
        saved(tmp_path / env / "results.jsonl", [result(), {**result(), "completion": [3]}, result(reward=0.0)])
    rollouts = read(tmp_path, notes := [])
    assert [each.task_id for each in rollouts] == ["orders/0"] * 2 + ["refunds/0"] * 2
    assert (rollouts[0].policy, rollouts[0].settings, len(rollouts[0].tools)) == ("m", {"temperature": 0.7}, 1)
    assert sum("results.jsonl, line 2" in note for note in notes) == 2 and "metadata.json" not in str(notes)
    assert_no_key(tmp_path)


def test_calls_in_an_environments_own_syntax_do_not_refuse_the_log(tmp_path):
    said = [{"role": "assistant", "content": "SEARCH[shoes]"}, {"role": "tool", "content": "None found"}]
    [made] = read(saved(tmp_path / "r.jsonl", [result(completion=said)]), notes := [])
    assert not made.calls and made.messages[-1] == {"role": "user", "content": "None found"}
    assert "follow no call" in notes[0]


def test_a_trace_with_weights_applied_or_apart(tmp_path):
    apart = {"right": {"score": 1.0, "weight": 0.5}, "neat": {"score": 1.0, "weight": 0.25}, "late": None}
    rows = [trace(rewards={"right": 0.5, "neat": 0.25}, metrics={"won": 1.0}), trace(rewards=apart, metrics={"won": 0})]
    rollouts = read(saved(tmp_path / "traces.jsonl", rows), success_key="won")
    assert [(each.reward, each.success, results(each)) for each in rollouts] == [
        (0.75, True, RESULTS),
        (0.75, False, RESULTS),
    ]


def test_ok_is_no_verdict_and_a_retried_error_is_no_crash(tmp_path):
    errors, agent = [{"type": "ProviderError", "message": KEY}], {"config": {"model": "m", "client": {"key": KEY}}}
    rows = [
        episode(trace(rewards={"right": 0.0}, errors=errors, stop_condition="max_turns", agent=agent)),
        episode(trace(ok=False, errors=errors), ok=False),
        episode(ok=False, errors=errors),
    ]
    rollouts = read(path := saved(tmp_path / "traces.jsonl", rows))
    assert [(each.task_id, each.stop, each.success) for each in rollouts] == [
        ("orders/0", "turn_cap", False),
        *[("orders/0", "error", None)] * 2,
    ]
    assert_no_key(path)


def test_each_trained_agent_of_an_episode_is_a_rollout(tmp_path):
    agents = {"name": "proposer"}, {"name": "solver"}, {"name": "judge", "trainable": False}
    rollouts = read(saved(tmp_path / "traces.jsonl", [episode(*(trace(agent=each) for each in agents))]))
    assert [each.task_id for each in rollouts] == ["orders/0/proposer", "orders/0/solver"]


def test_a_branch_that_repeats_history_counts_each_call_once(tmp_path):
    chat = conversation()
    repeated = [{**node, "sampled": at == 4} for at, node in enumerate(nodes(chat[1:], parent=0, first=4))]
    [made] = read(saved(tmp_path / "traces.jsonl", [trace(nodes=nodes(chat[:4]) + repeated)]))
    assert results(made) == RESULTS and len(made.turns) == 3


def test_prime_rl_keeps_steps_in_folder_names_and_evaluation_out_of_the_trend(tmp_path):
    for step in 2, 10:
        saved(tmp_path / f"rollouts/step_{step}/train_rollouts.jsonl", [result(env_name="orders", advantage=0.5)])
    evaluation = saved(tmp_path / "rollouts/step_10/eval_rollouts_orders.jsonl", [result(env_name="orders")])
    saved(tmp_path / "metrics.jsonl", [{"step": 2, "loss": 0.1}] * 3)
    assert [(each.task_id, each.step, each.advantage) for each in read(tmp_path)] == [
        ("orders/0", 2, 0.5),
        ("eval/orders/0", None, None),
        ("orders/0", 10, 0.5),
    ]
    assert formats_in(tmp_path) == {"prime-rl"} and read(evaluation, step_key="eval_step")[0].step == 10


def test_prime_rls_filtered_copy_counts_only_when_given_alone(tmp_path):
    for step in 1, 2:
        saved(tmp_path / f"step_{step}/train/all/traces.jsonl", [trace(0), trace(1)])
        kept = saved(tmp_path / f"step_{step}/train/effective/traces.jsonl", [trace(1)])
    assert [each.step for each in read(tmp_path)] == [1, 1, 2, 2] and len(read(kept)) == 1


def test_prime_rls_stream_gets_advantages_from_its_annotations(tmp_path):
    run = {"type": "train", "work": {"type": "train", "step": 4}}
    chunk = lines([episode(trace(), run=run, group={"id": "g"})])
    saved(tmp_path / "traces/stream/00000.jsonl.zst", zstd.compress(chunk.encode()))
    saved(tmp_path / "traces/stream.index.jsonl", [{"line": 1}])
    saved(tmp_path / "traces/live/t9.jsonl", [trace(9)])
    saved(tmp_path / "traces/annotations/orchestrator.index.jsonl", [{"trace_id": "t0", "info": {"advantage": -0.5}}])
    [made] = read(tmp_path)
    assert (made.step, made.group, made.advantage) == (4, "g", -0.5)
    saved(tmp_path / "traces/stream/00000.jsonl", chunk)
    assert read(tmp_path) == [made]


def test_a_group_that_ends_over_two_of_prime_rls_steps_stays_one(tmp_path):
    for step in 1, 2:
        saved(tmp_path / f"step_{step}/train/all/traces.jsonl", [trace(info={"group_id": "g"})])
    assert [(each.group, each.step) for each in read(tmp_path)] == [("g", 1)] * 2
