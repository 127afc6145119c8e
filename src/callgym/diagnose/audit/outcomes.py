"""Success, pass^k, the kinds of group, and the tasks that fail most."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from callgym.diagnose.audit.result import Groups, TaskRecord
from callgym.diagnose.audit.table import Table
from callgym.diagnose.statistics import Estimate, Floats, Mask

MAX_K = 64
_WORST = 10


def pass_hat_k(table: Table, counted: Mask) -> list[Estimate]:
    """The mean over tasks of `C(successes, k) / C(trials, k)`, for each k that at least half of the tasks allow.

    Only the trials of one step are drawn together, since the policy changes between steps. Where some tasks have under
    k trials, pass^k is pass^(k-1) times the ratio of the two on the other tasks, so that it never rises with k. That
    is the product-limit estimate (Kaplan and Meier, 1958).
    """
    counted = counted & np.isfinite(table.success)
    keys = table.tasks.of * (len(table) + 1) + np.unique(table.steps, return_inverse=True)[1]
    _, first, cells = np.unique(keys[counted], return_index=True, return_inverse=True)
    trials, successes = np.bincount(cells), np.bincount(cells, table.success[counted])

    def by_task(values: Floats | Mask) -> Floats:
        return np.bincount(table.tasks.of[counted][first], values, table.tasks.count).astype(np.float64)

    chance, estimates, sums = np.ones(len(trials)), list[Estimate](), list[Floats]()
    for drawn in range(min(MAX_K, int(np.median(trials))) if len(trials) else 0):
        enough = trials > drawn
        if (trials == drawn).any() or not drawn:
            if chance.any() and not chance[enough].any():
                break
            sums += [by_task(chance * enough)] * 2
        chance = chance * np.maximum(successes - drawn, 0) / np.maximum(trials - drawn, 1)
        sums[-2] = by_task(chance * enough)
        estimates.append(table.tasks.estimate(_product, *sums, informative=by_task(enough) > 0).as_share())
    return estimates


def _product(*sums: Floats) -> Floats:
    """The product of the ratios of each pair in turn, with 0 / 0 as 0."""
    return np.asarray(np.prod(np.nan_to_num(np.divide(sums[::2], sums[1::2])), axis=0))


def count_groups(table: Table) -> Groups:
    def differing(labels: Sequence[int]) -> int:
        return int(table.differ(labels).sum())

    groups, rows = table.groups, table.rows
    return Groups(
        total=int(groups.compared.sum()),
        all_fail=int(groups.all_fail.sum()),
        all_pass=int(groups.all_pass.sum()),
        mixed=int(groups.mixed.sum()),
        single=int((groups.scored == 1).sum()),
        mixing_policies=differing([row.policy for row in rows]),
        mixing_users=differing([row.user for row in rows]),
        differing_openings=differing([row.opening for row in rows]),
    )


def worst_tasks(table: Table, names: Sequence[tuple[str | None, str]]) -> list[TaskRecord]:
    """The lowest success first and, where that ties, the most failures."""
    trials = Counter(row.task for row in table.rows if row.success is not None)
    failures: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for row in table.rows:
        if row.failure:
            failures[row.task][row.failure] += 1
    ranked = sorted(failures, key=lambda task: (-failures[task].total() / trials[task], -trials[task]))
    return [
        TaskRecord(*names[task], trials[task], trials[task] - failed.total(), failed.most_common(1)[0][0])
        for task in ranked[:_WORST]
        if (failed := failures[task])
    ]
