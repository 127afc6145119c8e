"""Ways to see whether a spec's task is fair, which do not rest on how it was made."""

import json

from callgym.runner.reference import Branch, reference_script
from callgym.sim.state.frozen import to_text
from callgym.sim.task import Do, Propose
from callgym.values.walk import nodes


def writes_of(suite, task):
    return [step.tool for step in task.reference if isinstance(step, Do) and suite.operations[step.tool].writes]


def passes(suite, task):
    episode = suite.start(task)
    return Branch(episode).play(reference_script(task, episode.solution)).finish().success


def unknowable(suite, task):
    """The texts in the reference's calls that are in no words, no schema and no earlier result."""
    known = [task.instruction, *task.user.answers, *(x.reply for x in task.reference if isinstance(x, Propose))]
    found, solution = [], suite.solution(task)
    for call, result in zip(solution.calls, solution.results, strict=True):
        schema = to_text(suite.operations[call.tool].tool)
        for _, value in nodes(call.arguments, ()):
            texts = value.split(",") if isinstance(value, str) else []
            forms = ((each, json.dumps(each, ensure_ascii=False)[1:-1]) for each in texts)
            found += [x for x, y in forms if not any(x in each or y in each for each in (*known, schema))]
        known.append(result.text)
    return found


def passes_backwards(suite, task):
    """Whether the writes pass in the opposite order. None if the task has talk, or a write that needs another."""
    if task.user.answers or task.user.consents or "act:create_and_link" in task.parts:
        return None
    episode = suite.start(task)
    calls = episode.solution.calls
    for call in [*(x for x in calls if not x.writes), *(x for x in reversed(calls) if x.writes)]:
        episode.call(call.tool, call.arguments)
    episode.call("final_report", episode.ending.report())
    return episode.finish().success
