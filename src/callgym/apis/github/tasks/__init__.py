"""Composed tasks about the issues, pull requests, branches and files of a software company."""

from callgym.apis.github.service import service
from callgym.apis.github.tasks.company import BOT, ORG, build_world
from callgym.apis.github.tasks.kinds import parts
from callgym.tasks.composer.suite import api_suite
from callgym.tasks.people import COMPANY

RULES = f"""\
- On GitHub you are the user {BOT}, and the repositories belong to the organization {ORG}.
- To change a file, open a pull request into main, with no description and not as a draft, and leave it open.
- Add no label, assignee, reviewer or comment unasked.
- Some people share a name. The bio in a GitHub profile gives the team."""
POLICY = f"You work on GitHub for {COMPANY}. Today is 15 January 2026, and dates are in UTC.\n\n{RULES}"

generator = api_suite(__name__, service, parts, build_world, POLICY, version=3)
