"""What the tests of the agent harnesses' readers ask of a log."""

import json

import callgym
from tests.formats.logs import read

KEY = "sk-proj-kept-out-0123456789"


def counts(rollouts):
    """Rollouts, tasks, calls and successes."""
    tasks, calls = {each.task_id for each in rollouts}, sum(len(each.calls) for each in rollouts)
    return len(rollouts), len(tasks), calls, sum(each.success is True for each in rollouts)


def leaks(path):
    """Whether the key, which must be in the log, reaches the rollouts, the warnings or the audit."""
    notes = []
    rollouts = [each.to_json() for each in read(path, notes)]
    audit = json.dumps(callgym.audit(path, warn=notes.append).to_dict())
    return KEY in f"{rollouts} {notes} {audit}"
