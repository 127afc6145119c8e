"""Composed tasks about contracts, invoices and project files in a software company's Box."""

from callgym.apis.box.service import service
from callgym.apis.box.tasks.company import BOT, build_world
from callgym.apis.box.tasks.kinds import parts
from callgym.tasks.composer.suite import api_suite
from callgym.tasks.people import COMPANY

POLICY = f"""\
You work in Box for {COMPANY}, as the admin {BOT}. Today is 2026-01-15.

- A due date or expiry falls at 12:00 UTC on its day.
- Add no comment, note, description, tag or link unasked. Keep existing tags, and keep a name unless told to change it.
- A file's name can mislead. What it says inside decides. Change a file by giving it a new version.
- Some people share a name. A user's job title gives the team."""

generator = api_suite(__name__, service, parts, build_world, POLICY, version=3)
