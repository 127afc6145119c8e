"""Fitting a reward to the evidence in rollouts."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack, get_args

import numpy as np

from callgym.diagnose.audit.rows import RowBuilder
from callgym.diagnose.audit.table import Table
from callgym.diagnose.calibrate.fit import Extra, Fitter, Rule
from callgym.diagnose.calibrate.result import Calibration, Weight, is_unedited
from callgym.diagnose.calibrate.terms import scale, weights
from callgym.diagnose.source import Source, rollouts_from
from callgym.errors import CallgymError, suggestion
from callgym.files.writing import require_replaceable
from callgym.formats import ReadOptions
from callgym.formats.summary import LogSummary
from callgym.rewards.analysis import TIERS
from callgym.rollout import Rollout
from callgym.sim.suite import Suite
from callgym.tasks.catalogue import DataPaths

_NO_VERDICT = (
    " No rollout has a verdict. If the log holds one, name it with `success_key=` or `reward_key=`. A rollout that "
    "stopped on an error has none."
)


def calibrate(
    rollouts: Source | None = None,
    *,
    out: str | Path | None = None,
    force: bool = False,
    rule: Rule = "within_task",
    seed: int = 0,
    data: DataPaths = None,
    suite: Suite | None = None,
    agent: Any = None,
    user: Any = None,
    group: int = 8,
    rounds: int = 3,
    **reading: Unpack[ReadOptions],
) -> Calibration:
    """Fit a reward: the outcome, plus at most three dense components that go with success and cannot be farmed.

    Args:
        rollouts: Rollouts, or the paths of logs. They may be left out if there is a `suite`.
        out: The reward file to write, ending in `.toml`. It is checked before any work is done.
        force: Replace `out` even if it is not an earlier, unedited calibration.
        rule: `within_task`, or the paper's `pooled`, which task difficulty confounds.
        seed: The seed of the validation folds and of fresh rollouts.
        data: Where a benchmark's checkout is, so that its logs can be replayed in the simulator.
        suite: Collect fresh rollouts from it each round, until two rounds agree on the signs of the weights.
        agent: The agent for fresh rollouts, as for `callgym.run`. By default, the scripted one.
        user: The user for fresh rollouts, as for `callgym.run`.
        group: Fresh rollouts for each task, each round.
        rounds: The most rounds to collect.
        reading: The options of `callgym.read`.
    """
    if out is not None:
        if Path(out).suffix.lower() != ".toml":
            raise CallgymError(f"{out}: a reward file's name must end in .toml.")
        require_replaceable(Path(out), None if force else is_unedited)
    if suite is None and (rollouts is None or agent is not None or user is not None):
        raise CallgymError("Give rollouts, or a `suite=` to collect them from. A model needs the suite.")
    if rule not in get_args(Rule):
        raise CallgymError(f"There is no rule {rule!r}.{suggestion(rule, get_args(Rule))}")
    if rounds < 1:
        raise CallgymError(f"`rounds=` must be at least 1, not {rounds}.")
    builder, notes = RowBuilder(None, every_candidate=True), list[str]()
    extras: list[Extra] = []

    def refit(more: Iterable[Rollout], collected: int) -> Calibration:
        for rollout in more:
            builder.add(rollout)
            extras.append(Extra.of(rollout))
        return _calibration(Table(builder.rows), extras, rule, seed, collected, notes)

    result = refit(rollouts_from(rollouts or (), data, notes, reading, LogSummary(needs_verdicts=True)), 0)
    if suite is not None:
        from callgym.runner import run

        for done in range(rounds):
            before, result = result, refit(run(suite, agent, user=user, group=group, seed=seed + done), done + 1)
            if not result.kept_outcome and _signs(result) == _signs(before):
                break
    if not result.rollouts:
        raise CallgymError(f"There are no scored rollouts to calibrate on.{_NO_VERDICT if builder.rows else ''}")
    if out is not None:
        result.write(out, force=force)
    return result


def _signs(calibration: Calibration) -> dict[str, bool]:
    return {name: each.weight > 0 for name, each in (calibration.tiers | calibration.components).items() if each.weight}


def _calibration(
    table: Table, extras: list[Extra], rule: Rule, seed: int, rounds: int, notes: list[str]
) -> Calibration:
    fitter = Fitter(table, extras, rule)
    fit, validation = fitter.fit(np.ones(table.tasks.count, bool)), fitter.validate(seed)
    rho = fit.rho if validation.above(0) else {}
    fitted = weights(rho)
    terms = {
        name: Weight(
            fitted.get(name, 0.0),
            table.tasks.within(values, table.success),
            table.tasks.pooled(values, table.success),
            None if name in rho else fit.refused.get(name, "it did not hold up on held-out tasks"),
        )
        for name, values in fitter.measures.items()
    }
    return Calibration(
        rollouts=len(table),
        tasks=table.tasks.count,
        rounds=rounds,
        rule=rule,
        kept_outcome=not rho,
        validation=validation,
        alpha=scale(rho) if rho else 0.0,
        has_references=any(each.wanted_writes for each in extras),
        tiers={name: weight for name, weight in terms.items() if name in TIERS},
        components={name: weight for name, weight in terms.items() if name not in TIERS},
        notes=notes,
    )
