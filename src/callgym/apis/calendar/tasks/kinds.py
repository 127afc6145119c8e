"""What Calendar tasks are about, and the reads that parts share."""

from datetime import datetime, timedelta
from typing import Any

from callgym.apis.calendar.service import api, times
from callgym.apis.calendar.tasks.company import HOME, ME, TODAY, at
from callgym.sim.state.frozen import Record, to_text
from callgym.tasks.composer import Draft, Kind, Parts

parts = Parts()
NOW = at(TODAY, 8 * 60)


def local(when: times.When, zone: str = HOME) -> datetime:
    return datetime.fromtimestamp(times.instant(when), times.zone(zone))


def is_project(draft: Draft, calendar: Record) -> bool:
    return calendar["id"] in draft.facts["projects"]


def home(event: Record) -> str:
    return "primary" if ME in api.calendars_of(event) else str(event["calendar"])


_READS = [f"calendar_{each}" for each in ("calendar_list_list", "events_list", "events_get", "events_instances")]
_NOTED: Any = {"tools": _READS, "note": "description"}
# The events that have guests are those on the user's own calendar and on those of current projects.
EVENT = Kind("event", api.EVENTS, where=lambda _, each: each["attendees"] and local(each["start"]) > NOW, **_NOTED)
SERIES = Kind("series", api.EVENTS, where=lambda _, each: each["recurrence"], **_NOTED)
CALENDAR = Kind("calendar", api.CALENDARS, where=lambda _, each: "For " in (each["description"] or ""), **_NOTED)


def calendar_named(draft: Draft, id: str) -> str:
    """Find a calendar in the user's list, and name it plainly: a finder's words would nest too deep to read."""
    if id == "primary":
        return "my calendar"
    draft.read("calendar_calendar_list_list")
    name = draft.get(api.CALENDARS, draft.get(api.ENTRIES, id)["calendar"])["summary"]
    return draft.say(f'the "{name}" calendar', f'the calendar "{name}"', f'the calendar named "{name}"')


def watch(draft: Draft, calendar: str, start: datetime, end: datetime | None, q: str = "") -> dict[str, str]:
    """Keep other requests off a calendar's events that are near a span and have a text. Returns the span's bounds."""
    # Stored times are in UTC, so they compare as texts. No event that a request touches lasts two hours.
    low, high = (times.format_time(int(each.timestamp())) for each in (start - timedelta(hours=2), end or NOW))

    def is_near(event: Record) -> object:
        is_within = event["recurrence"] or low <= event["start"].get("dateTime", low) < (high if end else "9999")
        return is_within and (not q or q.lower() in to_text(event).lower())

    draft.select(api.EVENTS, is_near, listing=ME if calendar == "primary" else calendar)
    return {"timeMin": start.isoformat()} | ({"timeMax": end.isoformat()} if end else {})


def events(draft: Draft, calendar: str, start: datetime = NOW, end: datetime | None = None, **search: str) -> Any:
    """Read a calendar's events in order of their start. With `end`, instances take the place of series."""
    filters = watch(draft, calendar, start, end, **search) | search | ({"singleEvents": True} if end else {})
    shown = draft.read("calendar_events_list", calendarId=calendar, **filters)["items"]
    return [draft.world[api.EVENTS].get(each["id"]) or each for each in shown]
