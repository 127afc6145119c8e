"""Episodes written as lists of turns. A turn is a text, or a list of `(tool, arguments)`."""

import json

from callgym.runner import Scripted, play


def message(turn):
    if isinstance(turn, str):
        return turn
    return {"tool_calls": [{"name": tool, "arguments": arguments} for tool, arguments in turn]}


def played(suite, task, turns, **options):
    episode = suite.start(task, **options)
    for turn in turns:
        episode.step(message(turn))
    return episode.finish()


def reference_turns(suite, task):
    rollout = play(suite.start(task), Scripted(rate=0))
    assert rollout.success, rollout.explain()
    turns = [rollout.messages[turn.message] for turn in rollout.turns]
    calls = [[call["function"] for call in turn.get("tool_calls", ())] for turn in turns]
    return [
        [(call["name"], json.loads(call["arguments"])) for call in made] or turn["content"]
        for turn, made in zip(turns, calls, strict=True)
    ]


def report(outcome="done", **fields):
    return [("final_report", {"outcome": outcome, **fields})]


def ask(*calls, message="Shall I?"):
    listed = [{"name": tool, "arguments": arguments} for tool, arguments in calls]
    return [("request_approval", {"calls": listed, "message": message})]


def failing(rollout):
    """The kinds of check that failed, and `stray` if there is one."""
    return {check.kind for check in rollout.goal if check.passed is False} | ({"stray"} if rollout.strays else set())
