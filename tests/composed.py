"""Finding composed tasks by what they are made of, so that a test holds when the parts or the draws change."""

from functools import cache

import callgym


@cache
def suite_of(name, split="train", level=None):
    return callgym.load(name, split=split, level=level, size=3000)


@cache
def task_with(name, *parts, level=1, split="train", plain=True):
    """The suite, and its first task of a level that has these parts, such as `act:cancel_order`.

    With `plain`, it has no feature but those named, and the user leaves nothing unsaid.
    """
    suite = suite_of(name, split, level)
    for task in suite.tasks:
        extra = {each for each in task.parts if each.startswith("feature:")}.difference(parts)
        waits = task.question is not None and "feature:missing_fact" not in parts
        if set(parts) <= set(task.parts) and not (plain and (extra or waits)):
            return suite, task
    raise LookupError(f"No level {level} task of {name} has {parts}.")
