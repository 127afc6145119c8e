"""Eval Protocol's evaluation rows, and its recordings, which repeat the conversation so far at each step."""

import math
from collections.abc import Iterator
from typing import Any

from callgym.formats.base import LogFormat
from callgym.formats.columns import USUAL_KEYS, Row, as_name, as_number, sampling_settings
from callgym.formats.conversations import rollout_of
from callgym.formats.responses import function_tools
from callgym.rollout import Rollout, Stop

_ROW_KEYS = ("input_metadata", "evaluation_result", "rollout_status")
_OUTCOME_KEYS = frozenset((*USUAL_KEYS["reward"], *USUAL_KEYS["success"]))
# gRPC's OK, and Eval Protocol's own FINISHED and RUNNING. Old versions have words.
_HEALTHY = (0, 100, 101, "finished", "running", "stopped", None)
_STOPS: dict[Any, Stop] = {
    **dict.fromkeys(("stop", "user_stop", "control_plane_signal"), "completed"),
    **dict.fromkeys(("error", "skippable_error", "non_skippable_error"), "error"),
    "max_steps": "turn_cap",
    "length": "length",
}


class EvalProtocolFormat(LogFormat):
    name, has_plain_chats = "Eval Protocol", True
    _recorded: dict[Any, Row] | None = None

    def recognises(self, row: Row) -> bool:
        # It keeps its scores inside objects, so a row with one of its own is a chat row.
        if "messages" not in row or not _OUTCOME_KEYS.isdisjoint(row):
            return False
        if isinstance(about := row.get("metadata"), dict) and "control_plane_summary" in about:
            return True
        if isinstance(result := row.get("evaluation_result"), dict) and "is_score_valid" in result:
            return True
        return _is_recorded(row) or (isinstance(given := row.get("input_metadata"), dict) and "row_id" in given)

    def rollouts(self, row: Row) -> Iterator[Rollout]:
        if not _is_recorded(row):
            yield self._evaluated(row)
            return
        self._recorded = recorded = self._recorded or {}
        held, now = recorded.get(row["env_index"]), (int(row["step"]), len(row["messages"]))
        recorded[row["env_index"]] = row
        # A later run appends to the file, and counts its environments from 0 again.
        if held and now <= (int(held["step"]), len(held["messages"])):
            yield from self.file.attempt(self._recording, held)

    def remaining(self) -> Iterator[Rollout]:
        recorded, self._recorded = self._recorded or {}, None
        return self.file.each(recorded.values(), "environment", self._recording)

    def _recording(self, row: Row) -> Iterator[Rollout]:
        made = rollout_of(self.file, row["messages"])
        made.task_id = self.file.columns.label(row, "task") or ""
        # Many environments pay 0 at every step and are judged afterwards, so this is no reward.
        steps = [each.get("control_plane_step") or each.get("metadata") or {} for each in row["messages"]]
        paid = [as_number(step.get("reward"), "reward") for step in steps]
        if any(each is not None for each in paid):
            made.components = {"control_plane_reward": math.fsum(filter(None, paid))}
        yield self.finished(made, row)

    def _evaluated(self, row: Row) -> Rollout:
        given, result, status = (row.get(key) or {} for key in _ROW_KEYS)
        ran, settings = row.get("execution_metadata") or {}, given.get("completion_params") or {}
        made = rollout_of(self.file, row["messages"], _stop(status, ran))
        made.id, made.task_id = as_name(ran.get("rollout_id")), as_name(given.get("row_id")) or ""
        made.policy, made.settings = as_name(settings.get("model")), sampling_settings(settings)
        made.tools = function_tools(row.get("tools"))
        if not made.error and (result.get("error") or not result.get("is_score_valid", True)):
            made.error = "The log says that its score is not valid."
        metrics = result.get("metrics") or {}
        made.components = {name: as_number(metric["score"], name) for name, metric in metrics.items()} or None
        about = row["metadata"] if isinstance(row.get("metadata"), dict) else {}
        made.reward = None if made.error else as_number(result.get("score", about.get("total_reward")), "score")
        return self.finished(made, row, ("success", about["success"]) if "control_plane_summary" in about else None)


def _is_recorded(row: Row) -> bool:
    return "env_index" in row and "step" in row


def _stop(status: Row, ran: Row) -> Stop | None:
    if status.get("code", status.get("status")) not in _HEALTHY:
        return "error"
    told = (status, *(detail.get("metadata") or {} for detail in status.get("details") or ()))
    return _STOPS.get(next(filter(None, (each.get("termination_reason") for each in told)), ran.get("finish_reason")))
