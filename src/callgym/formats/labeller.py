"""Adding what a log leaves out about its calls: schemas, references, which tools write, and which calls failed."""

import fnmatch
import functools
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from callgym.chat.results import PLAIN_SIGNS, failure_sign
from callgym.chat.transcript import looks_like_write
from callgym.errors import CallgymError
from callgym.files.documents import read_document
from callgym.formats.files import decoded_at, texts
from callgym.formats.options import Location, ReadOptions, Warn
from callgym.formats.searches import read_searches
from callgym.formats.text_calls import settle
from callgym.formats.tools import Tools, chat_tools, reference_calls
from callgym.rollout import FINAL_REPORT, TALK_TOOLS, TALKS, Call, ReferenceCall, Report, Rollout, ToolTraits
from callgym.sim.api.arguments import Validator, parse_arguments

_TRAITS = {writes: ToolTraits(writes=writes) for writes in (True, False)}


def _document(path: Location) -> Any:
    if Path(path).suffix.lower() not in (".jsonl", ".ndjson", ".gz"):
        return read_document(Path(path))
    return [decoded_at(Path(path), line, text) for line, text in texts(Path(path))]


def _references(given: Any) -> dict[str, list[ReferenceCall]]:
    if isinstance(given, list) and all(isinstance(row, dict) and "task_id" in row for row in given):
        given = {row["task_id"]: row.get("reference", row.get("calls")) for row in given}
    if not isinstance(given, Mapping):
        raise CallgymError("the references must map each task id to a list of calls.")
    return {str(task): reference_calls(calls) for task, calls in given.items()}


def _option(given: Any, convert: Callable[[Any], Any]) -> Any:
    """An option's converted value, which may be given directly or as a file."""
    if not isinstance(given, str | os.PathLike):
        return None if given is None else convert(given)
    document = _document(given)
    try:
        return convert(document)
    except CallgymError as error:
        raise CallgymError(f"{given}: {error}") from None


@functools.lru_cache(maxsize=1024)
def _validator(schema: bytes) -> Validator | None:
    try:
        return Validator(msgspec.json.decode(schema))
    except (TypeError, ValueError):
        return None


