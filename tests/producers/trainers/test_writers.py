"""Reading what the producers' own packages write."""

import asyncio
import json

from tests.formats.logs import conversation, read, saved
from tests.formats.producers.trainers import CALL, KEY, assert_no_key, formats_in, results

RESULTS = [("get_order", '{"status": "pending"}'), ("cancel_order", "Error: too late")]


def test_verifiers(tmp_path):
    import verifiers.v1 as vf
    from verifiers.v1 import graph, trace, types
    from verifiers.v1.configs.agent import WireAgentConfig
    from verifiers.v1.utils.trace_store import append_trace

    def played(score, rewrites):
        task = trace.TraceTask(type="Task", data=vf.TaskData(idx=3, prompt="Cancel A1"))
        made = vf.Trace(task=task, agent=trace.AgentInfo(config=WireAgentConfig(model="m")), ok=True)
        chat = [types.UserMessage(content="Cancel A1")]
        for name, result in [*RESULTS, (None, None)]:
            calls = name and [types.ToolCall(id=name, name=name, arguments="{}")]
            reply = types.AssistantMessage(content="Next", tool_calls=calls)
            response = types.Response(id="r", created=0, model="m", message=reply, finish_reason="stop")
            node = graph.prepare_turn(made, chat, [types.Tool(name=each) for each, _ in RESULTS]).commit(response)
            made.calls.append(trace.ModelCall(node=node, usage=types.Usage(prompt_tokens=9, completion_tokens=4)))
            # A harness that rewrites its history makes the trace branch.
            chat.append(types.AssistantMessage(tool_calls=calls) if rewrites else reply)
            chat += [types.ToolMessage(tool_call_id=name, content=result)] if name else []
        made.record_reward("right", score, weight=0.5)
        made.record_reward("neat", 1.0, weight=0.25)
        return made

    traces = [played(1.0, False), played(0.0, True), played(0.0, False)]
    traces[2].record_error(RuntimeError(KEY))
    for each in traces:
        asyncio.run(append_trace(tmp_path, each, asyncio.Lock(), env="orders"))
    rollouts = read(tmp_path, success_key="right")
    assert [each.num_branches for each in traces] == [1, 3, 1] and formats_in(tmp_path) == {"verifiers"}
    assert [each.reward for each in rollouts] == [traces[0].reward, traces[1].reward, None]
    assert [each.success for each in rollouts] == [True, False, None]
    for each in rollouts:
        assert (each.task_id, each.policy, results(each), len(each.tools)) == ("orders/3", "m", RESULTS, 2)
        assert [turn.tokens for turn in each.turns] == [4, 4, 4]
    assert_no_key(tmp_path)


def test_the_agents_sdk(tmp_path):
    from agents import Agent, Runner, function_tool
    from agents.testing import ScriptedModel, assistant_message, function_call

    @function_tool
    def get_order(id: str) -> str:
        return f"{id} has shipped"

    calls = [function_call("get_order", {"id": id}, call_id=id) for id in ("A1", "A2")]
    agent = Agent(name="shop", tools=[get_order], model=ScriptedModel([calls, [assistant_message("Both have.")]]))
    items = asyncio.run(Runner.run(agent, "Have A1 and A2 shipped?")).to_input_list()
    [made] = read(path := saved(tmp_path / "run.json", json.dumps(items, indent=2)))
    assert results(made) == [("get_order", "A1 has shipped"), ("get_order", "A2 has shipped")]
    assert len(made.turns) == 2 and formats_in(path) == {"OpenAI Responses"}


def test_eval_protocols_results(tmp_path):
    from eval_protocol.models import EvaluateResult, EvaluationRow, InputMetadata, Status
    from eval_protocol.types import TerminationReason

    def line(score, status):
        given = InputMetadata(row_id="r", completion_params={"model": "m", "api_key": KEY})
        row = EvaluationRow(messages=conversation(), input_metadata=given, rollout_status=status)
        row.evaluation_result = EvaluateResult(score=score)
        return row.model_dump_json(exclude_none=score == 1) + "\n"

    lines = [
        line(1, Status.rollout_finished(TerminationReason.USER_STOP)),
        line(0, Status.rollout_finished(TerminationReason.MAX_STEPS)),
        line(0, Status.rollout_error(KEY)),
    ]
    rollouts = read(path := saved(tmp_path / "results.jsonl", "".join(lines)))
    assert [(each.stop, each.success) for each in rollouts] == [
        ("completed", True),
        ("turn_cap", False),
        ("error", None),
    ]
    assert all((each.task_id, results(each)) == ("r", RESULTS) for each in rollouts)
    assert_no_key(path)


def test_eval_protocols_recording(tmp_path, monkeypatch):
    from eval_protocol.playback_policy import PlaybackPolicyBase

    monkeypatch.setenv("EP_PLAYBACK_FILE", str(path := tmp_path / "recording.jsonl"))
    for step, length in enumerate((3, 5, 6)):
        for env in 0, 1:
            PlaybackPolicyBase.log_conversation_state_for_playback(None, env, step, conversation(f"A{env}")[:length])
    assert [results(each) for each in read(path)] == [RESULTS] * 2 and formats_in(path) == {"Eval Protocol"}


def test_atropos(tmp_path):
    from atroposlib.envs.base import APIServerConfig, BaseEnv, BaseEnvConfig, ScoredDataGroup

    class Env(BaseEnv):
        get_next_item = evaluate = None

    path = tmp_path / "groups.jsonl"
    config = BaseEnvConfig(group_size=2, include_messages=True, data_path_to_save_groups=str(path), use_wandb=False)
    env = Env(config, [APIServerConfig()], testing=True)
    env.max_token_len = 1000
    env.tokenizer.decode = lambda tokens: bytes(tokens).decode()
    tokens = [*f"<|im_start|>user\nWhere is A1?<|im_end|>\n<|im_start|>assistant\n{CALL}<|im_end|>".encode()]
    group = ScoredDataGroup(tokens=[tokens] * 2, masks=[tokens] * 2, scores=[1.0, 0.0])
    asyncio.run(env.handle_send_to_api(group, do_send_to_api=False))
    env.jsonl_writer.close()
    assert [(each.success, results(each)) for each in read(path)] == [
        (ok, [("get_order", None)]) for ok in (True, False)
    ]
    assert formats_in(path) == {"Atropos"}
