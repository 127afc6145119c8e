"""What has changed between two versions of a spec, and what that does to a simulator and its tasks."""

from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec import Struct

from callgym.errors import CallgymError
from callgym.fidelity.conformance import simulated_endpoints
from callgym.fidelity.dialects import read_any_spec
from callgym.fidelity.drift.impact import Impact, callers
from callgym.fidelity.spec_diff import Change, SpecDiff, Usage
from callgym.fidelity.vendor import find_vendor
from callgym.tasks import catalogue

_TASKS_SAMPLED = 300
"""The number of short tasks read from each built-in suite. A rare act may be missed."""


class Drift(Struct):
    service: str | None
    passed: bool
    """Whether no change is breaking or, given a service, none that reaches a simulated operation."""
    breaking: int
    operations: list[str]
    """The operations that any breaking change reaches. `stale` and `tasks` are collected in the same way."""
    stale: list[str]
    tasks: list[str]
    changes: list[Change]


def drift(old: str | Path, new: str | Path, *, service: str | None = None, suites: Sequence[str] = ()) -> Drift:
    """Compare two specs. The tasks of `suites` are searched for affected calls, as well as the built-in ones."""
    if suites and service is None:
        raise CallgymError("--suite needs --service, to say whose specs these are.")
    vendor = find_vendor(service) if service else None
    before, after = read_any_spec(old), read_any_spec(new)
    for spec in (before, after):
        if not spec.endpoints:
            raise CallgymError(f"{spec.source}: it has no operations to compare.")
    # A dialect may have its own rules of compatibility, as GraphQL does.
    own = before.derived.get("changes")
    found: Collection[tuple[Change, Usage]] = own(after) if own else SpecDiff(before, after).found.values()
    if vendor:
        if not simulated_endpoints(vendor, before):
            raise CallgymError(f"{old}: it has none of {service}'s routes. Is it that service's spec?")
        impact = Impact(vendor, before)
        built_in = [
            catalogue.load(name, size=_TASKS_SAMPLED, level=[1, 2]) for name in catalogue.suites_using(vendor.service)
        ]
        families = callers([*built_in, *map(catalogue.load, suites)])
        for change, usage in found:
            impact.mark(change, usage)
            change.tasks = sorted({task for name in change.operations for task in families.get(name, ())})
    changes = sorted((change for change, _ in found), key=lambda x: (not x.breaking, not x.stale, x.where, x.kind))
    breaking = [change for change in changes if change.breaking]
    operations, stale, tasks = (
        sorted({name for change in breaking for name in getattr(change, field)})
        for field in ("operations", "stale", "tasks")
    )
    return Drift(service, not (operations if vendor else breaking), len(breaking), operations, stale, tasks, changes)