class Labeller:
    """Sets the tools, references and traits of rollouts in place. Rollouts from a simulator are left as they are."""

    def __init__(self, options: ReadOptions, warn: Warn) -> None:
        writes = options.get("writes")
        self._patterns = None if writes is None else [writes] if isinstance(writes, str) else list(writes)
        self.tools: Tools | None = _option(options.get("tools"), chat_tools)
        self._references: dict[str, list[ReferenceCall]] | None = _option(options.get("references"), _references)
        signs = options.get("failure_signs") or ()
        self._signs = dict.fromkeys([signs] if isinstance(signs, str) else signs, False)
        """Each of the user's signs of failure, and whether any result has had it."""
        if not all(isinstance(sign, str) and sign.strip() for sign in self._signs):
            raise CallgymError("Each of `failure_signs=` must be text that is not blank, or every call would fail.")
        self._warn = warn
        self._failures: Counter[str] = Counter()
        self._listed: dict[str, bool] = {}
        self._guessed: dict[str, bool] = {}
        self._unreferenced: set[str] = set()

    def label(self, rollout: Rollout) -> Rollout:
        if rollout.diff is not None:
            return rollout
        if self.tools is not None:
            rollout.tools = self.tools
        settle(rollout)
        read_searches(rollout)
        self._mark_failures(rollout)
        if self._references is not None:
            rollout.reference = self._references.get(rollout.task_id, rollout.reference)
            if rollout.reference is None:
                self._unreferenced.add(rollout.task_id)
        offered = {tool.get("function", tool).get("name"): tool for tool in rollout.tools or ()}
        offered |= {tool["function"]["name"]: tool for tool in rollout.found_tools or () if offered}
        traits = rollout.traits or {}
        steps: Sequence[Call | ReferenceCall] = [*rollout.calls, *(rollout.reference or ())]
        if self._patterns is not None:
            traits = {name: msgspec.structs.replace(old, writes=self._is_listed(name)) for name, old in traits.items()}
        for name in dict.fromkeys(step.tool for step in steps if step.tool not in traits):
            known = next((step.writes for step in steps if step.tool == name and step.writes is not None), None)
            # A reference never holds a call to the user, so a tool of that name in one is the log's own.
            talks = name in TALK_TOOLS and all(each.tool != name for each in rollout.reference or ())
            talks = talks and not self._is_listed(name)
            traits = {**traits, name: TALKS if talks else _TRAITS[self._writes(name, offered, known)]}
        rollout.traits = traits or None
        for step in steps:
            step.writes = traits[step.tool].writes
        for call in rollout.calls:
            if call.failure in ("rejected", "format") and offered:
                _classify(call, offered.get(call.tool))
        if rollout.report is None and traits.get(FINAL_REPORT) == TALKS:
            rollout.report = _report(rollout.calls)
        return rollout

    def _mark_failures(self, rollout: Rollout) -> None:
        """Fail the calls that have one of the user's signs, and count those that were failed by a built-in one."""
        for sign in self._signs:
            for message in rollout.messages:
                if message["role"] == "tool" and sign in message["content"]:
                    message["is_error"] = self._signs[sign] = True
            for call in rollout.calls:
                if call.ok and sign in (call.result or ""):
                    call.ok, call.failure = False, "rejected"
        if failed := [call.result for call in rollout.calls if call.failure == "rejected" and call.result]:
            flagged = {message["content"] for message in rollout.messages if message.get("is_error")}
            self._failures.update(filter(None, (failure_sign(result) for result in failed if result not in flagged)))

    def _is_listed(self, name: str) -> bool:
        if name not in self._listed:
            self._listed[name] = any(fnmatch.fnmatchcase(name, pattern) for pattern in self._patterns or ())
        return self._listed[name]

    def _writes(self, name: str, offered: Mapping[str, Any], known: bool | None) -> bool:
        if self._patterns is not None:
            return self._is_listed(name)
        hints = offered.get(name, {}).get("annotations")
        if isinstance(hints, dict) and {"readOnlyHint", "destructiveHint"} & hints.keys():
            return not hints.get("readOnlyHint")
        if known is not None:
            return known
        guess = looks_like_write(name)
        if name and (name in offered or not offered):
            self._guessed[name] = guess
        return guess

    def report(self) -> None:
        """Say what was guessed, and which of the user's options found nothing."""
        if self._guessed:
            writes, reads = ([name for name, guess in self._guessed.items() if guess == kind] for kind in (True, False))
            self._warn(
                f"Guessed from their names that these tools write: {_short_list(writes)}; and that these only read: "
                f"{_short_list(reads)}. If that is wrong, list the tools that write with `writes=`."
            )
        if not PLAIN_SIGNS.issuperset(self._failures):
            kinds = ", ".join(f"{count:,} like {kind}" for kind, count in self._failures.most_common())
            self._warn(
                f"Guessed from how their results begin that these calls failed: {kinds}. If others failed too, name "
                "text that their results hold with `failure_signs=`."
            )
        if unseen := [sign for sign, was_seen in self._signs.items() if not was_seen]:
            self._warn(f"`failure_signs=` names text that is in no result of the logs: {_short_list(unseen)}.")
        unused = [each for each in self._patterns or () if not fnmatch.filter(self._listed, each)]
        if self._listed and unused:
            self._warn(f"`writes=` names tools that the logs never call: {_short_list(unused)}.")
        if self._unreferenced:
            self._warn(f"`references=` has no calls for these tasks: {_short_list([*self._unreferenced])}.")


def _report(calls: list[Call]) -> Report | None:
    """The first `final_report` that a simulator would take: not refused, alone in its turn, and of our form."""
    for call in calls:
        if call.tool == FINAL_REPORT and call.ok is not False and sum(each.turn == call.turn for each in calls) == 1:
            with suppress(ValueError):
                if report := Report.from_arguments(parse_arguments(call.arguments)):
                    return report
    return None


def _classify(call: Call, tool: Mapping[str, Any] | None) -> None:
    """Set why a call failed, where the schemas show it. As in the simulator, an unknown tool comes first."""
    if tool is None:
        call.failure = "unknown_tool"
        return
    if call.failure == "format":
        return
    validator = _validator(msgspec.json.encode(tool.get("function", tool).get("parameters") or {}))
    try:
        if validator is not None and not validator.is_valid(parse_arguments(call.arguments)):
            call.failure = "schema"
    except ValueError:
        call.failure = "format"


def _short_list(names: list[str]) -> str:
    shown = ", ".join(name[:80] for name in sorted(names)[:40]) or "none"
    return shown + (f" and {len(names) - 40} more" if len(names) > 40 else "")
