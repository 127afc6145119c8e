"""Which rollouts a report holds in full: all of them or, of a large log, whole groups in order of interest."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, zip_longest

from callgym.diagnose.forks import Blame, first_wrong_call, first_wrong_step
from callgym.errors import CallgymError
from callgym.report.archive import Archive
from callgym.report.document import document
from callgym.report.evidence import Evidence
from callgym.report.selections import Selection
from callgym.rollout import Rollout

MAX_CHARACTERS = 200_000_000
"""The most text that is held in full, however well it compresses, since a search has to unpack all of it."""
_FORKED = 300
"""How many failures, beside the audit's own sample, get their first wrong step from forks. Each takes milliseconds."""
_GOLDEN = 0.6180339887
"""Sorted by the fractions of its multiples, any first few numbers are spread evenly over them all."""


def filled_archive(evidence: Evidence, selections: Mapping[str, Selection], room: int) -> Archive:
    """An archive of at most `room` bytes."""
    groups = list(_within_the_limit(evidence, _ranked(evidence, selections)))
    found, archive, blamer = evidence.keeper.fetch([*chain(*groups)]), Archive(room), _Blamer(evidence)
    for members in groups:
        rollouts = [(at, rollout) for at in members if (rollout := found.get(at)) is not None]
        archive.lost += len(members) - len(rollouts)
        if not archive.add({at: document(each, at, evidence, blamer.blame(at, each)) for at, each in rollouts}):
            break
    archive.close_block()
    return archive


def _ranked(evidence: Evidence, selections: Mapping[str, Selection]) -> list[list[int]]:
    """The members of each group. First come the groups that findings cite, one of each finding's in turn.

    Then come those of every other selection in turn, spread over the log so that all its steps have some.
    """
    rows, members = evidence.audited.rows, defaultdict(list)
    for position, row in enumerate(rows):
        members[row.group].append(position)
    cited, others = list[list[int]](), list[list[int]]()
    for key, selection in selections.items():
        groups = list(dict.fromkeys(rows[position].group for position in selection.positions))
        spread = sorted(groups, key=lambda group: group * _GOLDEN % 1)
        if key.startswith("finding:"):
            # Its first rollouts are the ones that the terminal names.
            cited.append([*groups[:20], *spread])
        else:
            others.append(spread)
    in_turn = chain(*zip_longest(*cited), *zip_longest(*others), members)
    return [members[group] for group in dict.fromkeys(in_turn) if group is not None]


def _within_the_limit(evidence: Evidence, groups: list[list[int]]) -> Iterator[list[int]]:
    """The groups that fit. One that is a large share of the log, as when no task is named, is split up."""
    left, labels = MAX_CHARACTERS, evidence.keeper.labels
    for members in groups:
        for start in range(0, len(members), 256):
            part = members[start : start + 256]
            if (size := sum(labels[position].characters for position in part)) <= left:
                left -= size
                yield part


class _Blamer:
    """Finds the first wrong step of failures: on forks for the first few, if the audit could run any."""

    def __init__(self, evidence: Evidence) -> None:
        self._known, self._simulators = evidence.audited.blames, evidence.simulators
        self._left = _FORKED if any(blame.method == "forks" for blame in self._known.values()) else 0

    def blame(self, position: int, rollout: Rollout) -> Blame | None:
        if position in self._known:
            return self._known[position]
        if rollout.success is False and rollout.diff is not None and self._left:
            self._left -= 1
            with suppress(CallgymError):
                return first_wrong_call(self._simulators.playback(rollout))
        return first_wrong_step(rollout)
