"""Reading the results of the first tau-bench: a list of trials."""

import functools
from collections.abc import Iterator
from typing import Any

from callgym.benchmarks.tau2.log import database_check, domain_tools
from callgym.formats.base import LogFormat
from callgym.formats.columns import Row, as_number
from callgym.formats.tools import Tools, chat_tools, reference_calls
from callgym.rollout import GoalCheck, Rollout, ToolTraits

_THINK = {
    "name": "think",
    "description": "Note down a thought. Nothing is looked up or changed.",
    "parameters": {"type": "object", "properties": {"thought": {"type": "string"}}, "required": ["thought"]},
}


class TauFormat(LogFormat):
    name, takes_keys = "tau-bench", False

    def recognises(self, row: Row) -> bool:
        return isinstance(row.get("info"), dict) and {"task_id", "reward", "traj"} <= row.keys()

    def rollouts(self, row: Row) -> Iterator[Rollout]:
        yield _rollout(row, self)


def _rollout(trial: Row, format: LogFormat) -> Rollout:
    info, reward = trial["info"], as_number(trial["reward"], "reward")
    # The benchmark parsed the calls itself, so text that only looks like a call was said to the user.
    messages = [{"tool_calls": None, **message} for message in trial["traj"]]
    domain = _domain(messages)
    tools, traits = _tools(domain)
    made = Rollout.from_messages(messages, task_id=trial["task_id"], suite=f"tau/{domain}", tools=tools, traits=traits)
    if "error" in info:
        # The benchmark gives a crash a reward of 0. Its message is left out, since it may quote an API key.
        made.stop, made.error = "error", "tau-bench stopped on an error of its own."
        return made
    made.reward = reward
    format.judge(made, "reward", reward)
    if "task" in info:
        made.reference = reference_calls([call for call in info["task"]["actions"] if call["name"] != "respond"])
    if "reward_info" in info:
        made.stop = "completed" if info["reward_info"] else "turn_cap"
    verdict = (info.get("reward_info") or {}).get("info") or {}
    if "r_actions" in verdict or verdict.get("r_outputs"):
        # Where a task has outputs, their verdict replaces the database's. If they hold, the reward still gives it.
        made.state_ok = bool(verdict.get("r_actions", made.success))
    said = [GoalCheck("said", f"says {text}", bool(held)) for text, held in verdict.get("outputs", {}).items()]
    made.goal = [*database_check(made.state_ok), *said] or None
    return made


@functools.cache
def _tools(domain: str) -> tuple[Tools | None, dict[str, ToolTraits] | None]:
    """tau2's tools for the domain, and `think`, which tau2 dropped."""
    tools, traits = domain_tools(domain)
    return tools and tools + chat_tools([_THINK]), traits and traits | {"think": ToolTraits(writes=False)}


def _domain(messages: list[dict[str, Any]]) -> str:
    """The domain in the policy's title, since the file does not name it."""
    title = str(messages[0].get("content"))[:60].lower() if messages else ""
    return next((domain for domain in ("airline", "retail") if domain in title), "unknown")
