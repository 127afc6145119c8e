"""Composed tasks in Larkspur Labs' Linear workspace."""

from callgym.apis.linear.service import service
from callgym.apis.linear.tasks.company import build_world
from callgym.apis.linear.tasks.kinds import parts
from callgym.tasks.composer.suite import api_suite

POLICY = """\
You are the user Assistant in Larkspur Labs' Linear workspace. Today is Thursday 15 January 2026.

- Write no comment, and set no field, that the request does not call for.
- Teams have people, states and labels of the same names. A request means those of the team concerned.
- An issue is open unless it is done, canceled, a duplicate or archived. A request means an archived issue only if \
no other fits its words. A later comment overrides an earlier one.
- Before you decline a request or answer a question, make a read that shows the `id` of the issue, comment or person."""

generator = api_suite(__name__, service, parts, build_world, POLICY, version=3)
