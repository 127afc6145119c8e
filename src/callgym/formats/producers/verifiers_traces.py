"""verifiers' traces, which hold messages as a tree, and the episodes that hold a trace for each agent."""

from typing import Any

from callgym.chat.messages import argument_text, token_count
from callgym.formats.base import LogFile
from callgym.formats.chat import as_context
from callgym.formats.columns import Row, as_advantage, as_name, as_number, numbers_in, sampling_settings
from callgym.formats.conversations import as_step, digest, one_advantage, rollout_of
from callgym.formats.responses import function_tools
from callgym.rollout import Rollout, Stop

_LENGTHS = ("max_input_tokens", "max_output_tokens", "max_total_tokens", "context_length", "compaction_failed")


def is_trace(row: Row) -> bool:
    return "nodes" in row and "rewards" in row and isinstance(row.get("task"), dict)


def is_episode(row: Row) -> bool:
    return "traces" in row and "ok" in row and "env" in row


def traces_in(row: Row) -> list[Row]:
    """The traces that train the policy, each with its metrics and what its episode says of it as further keys."""
    if not is_episode(row):
        return [{**numbers_in(row.get("metrics")), **row}]
    # A judge or a simulated user has a trace too. An episode that failed at the start has none.
    traces = [each for each in row["traces"] if (each.get("agent") or {}).get("trainable", True)] or row["traces"]
    traces = traces or [{"id": row.get("id"), "task": row.get("task") or {}, "nodes": [], "rewards": {}, "ok": False}]
    env = row["env"] if isinstance(row["env"], dict) else {"id": row["env"]}
    shared = {"env_name": env.get("name") or env.get("id")}
    shared |= {"group_id": row["group"]["id"]} if row.get("group") else {}
    shared |= {"run": row["run"]} if row.get("run") else {}
    shared |= {"ok": False} if row.get("errors") and not row["ok"] else {}
    has_roles = len({(each.get("agent") or {}).get("name") for each in traces}) > 1
    return [
        {**numbers_in(each.get("metrics")), **each, **shared, "role": each["agent"]["name"] if has_roles else None}
        for each in traces
    ]


def trace_rollout(file: LogFile, trace: Row) -> Rollout:
    """The rollout of one of `traces_in`."""
    nodes, calls, agent = trace["nodes"], trace.get("calls") or [], trace.get("agent") or {}
    info, run, config = trace.get("info") or {}, trace.get("run") or {}, agent.get("config") or agent
    sampled = [at for at, node in enumerate(nodes) if node.get("sampled")]
    made = rollout_of(file, _conversation(nodes, sampled[0] if sampled else len(nodes)), _stop(trace, calls))
    parts = (trace.get("env_name") or info.get("env_name"), _task(trace["task"]), trace.get("role"))
    made.id, made.task_id = as_name(trace.get("id")), "/".join(filter(None, parts))
    made.group = as_name(trace.get("group_id", info.get("group_id")))
    made.step = as_step((run.get("work") or run).get("step"))
    made.policy, made.settings = as_name(config.get("model")), sampling_settings(config.get("sampling"))
    made.tools = function_tools(trace.get("tools"))

    # A reward was first logged with its weight applied, and later as a score and a weight.
    rewards = {name: each if isinstance(each, dict) else {"score": each} for name, each in trace["rewards"].items()}
    scores = {name: as_number(each["score"], name) for name, each in rewards.items()}
    paid = [score * rewards[name].get("weight", 1) for name, score in scores.items() if score is not None]
    made.reward, made.components = sum(paid) if paid and not made.error else None, scores or None
    made.metrics = {
        name: value for name, value in numbers_in(trace.get("metrics")).items() if value is not None
    } or None

    made.advantage = as_advantage(trace.get("advantage", info.get("advantage")))
    if made.advantage is None:
        made.advantage = one_advantage([value for at in sampled for value in nodes[at].get("advantages") or ()])
    usages = {call.get("node"): call.get("usage") for call in calls}
    for turn, at in zip(made.turns, sampled, strict=True):
        usage = usages.get(at) or nodes[at].get("usage") or {}
        turn.tokens = token_count(usage.get("completion_tokens")) or sum(nodes[at].get("mask") or ()) or None
    return made


def _task(task: Row) -> str:
    data = task.get("data", task)
    named = (data.get("id"), data.get("idx"), task.get("key"), data.get("name"), task.get("hash"))
    return next((str(each) for each in named if each is not None), None) or digest(data)


def _conversation(nodes: list[Row], start: int) -> list[Any]:
    """The prompt, and then the turns of every branch in order. A branch repeats history, which is left out."""
    prompt = [node["message"] for node in nodes[:start]]
    if all(node.get("sampled") or node["message"]["role"] != "assistant" for node in nodes[start:]) and all(
        node.get("parent") == at for at, node in enumerate(nodes[1:])
    ):
        return as_context(prompt) + [node["message"] for node in nodes[start:]]
    blocks, seen = [as_context(prompt)], {argument_text(message.get("content")) for message in prompt}
    waiting: dict[str, list[Any]] = {}
    is_new = [False] * start
    for node in nodes[start:]:
        message, parent = node["message"], node.get("parent")
        if message["role"] == "tool":
            is_new.append((block := waiting.pop(message.get("tool_call_id"), None)) is not None)
            if block is not None:
                block.append(message)
            continue
        text = argument_text(message.get("content"))
        is_news = message["role"] != "assistant" and (text not in seen or (parent is not None and is_new[parent]))
        is_new.append(bool(node.get("sampled")) or is_news)
        if is_new[-1]:
            seen.add(text)
            blocks.append([message])
            waiting |= {call["id"]: blocks[-1] for call in message.get("tool_calls") or ()}
    return [message for block in blocks for message in block]


def _stop(trace: Row, calls: list[Row]) -> Stop | None:
    # With `ok`, the errors may be those of attempts that were tried again.
    if not trace.get("ok", not trace.get("errors")):
        return "error"
    condition = trace.get("stop_condition")
    endings = [each.get("finish_reason") for each in calls or trace["nodes"] if each.get("finish_reason")]
    if condition == "max_turns":
        return "turn_cap"
    if condition in _LENGTHS or endings[-1:] == ["length"]:
        return "length"
    return "completed" if condition and not condition.endswith("timeout") else None
