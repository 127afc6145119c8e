"""Tasks from real vendors' specs, with no corrections."""

from collections import Counter

import pytest

import callgym
from tests.apis.inferred.tasks.fairness import passes, passes_backwards, unknowable, writes_of

SPECS = {
    "twilio": "own-api/twilio.json.gz",
    "box": "specs/box-openapi-2026-06-29.json.gz",
    "github": "specs/github-openapi-23.0.2.json.gz",
    "stripe": "specs/stripe-spec3-2026-08-26.json.gz",
}


def mix(suite):
    """The writes of a suite's references by tool, and their share by action."""
    tools, actions = Counter(tool for task in suite.tasks for tool in writes_of(suite, task)), Counter()
    for tool, count in tools.items():
        actions[suite.service.simulation.plans[tool].action] += count / tools.total()
    return tools, actions


@pytest.mark.slow
@pytest.mark.parametrize("name", SPECS)
def test_200_tasks_use_many_write_tools_and_every_reference_passes(data, name):
    suite = callgym.load(data / SPECS[name], size=200)
    tools, actions = mix(suite)
    assert len(tools) >= 50 and max(tools.values()) <= tools.total() / 10
    assert actions["delete"] < 0.3 and min(actions["create"], actions["update"]) > 0.1
    assert [task.id for task in suite.tasks if not passes(suite, task)] == []
    assert [x.id for x in suite.tasks[:40] if unknowable(suite, x) or passes_backwards(suite, x) is False] == []
    assert max(len(task.tools) for task in suite.tasks) < 60


@pytest.mark.slow
def test_spotifys_tasks_are_a_mix(data):
    suite = callgym.load(data / "own-api" / "spotify.yaml.gz", size=30)
    _, actions = mix(suite)
    assert max(actions.values()) < 0.6 and actions.keys() >= {"update", "add_members", "remove_members"}
    assert all(passes(suite, task) for task in suite.tasks)
