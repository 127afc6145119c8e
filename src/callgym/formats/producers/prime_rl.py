"""The rollouts that prime-rl saves: verifiers' results or traces, in a folder for each step or in one stream."""

import functools
import re
from collections.abc import Iterable
from pathlib import Path

from callgym.formats.columns import Row, as_advantage
from callgym.formats.conversations import hold_out
from callgym.formats.files import decoded_at, texts
from callgym.formats.producers.verifiers import VerifiersFormat
from callgym.rollout import Rollout

_IN_A_STEP = re.compile(
    r"/step_(?P<step>\d+)/(?:(?P<kind>train|eval)(?:_rollouts[^/]*|/(?P<subset>all|effective)/[^/]+)"
    r"|(?:[^/]+/)?[^/]+)$"
)
_ABOUT_THE_STREAM = re.compile(r"/traces/(?:stream\.index\.jsonl|(?:annotations|live)/.+)$")


class PrimeRlFormat(VerifiersFormat):
    name = "prime-rl"

    def recognises(self, row: Row) -> bool:
        return super().recognises(row) and bool(
            self._place or "policy_version" in row or _run(row).get("type") == "train"
        )

    def from_file(self) -> Iterable[Rollout] | None:
        path = self._path
        if _ABOUT_THE_STREAM.search(path.as_posix()) and any(self._traces.glob("stream*")):
            return ()
        if self._place and self._place["subset"] == "effective":
            # These are the rollouts of `all` that no filter dropped, so they would count twice.
            whole = path.parent.with_name("all")
            if any(Path(each.path).absolute().parent == whole for each in self.file.summary.stretches[-2:]):
                return ()
        return None

    def placed(self, made: Rollout, row: Row) -> Rollout:
        place, run = self._place, _run(row)
        if made.step is None and place:
            made.step = int(place["step"])
        if place and place["subset"] == "all" and made.group is not None:
            # A rollout is filed under the step at which it ends, so a group may be spread over two.
            made.step = self.file.shared.setdefault(self.name, {}).setdefault(made.group, made.step)
        if made.advantage is None:
            made.advantage = self._advantages.get(made.id)
        kind = (run.get("work") or run).get("type") or row.get("kind") or (place and place["kind"])
        if kind != "eval":
            return super().placed(made, row)
        made = super().placed(made, {"eval_step": made.step, **row})
        hold_out(self.file, made, self._is_beside_training)
        return made

    @functools.cached_property
    def _path(self) -> Path:
        return self.file.path.absolute()

    @functools.cached_property
    def _place(self) -> re.Match[str] | None:
        return _IN_A_STEP.search(self._path.as_posix())

    @functools.cached_property
    def _traces(self) -> Path:
        return next((folder for folder in self._path.parents if folder.name == "traces"), self._path.parent)

    @functools.cached_property
    def _is_beside_training(self) -> bool:
        return not self._place or any(Path(self._place.string[: self._place.start()]).glob("step_*/train*"))

    @functools.cached_property
    def _advantages(self) -> dict[str | None, float | None]:
        """A trace is saved before its group is whole, so its advantage is in a later file."""
        found = {}
        for path in sorted(self._traces.glob("annotations/*.index.jsonl")):
            for line, text in texts(path, warn=self.file.warn):
                update = decoded_at(path, line, text)
                if "advantage" in update["info"]:
                    found[update["trace_id"]] = as_advantage(update["info"]["advantage"])
        return found


def _run(row: Row) -> Row:
    return row["run"] if isinstance(row.get("run"), dict) else {}
