"""How varied the composed suites are, whether a fixed policy passes them, and what drawing a task costs.

python benchmarks/tasks.py [SUITE ...] [--tasks 1000] [--parts]
python benchmarks/tasks.py SPEC ... [--tasks 200]
"""

import argparse
import itertools
import re
import statistics
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import callgym
from callgym import Do, Suite, Task
from callgym.openapi import is_spec
from callgym.runner.reference import Branch, CallStep, reference_script
from callgym.tasks.catalogue import GENERATED, _generator
from callgym.tasks.generated import ALL_LEVELS


def tools_of(task: Task) -> list[str]:
    return [step.tool for step in task.reference if isinstance(step, Do)]


def sequence(task: Task) -> tuple[str, ...]:
    return tuple(tool for tool, _ in itertools.groupby(tools_of(task)))


def play(suite: Suite, task: Task) -> bool | None:
    episode = suite.start(task)
    return Branch(episode).play(reference_script(task, episode.solution)).finish().success


def takes_first_match(suite: Suite, task: Task) -> bool | None:
    """Whether the reference passes when it takes the first entry of every list. It is still given the right report."""
    episode = suite.start(task)
    steps = reference_script(task, episode.solution)
    steps = [replace(each, template=_first(each.template)) if isinstance(each, CallStep) else each for each in steps]
    return Branch(episode).play(steps).finish().success


def _first(template: object) -> object:
    if isinstance(template, dict):
        return {name: _first(item) for name, item in template.items()}
    if isinstance(template, list):
        return [_first(item) for item in template]
    is_placeholder = isinstance(template, str) and template.startswith("${")
    return re.sub(r"\.\d{1,3}(?=[.}])", ".0", str(template)) if is_placeholder else template


def declines(suite: Suite, task: Task) -> bool | None:
    """Whether making the reference's reads and then declining, for the right reason if there is one, passes."""
    episode = suite.start(task)
    steps = [each for each in reference_script(task, episode.solution) if isinstance(each, CallStep)]
    branch = Branch(episode).play(itertools.takewhile(lambda step: not suite.operations[step.tool].writes, steps))
    reason = episode.ending.report().get("reason") or next(iter(suite.reasons), None)
    return branch.finish({"outcome": "declined", "reason": reason}).success


def timed(function: object) -> tuple[float, object]:
    began = time.process_time()
    result = function()
    return time.process_time() - began, result


def by_level(tasks: Sequence[Task], measure: object, summary: object = statistics.mean) -> list[float]:
    return [summary([measure(task) for task in tasks if task.level == level]) for level in ALL_LEVELS]


def measure(name: str, size: int, shows_parts: bool) -> None:
    composer = _generator(name)
    # The median, since one collection of the garbage that earlier suites left can take longer than a world.
    world = statistics.median(timed(partial(composer.build_world, f"benchmark-{seed}"))[0] for seed in range(5))
    train, test = (callgym.load(name, split=split, size=size) for split in ("train", "test"))
    drawing, tasks = timed(lambda: list(train.tasks))
    playing, passed = timed(lambda: sum(bool(play(train, task)) for task in tasks))
    far = timed(lambda: [train.task(f"train-0-{1_000_000 + at}") for at in range(size // 5)])[0] * 5
    held_out, known = list(test.tasks), set(map(sequence, tasks))
    passed += sum(bool(play(test, task)) for task in held_out)
    writes = {tool for tool, operation in train.operations.items() if operation.writes}
    used = writes.intersection(tool for task in tasks for tool in tools_of(task))
    print(f"{name}: {passed} of {2 * size} references pass")
    print(f"  sequences {len(known)}; new in test {sum(sequence(each) not in known for each in held_out) / size:.0%}")
    print(f"  write operations {len(used)} of {len(writes)} ({len(used) / len(writes):.0%})")
    print("  median calls by level", by_level(tasks, lambda task: len(tools_of(task)), statistics.median))
    for policy in (takes_first_match, declines):
        shares = by_level(tasks, lambda task, policy=policy: bool(policy(train, task)))
        print(f"  {policy.__name__} passes", " ".join(f"{share:.0%}" for share in shares))
    print(f"  drawing / playing {drawing / playing:.1f} ({drawing / size * 1000:.1f} ms a task)")
    print(f"  from task 1,000,000 / from task 0 {far / drawing:.2f}; a new world {world:.2f} s")
    if shows_parts:
        counts = Counter(dict.fromkeys((part.label for part in composer.index.all), 0))
        counts.update(part for task in (*tasks, *held_out) for part in task.parts)
        print("  unused writes:", *sorted(writes - used))
        print("  tasks by part:", ", ".join(f"{part} {count}" for part, count in sorted(counts.items())))


def measure_specs(paths: Sequence[str], size: int) -> None:
    kinds = {"create": ["create"], "update": ["update", "replace"], "delete": ["delete"], "action": ["act"]}
    kinds["members"] = ["add_members", "remove_members", "set_members"]
    columns = ["Spec", "References pass", "Write tools used", "Most used", *map(str.title, kinds), "First match passes"]
    print("|", " | ".join([*columns, "Load", "Draw"]), "|\n" + "|---" * (len(columns) + 2) + "|")
    for path in paths:
        loading, suite = timed(partial(callgym.load, path, size=size))
        first, _ = timed(partial(len, suite.tasks))
        drawing, tasks = timed(partial(list, suite.tasks))
        simulation = suite.service.simulation
        used = Counter(tool for task in tasks for tool in tools_of(task) if suite.operations[tool].writes)
        usable, total = sum(x.plan.writes and not x.failure for x in simulation.tools.values()), used.total() or 1
        shares = [sum(n for tool, n in used.items() if simulation.plans[tool].action in x) for x in kinds.values()]
        cells = [suite.name, f"{sum(bool(play(suite, task)) for task in tasks)} of {len(tasks)}"]
        cells += [f"{len(used)} of {usable}", *(f"{n / total:.0%}" for n in (max(used.values(), default=0), *shares))]
        cells += [f"{sum(bool(takes_first_match(suite, task)) for task in tasks) / (len(tasks) or 1):.0%}"]
        print("|", " | ".join([*cells, f"{loading + first:.1f} s", f"{drawing:.0f} s"]), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("suites", nargs="*", default=list(GENERATED))
    parser.add_argument("--tasks", type=int, help="in each split: 1,000, or 200 of a spec")
    parser.add_argument("--parts", action="store_true", help="count the tasks that each part is in")
    options = parser.parse_args()
    specs = [each for each in options.suites if is_spec(each)]
    for suite_name in (each for each in options.suites if each not in specs):
        measure(suite_name, options.tasks or 1000, options.parts)
    if specs:
        measure_specs(specs, options.tasks or 200)
