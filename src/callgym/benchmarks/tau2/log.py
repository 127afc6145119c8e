"""Reading the results of tau2-bench: one document with the run's settings, its tasks and its simulations."""

import functools
import importlib
from collections.abc import Iterator
from typing import Any

import msgspec

from callgym.formats.base import LogFormat
from callgym.formats.columns import Row, as_number, numbers_in, sampling_settings
from callgym.formats.tools import Tools, reference_calls
from callgym.rollout import GoalCheck, Rollout, Stop, ToolTraits

_GREETING = "Hi! How can I help you today?"
_STOPS: dict[str, Stop] = {
    "user_stop": "completed",
    "agent_stop": "completed",
    "judge_stop": "completed",
    "max_steps": "turn_cap",
    "context_window_exceeded": "length",
    "too_many_errors": "agent_error",
    "agent_error": "agent_error",
}
"""Any other reason, such as `user_error` or `infrastructure_error`, is not the agent's fault."""


class Tau2Format(LogFormat):
    """A results file is judged by its own tasks, which may be older than the benchmark's."""

    name, takes_keys = "tau2", False

    def recognises(self, row: Row) -> bool:
        return isinstance(row.get("simulations"), list)

    def rollouts(self, row: Row) -> Iterator[Rollout]:
        tasks = {str(task["id"]): task for task in row.get("tasks") or ()}
        info = row.get("info") or {}
        return self.file.each(row["simulations"], "simulation", lambda each: [self._rollout(each, info, tasks)])

    def _rollout(self, simulation: Row, info: Row, tasks: dict[str, Row]) -> Rollout:
        agent, user, environment = (info.get(f"{part}_info") or {} for part in ("agent", "user", "environment"))
        domain = str(environment.get("domain_name") or "unknown")
        tools, traits = domain_tools(domain)
        messages = _agents_view(simulation["messages"] or [])
        policy = [{"role": "system", "content": environment["policy"]}] if environment.get("policy") else []
        made = Rollout.from_messages(
            policy + messages,
            task_id=simulation["task_id"],
            id=simulation.get("id"),
            suite=f"tau2/{domain}",
            policy=agent.get("llm"),
            user=user.get("llm"),
            settings=sampling_settings(agent.get("llm_args")),
            tools=tools,
            traits=traits,
        )
        for turn, message in zip(made.turns, (each for each in messages if each["role"] == "assistant"), strict=True):
            turn.tokens = (message.get("usage") or {}).get("completion_tokens")
        if task := tasks.get(made.task_id):
            made.logged_task = task
            actions = (task.get("evaluation_criteria") or {}).get("actions") or []
            made.reference = reference_calls([action for action in actions if action.get("requestor") != "user"])
        self._add_verdict(made, str(simulation.get("termination_reason")), simulation.get("reward_info") or {})
        return made

    def _add_verdict(self, made: Rollout, reason: str, verdict: Row) -> None:
        made.stop = _STOPS.get(reason, "error")
        if made.stop == "error":
            made.error = f"tau2 ended the episode with {reason[:40]}."
            return
        made.reward = as_number(verdict.get("reward"), "reward")
        self.judge(made, "reward_info.reward", 0 if made.reward is None and made.stop != "completed" else made.reward)
        made.state_ok = (verdict.get("db_check") or {}).get("db_match")
        made.metrics = {k: v for k, v in numbers_in(verdict.get("reward_breakdown")).items() if v is not None} or None
        basis = verdict.get("reward_basis") or ("DB", "COMMUNICATE")
        goal = database_check(made.state_ok) if "DB" in basis else []
        if "COMMUNICATE" in basis:
            said = verdict.get("communicate_checks") or ()
            goal += [GoalCheck("said", f"says {check['info']}", check["met"]) for check in said]
        if "NL_ASSERTION" in basis:
            judged = verdict.get("nl_assertions") or ()
            goal += [GoalCheck("judged", check["nl_assertion"], check["met"]) for check in judged]
        made.goal = goal or None


@functools.cache
def domain_tools(domain: str) -> tuple[Tools | None, dict[str, ToolTraits] | None]:
    """The schemas and traits of a domain's tools, where callgym simulates that domain."""
    if domain not in ("airline", "retail"):
        return None, None
    operations = importlib.import_module(f"callgym.apis.{domain}.service").service.operations
    tools = [msgspec.to_builtins(each.tool) for each in operations.values()]
    return tools, {name: each.traits for name, each in operations.items()}


def database_check(matches: bool | None) -> list[GoalCheck]:
    return [] if matches is None else [GoalCheck("state", "the database is as the reference leaves it", matches)]


def _agents_view(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The messages without the fixed greeting, which no policy wrote, and without the simulated user's own calls."""
    if messages and messages[0]["role"] == "assistant" and messages[0].get("content") == _GREETING:
        messages = messages[1:]
    return [
        {"tool_calls": None, **message}
        for entry in messages
        for message in entry.get("tool_messages") or [entry]
        if message.get("requestor") != "user" and not (message["role"] == "user" and message.get("tool_calls"))
    ]
