"""Telling a logged group that really holds several tasks from a group number that the log merely uses again."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from statistics import mean, median, mode

from callgym.diagnose.audit.rows import Row
from callgym.diagnose.statistics import MIN_TASKS

_Part = list[int]
"""The positions of the rollouts that share a task, a step and a group's label."""


def join_mixed_groups(rows: Sequence[Row], labels: Mapping[int, Hashable]) -> None:
    """Give one number to the rollouts of each logged group that holds several tasks.

    Rows come with a group for each task, since many logs number groups within a task or a batch. `labels` has the
    label and step of each such group that the log names.
    """
    by_label: defaultdict[Hashable, defaultdict[int, _Part]] = defaultdict(lambda: defaultdict(list))
    for position, row in enumerate(rows):
        if row.group in labels:
            by_label[labels[row.group]][row.group].append(position)
    groups = [list(parts.values()) for parts in by_label.values()]
    shared = [parts for parts in groups if len(parts) > 1]
    if not shared or len(groups) == 1:
        return
    is_mixed = _by_advantages(rows, shared)
    if is_mixed is None:
        is_mixed = _by_layout(rows, shared, [len(parts[0]) for parts in groups if len(parts) == 1])
    for parts in shared if is_mixed else ():
        for position in _joined(parts):
            rows[position].group = rows[parts[0][0]].group


def _by_advantages(rows: Sequence[Row], shared: list[list[_Part]]) -> bool | None:
    """Whether the advantages cancel over whole labels and not over their parts. None if they do not show."""

    def cancelling(sets: list[_Part]) -> float | None:
        given = ([each.advantage or 0.0 for at in members if (each := rows[at].logged)] for members in sets)
        cancel = [abs(sum(values)) < 0.05 * max(map(abs, values)) for values in given if any(values)]
        return mean(cancel) if cancel else None

    of_parts = cancelling([part for parts in shared for part in parts])
    if of_parts is None:
        return None
    if of_parts >= 0.8:
        return False
    return True if of_parts < 0.5 and (cancelling([*map(_joined, shared)]) or 0) >= 0.8 else None


def _by_layout(rows: Sequence[Row], shared: list[list[_Part]], unshared: list[int]) -> bool:
    """Whether the parts look like fragments of one group, and not like whole groups that got the same number."""
    parts = [part for each in shared for part in each]
    sizes, wholes = [*map(len, parts)], [*map(_joined, shared)]
    tasks: defaultdict[int | None, set[int]] = defaultdict(set)
    for row in rows:
        tasks[row.step].add(row.task)
    # A number that is unique only within a task is used by every task of its step.
    used_by_all = [each for each in shared if len(each) == len(tasks[rows[each[0][0]].step])]
    is_per_task = len(used_by_all) >= len({rows[each[0][0]].step for each in shared}) / 2
    if mean(sizes) < 1.4:
        return True
    # Parts that add up to just the size of the other groups are one group, whichever tasks they are of.
    if len(unshared) >= 2 * len(shared) and _commonest(unshared) >= 0.9 and {*map(len, wholes)} == {mode(unshared)}:
        return True
    if len(used_by_all) == len(shared) == len(tasks):
        return False
    if len(unshared) >= len(shared) and mean(sizes) < 0.75 * median(unshared) and not is_per_task:
        return True
    if len(shared) >= MIN_TASKS and _commonest([*map(len, wholes)]) >= 0.9 and _commonest(sizes) < 0.6:
        return True
    if mean(map(_is_unbroken, wholes)) < 0.8:
        return False
    return mean(map(_is_unbroken, parts)) < 0.8 or not (is_per_task or len(parts) > 3 * len(shared))


def _joined(parts: list[_Part]) -> _Part:
    return sorted(position for part in parts for position in part)


def _is_unbroken(positions: _Part) -> bool:
    return positions[-1] - positions[0] < len(positions)


def _commonest(sizes: list[int]) -> float:
    return Counter(sizes).most_common(1)[0][1] / len(sizes)
