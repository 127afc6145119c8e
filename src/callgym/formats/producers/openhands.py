"""OpenHands' logs: a list of events, a folder with a file for each event, or an evaluation's `output.jsonl`."""

import functools
import re
from collections.abc import Iterable
from typing import Any

from callgym.formats import files
from callgym.formats.columns import Row, as_number, sampling_settings
from callgym.formats.producers.harness import ListFormat, inside, name_in
from callgym.formats.producers.openhands_events import Events, stop_for
from callgym.formats.tools import chat_tools
from callgym.rollout import Rollout

_EVENT_FILE = re.compile(r"\d+\.json|event[-_]\d+[-_][-\w]+\.json")
_LISTS = ("history", "trajectory", "events")
_VERDICTS = (
    "report.resolved",
    "test_result.report.resolved",
    "test_result.resolved",
    "test_result.result.resolved",
    "resolved",
)
_REPORTS = ("output.report.json", "report.json")


class OpenHandsFormat(ListFormat):
    """Only an evaluation has a verdict: SWE-bench's `resolved`, in the row or in the report beside the file."""

    name = "OpenHands"

    def recognises(self, row: Row) -> bool:
        if "test_result" in row:
            # An instance that crashed may have no history.
            is_ours = "history" in row or ("error" in row and "trajectory" not in row)
            return is_ours and "instance_id" in row and "messages" not in row
        if "source" in row and _is_event(row):
            return True
        is_wrapper = "history" in row or "trajectory" in row or "events" in row
        return is_wrapper and any(_is_event(inside(row, key, 0)) or _is_event(inside(row, key, 0, 0)) for key in _LISTS)

    def rollouts(self, row: Row) -> Iterable[Rollout]:
        if not _is_event(row):
            return [self._rollout(row, next(filter(None, map(row.get, _LISTS)), []))]
        path = self.file.path
        if ", item " in self.file.place.removeprefix(str(path)) or not _EVENT_FILE.fullmatch(path.name):
            return self.hold(row, self.file.place.endswith(", item 1"))
        # One event's file stands for the whole folder.
        folders = self.file.shared.setdefault(self.name, set())
        if path.parent in folders:
            return []
        folders.add(path.parent)
        others = sorted(
            (each for each in path.parent.iterdir() if _EVENT_FILE.fullmatch(each.name)), key=files.in_number_order
        )
        state = path.parent.parent / "base_state.json"
        saved = files.document(state) if state.is_file() else {}
        return [self._rollout(saved, [files.document(each) for each in others])]

    def from_items(self, items: list[Row]) -> Rollout:
        return self._rollout({}, items)

    def _rollout(self, row: Row, logged: list[Any]) -> Rollout:
        metrics = [row.get("metrics"), *(inside(row, "stats", "usage_to_metrics") or {}).values()]
        usages = [usage for each in metrics for usage in inside(each, "token_usages") or ()]
        events = Events(logged, {each.get("response_id") or "": each.get("completion_tokens") for each in usages})
        stop = "agent_error" if row.get("execution_status") == "stuck" else events.stop
        llm = inside(row, "metadata", "llm_config") or inside(row, "metadata", "llm") or inside(row, "agent", "llm")
        name, value = self._verdict(row)
        scores = (value, inside(row, "test_result", "reward"), inside(row, "test_result", "score"))
        made = events.chat.rollout(
            row.get("instance_id"),
            stop_for(row["error"]) if row.get("error") else stop,
            policy=name_in(llm, "model") or name_in(row, "metadata", "model_name") or events.model,
            settings=sampling_settings(llm),
            tools=chat_tools(events.tools) if events.tools else None,
            reward=next((as_number(each, "score") for each in scores if isinstance(each, int | float)), None),
        )
        return self.finished(made, row, None if value is None else (name, value))

    def _verdict(self, row: Row) -> tuple[str, Any]:
        for name in _VERDICTS:
            if (value := inside(row, *name.split("."))) is not None:
                # The report says "not resolved" of a patch that its own harness failed to test.
                return name, None if inside(row, *name.split(".")[:-1], "error_eval") else value
        return "resolved_ids", self._reported.get(row["instance_id"]) if "test_result" in row else None

    @functools.cached_property
    def _reported(self) -> dict[str, bool]:
        """Whether each instance was resolved, by the report on `output.jsonl`. It is not about earlier attempts."""
        path = self.file.path
        found = next((each for name in _REPORTS if (each := path.with_name(name)).is_file()), None)
        report = files.document(found) if found and path.name.removesuffix(".gz") == "output.jsonl" else None
        failed = (*(inside(report, "unresolved_ids") or ()), *(inside(report, "empty_patch_ids") or ()))
        return dict.fromkeys(failed, False) | dict.fromkeys(inside(report, "resolved_ids") or (), True)


def _is_event(value: Any) -> bool:
    if not isinstance(value, dict) or value.get("source") not in ("agent", "user", "environment", "hook"):
        return False
    if value.get("kind") is not None:
        return "timestamp" in value and "id" in value and isinstance(value["kind"], str) and value["kind"][:1].isupper()
    return ("action" in value and "args" in value) or ("observation" in value and "extras" in value)
