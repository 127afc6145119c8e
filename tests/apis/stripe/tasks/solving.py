"""Playing a task's reference with some calls changed."""

from callgym import Do
from tests.talking import failing
from tests.tasks.endings import reported


def faults_of(suite, task, **instead):
    """The kinds of check that fail when `instead[tool](call, arguments)` runs in place of each call of a tool.

    Tools go by their names without `stripe_`. `call(tool, **arguments)` returns the body of a call that must succeed.
    """
    episode = suite.start(task)

    def call(tool, /, **arguments):
        result = episode.call(f"stripe_{tool}", arguments)
        assert result.ok, result.text
        return result.body

    steps = [(each.tool.removeprefix("stripe_"), each.arguments) for each in episode.solution.steps if type(each) is Do]
    assert set(instead) <= {tool for tool, _ in steps}
    for tool, arguments in steps:
        instead[tool](call, dict(arguments)) if tool in instead else call(tool, **arguments)
    rollout = reported(episode)
    assert rollout.success is (not failing(rollout))
    return failing(rollout)


def sending(tool, *without, **more):
    """A change for `faults_of`: the same call, with other arguments."""
    return {tool: lambda call, sent: call(tool, **{k: v for k, v in sent.items() if k not in without} | more)}


def skipping(tool):
    return {tool: lambda call, sent: None}
