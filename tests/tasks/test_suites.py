"""What every composed suite promises. `benchmarks/tasks.py` gives the figures, on 1,000 tasks of each split."""

import itertools
import random
import re
import statistics
from contextlib import suppress

import pytest

import callgym
from callgym import Do, Propose
from callgym.runner.reference import Branch, CallStep, reference_script
from callgym.tasks.catalogue import GENERATED, _generator
from callgym.tasks.composer.levels import LEVELS, draw_requests
from callgym.tasks.composer.parts import is_held_out
from callgym.tasks.generated import UnsuitableDraw

pytestmark = pytest.mark.parametrize("name", GENERATED)
SIZES = pytest.mark.parametrize("size", [5, pytest.param(100, marks=pytest.mark.slow)])


def tools_of(task):
    return [step.tool for step in task.reference if isinstance(step, Do)]


def sequence(task):
    return tuple(tool for tool, _ in itertools.groupby(tools_of(task)))


@SIZES
@pytest.mark.parametrize("split", ["train", "test"])
def test_the_reference_passes_under_any_seed_and_in_the_compact_view(name, split, size):
    suite = callgym.load(name, split=split, size=size)
    for seed, task in enumerate(suite.tasks):
        episode = suite.start(task, seed=seed, compact=bool(seed % 2))
        rollout = Branch(episode).play(reference_script(task, episode.solution)).finish()
        assert rollout.success and all(call.ok for call in rollout.calls), (task.id, rollout.explain())


@SIZES
def test_no_task_can_be_solved_without_reading(name, size):
    """Either a call needs a value that only a result shows, or the goal fails an agent that skips the reads."""
    suite = callgym.load(name, size=size)
    for task in suite.tasks:
        episode, calls = suite.start(task), [each for each in task.reference if isinstance(each, Do | Propose)]
        needs_a_value = any(suite.operations[c.tool].writes and re.search(r"\$\{\d", str(c.arguments)) for c in calls)
        steps = [each for each in reference_script(task, episode.solution) if isinstance(each, CallStep)]
        blind = [CallStep(each.tool, each.arguments) for each in steps if suite.operations[each.tool].writes]
        assert needs_a_value or not Branch(episode).play(blind).finish().success, task.id


@pytest.mark.parametrize("count", [1, pytest.param(40, marks=pytest.mark.slow)])
def test_the_requests_of_a_task_can_be_done_in_any_order(name, count):
    composer, suite, compared = _generator(name), callgym.load(name), 0
    context = composer.context("train", 0, random.Random(0))
    while compared < count:
        with suppress(UnsuitableDraw):
            assembly = draw_requests(context, LEVELS[4])
            (task, _), (other, _) = (assembly.task(suite.policy) for _ in range(2))
            rollout = Branch(suite.start(task)).play(reference_script(other, suite.solution(other))).finish()
            assert rollout.success, (task.instruction, rollout.explain())
            compared += 1


@pytest.mark.slow
def test_the_tasks_are_varied_and_test_holds_compositions_out(name):
    train, test = (callgym.load(name, split=split, size=500) for split in ("train", "test"))
    lengths = [statistics.median(len(tools_of(t)) for t in train.tasks if t.level == level) for level in (1, 5)]
    assert lengths[0] <= 5 and lengths[1] >= 15
    if name == "onboarding":
        return
    known, writes = set(map(sequence, train.tasks)), {tool for tool, each in train.operations.items() if each.writes}
    assert len(known) >= 200 and sum(sequence(task) not in known for task in test.tasks) >= 250
    assert len(writes.intersection(tool for task in train.tasks for tool in tools_of(task))) >= 0.7 * len(writes)
    pairs = [itertools.combinations(writes.intersection(tools_of(each)), 2) for each in test.tasks if each.level >= 3]
    assert statistics.mean(any(is_held_out(*pair) for pair in each) for each in pairs) >= 0.9
