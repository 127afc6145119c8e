"""A retail task on the server, in which a write needs the user's yes."""

from functools import cache

from tests.composed import task_with


@cache
def _task():
    suite, task = task_with("retail", "act:cancel_order")
    return task.id, suite.solution(task).calls, suite.start(task).ending.report()


def cancellation(client):
    """A new episode, and the reference's reads, its write and its report."""
    id, calls, report = _task()
    *reads, write = ({"name": call.tool, "arguments": dict(call.arguments)} for call in calls)
    return client.start(suite="retail", task=id), reads, write, report
