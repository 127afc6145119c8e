"""Composed tasks of scheduling and sharing for a manager at Larkspur Labs, in the weeks when the clocks change."""

from callgym.apis.calendar.service import service
from callgym.apis.calendar.tasks.company import ME, build_world
from callgym.apis.calendar.tasks.kinds import parts
from callgym.tasks.composer.suite import api_suite

POLICY = f"""\
You manage the Google Calendar account of {ME} at Larkspur Labs. It is Monday 2 March 2026, 08:00, in their time \
zone, America/Los_Angeles. Days and times are in that zone unless a request says otherwise.

- "My calendar" is the primary one. A colleague's own calendar has their address as its id, and is in their time zone.
- Cancelling an event, and renaming or deleting a calendar, are for everyone. A rescheduled event keeps its length.
- Add no guest, note or reminder that was not asked for. The user is never listed as a guest of their own event.
- Change or cancel one occurrence of a series through that instance, not through the series' recurrence.
- Answer an invitation by setting the user's responseStatus. Do not delete it."""

generator = api_suite(__name__, service, parts, build_world, POLICY, version=3)
