"""Composed tasks for the assistant in Larkspur Labs' Slack workspace."""

from callgym.apis.slack.service import service
from callgym.apis.slack.tasks.kinds import parts
from callgym.apis.slack.tasks.workspace import ASSISTANT, build_world
from callgym.sim.state.world import DEFAULT_NOW
from callgym.tasks.composer.suite import api_suite

NOW = f"It is Thursday 15 January 2026, 09:00 UTC (Unix time {DEFAULT_NOW}). Dates and times are in UTC."
RULES = f"""\
- In Slack you are {ASSISTANT}. Put the whole of a message in `text`, and mention a person by id, as <@U0123ABCD>.
- A later reply in a Slack thread overrides an earlier one. Its owner is whoever took or was given it last. To pin, \
edit or react to a thread is to do so to its first message.
- Project channels are those named proj-. Join one only if the job needs you in it, and then stay there."""
POLICY = f"You are the assistant in Larkspur Labs' Slack workspace. {NOW}\n\n{RULES}"

generator = api_suite(__name__, service, parts, build_world, POLICY, version=3)
