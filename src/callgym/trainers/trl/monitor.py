"""A training run's logs: rollouts to audit, metrics to plot, and early warnings."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from callgym import formats
from callgym.diagnose.audit.dark_room import RISKY_SHARE, AllFailShare, all_fail_share
from callgym.errors import CallgymError
from callgym.report.audit import audit
from callgym.rewards import Reward, Scores
from callgym.rollout import Rollout
from callgym.runner.versions import Edition, require_same_tasks
from callgym.sim.suite import Suite
from callgym.trainers.folders import batch_files

_WINDOW = 128
"""Rollouts between looks for a dark room. One batch is often too few to tell."""


class DarkRoomWarning(UserWarning):
    """Groups in which every rollout fails are steering the model toward something that is not success."""


class Unscored:
    """A count of unscored rollouts in a row. It stops a run that only seems to train."""

    def __init__(self) -> None:
        self._seen = self._in_a_row = 0
        self._cause: str | None = None

    def note(self, scores: Sequence[Scores]) -> None:
        self._seen += len(scores)
        for each in scores:
            self._in_a_row, self._cause = (self._in_a_row + 1 if each.total is None else 0), each.unscored
        if self._in_a_row >= _WINDOW:
            self._stop()

    def require_a_score(self) -> None:
        if 0 < self._seen == self._in_a_row:
            self._stop()

    def _stop(self) -> None:
        raise CallgymError(f"{self._in_a_row} rollouts in a row were unscored, so they taught nothing: {self._cause}")


class Monitor:
    """Saves each batch's rollouts, and audits them for a dark room as the run goes on."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._window: list[Rollout] = []

    def require_own_folder(self, suite: Suite, checkpoint: str | Path | bool | None) -> None:
        """Raise if the folder holds batches, unless they are those of the checkpoint being resumed, on this suite."""
        run = self._folder.parent
        is_resumed = checkpoint and (checkpoint is True or Path(checkpoint).resolve().parent == run.resolve())
        if batch_files(self._folder) and not is_resumed:
            raise CallgymError(
                f"{self._folder} holds the rollouts of an earlier run. Give another output_dir, or go on with that "
                "run by train(resume_from_checkpoint=True)."
            )
        for path in batch_files(self._folder)[:1]:
            if (first := formats.read(path, warn=lambda _: None)[0]).suite == suite.name:
                require_same_tasks(str(self._folder), Edition.of(first), suite, "Give another output_dir.")

    def record(self, batch: Sequence[Rollout], number: int) -> None:
        """Save a batch in a file of its own, so that a resumed run replaces the batches that it repeats."""
        formats.write(batch, self._folder / f"batch-{number:07d}.jsonl")
        self._window += batch
        if len(self._window) >= _WINDOW:
            self.look_for_a_dark_room()

    def look_for_a_dark_room(self) -> None:
        window, self._window = self._window, []
        if not window or (_all_fail_share(window).share or 0) < RISKY_SHARE:
            return
        for finding in audit(window, forks=0).findings:
            if finding.code == "dark_room":
                steps = f"steps {window[0].step} to {window[-1].step}"
                text = f"Dark room in {steps}. {finding.summary} {finding.evidence} {finding.change}"
                warnings.warn(text, DarkRoomWarning, stacklevel=2)

    def caught_up(self, reward: Reward, step: int) -> Reward:
        """The reward with the milestones that it had reached before a step, for a run that resumes there."""
        if any(phase.when for phase in reward.spec.schedule):
            for path in batch_files(self._folder):
                batch = formats.read(path, warn=lambda _: None)
                if (batch[0].step or 0) >= step:
                    break
                reward = reward.advanced(batch)
        return reward


def log_verdicts(rollouts: Sequence[Rollout], log_extra: Callable[[str, list[Any]], None]) -> None:
    """Add the task and the verdict to TRL's log of completions, so that `audit` reads it with no options."""
    log_extra("task_id", [rollout.task_id for rollout in rollouts])
    log_extra("success", [rollout.success for rollout in rollouts])
    # It tells a batch that TRL logs again from a new one that came out the same.
    log_extra("sampled_at", [rollout.step for rollout in rollouts])


def figures(batch: Sequence[Rollout]) -> dict[str, float]:
    """Means over the scored rollouts of a batch."""
    values: defaultdict[str, list[float | None]] = defaultdict(list)
    outcomes: defaultdict[str | None, list[bool]] = defaultdict(list)
    for rollout in batch:
        values["unscored"].append(rollout.reward is None)
        if rollout.reward is not None:
            values["success"].append(rollout.success)
            values["level"].append(rollout.level)
            values["turns"].append(len(rollout.turns))
            values["at_a_limit"].append(rollout.stop in ("length", "turn_cap"))
            for name, value in (rollout.components or {}).items():
                values[f"components/{name}"].append(value)
            outcomes[rollout.group] += [] if rollout.success is None else [rollout.success]
    values["mixed_groups"] += [len(set(group)) > 1 for group in outcomes.values() if len(group) > 1]
    room = _all_fail_share(batch)
    values["all_fail_groups"].append(room.all_fail / room.groups if room.groups else None)
    values["all_fail_share"].append(room.share)
    known = {name: [value for value in given if value is not None] for name, given in values.items()}
    return {f"callgym/{name}": fmean(given) for name, given in known.items() if given}


def _all_fail_share(batch: Sequence[Rollout]) -> AllFailShare:
    mass = [fmean([abs(turn.advantage or 0.0) for turn in rollout.turns] or [0.0]) for rollout in batch]
    success = [None if rollout.reward is None else rollout.success for rollout in batch]
    return all_fail_share(mass, success, [rollout.group for rollout in batch])
