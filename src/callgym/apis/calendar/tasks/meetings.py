"""What the user asks to have done with events and series."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import islice
from typing import Any

from callgym.apis.calendar.service import api, times
from callgym.apis.calendar.service.recurrence import recurrence_of
from callgym.apis.calendar.tasks import kinds
from callgym.apis.calendar.tasks.company import HOME, ME, TODAY, at, lasting, workdays
from callgym.apis.calendar.tasks.finders import answering, colleague_and_zone, day_name
from callgym.apis.calendar.tasks.kinds import CALENDAR, EVENT, SERIES, calendar_named, home, is_project, local, parts
from callgym.sim.api.replies import ToolError
from callgym.sim.checks import Answer
from callgym.sim.patterns import Anything, Names, Pattern
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Named, Rule
from callgym.tasks.texts import ExactText

ORGANISER = Rule(
    "not_organiser",
    "a colleague organises that event.",
    "An event that a colleague organises may only be answered: do not change, move or cancel it, or invite anyone.",
    forbids=lambda _, event: event["creator"] != ME,
)
_TITLES = ("Catch-up", "Next steps", "Handover", "Status check", "Working session", "Retrospective", "Kick-off")


class SameRecurrence(Pattern):
    """Matches any recurrence, however it is written, that gives the same instances as this rule, which must end."""

    def __init__(self, start: times.When, rule: str) -> None:
        self._start, self._rule = start, rule

    def _starts(self, lines: list[str]) -> list[int]:
        return list(islice(recurrence_of({"start": self._start, "recurrence": lines}).starts(*times.ALWAYS), 50))

    def fits(self, actual: Any, names: Names) -> bool:
        with suppress(ToolError):
            return bool(actual) and self._starts(actual) == self._starts([self._rule])
        return False

    def __repr__(self) -> str:
        return f"<the instances of {self._rule}>"


def _change(draft: Draft, event: Record, verb: str = "patch", **fields: Any) -> None:
    draft.offer("calendar_events_patch", "calendar_events_update")
    draft.write(f"calendar_events_{verb}", calendarId=home(event), eventId=event["id"], **fields)


def _timed(draft: Draft, start: datetime, minutes: int, **accepted: Any) -> Any:
    """An event's times, which the goal accepts in any zone. The end tells it from the events of other requests."""
    when, zones = lasting(start, minutes), dict.fromkeys(("start.timeZone", "end.timeZone"), Anything())
    draft.accept(api.EVENTS, {"end.dateTime": when["end"]["dateTime"], **zones, **accepted})
    return when


def _restart(draft: Draft, event: Record, start: datetime) -> None:
    _change(draft, event, **_timed(draft, start, (local(event["end"]) - local(event["start"])).seconds // 60))


def _new_event(draft: Draft, calendar: str, guests: list[str]) -> tuple[Any, int, str]:
    """A new event's arguments but for its times, its length, and the words for it."""
    draft.claim(title := draft.one(_TITLES))
    draft.shown_by("calendar_events_list", calendarId=calendar, q=title)
    fields = {"calendarId": calendar, "summary": ExactText(title), "attendees": [{"email": each} for each in guests]}
    return fields, (minutes := draft.one((20, 30, 45, 60))), f'a {minutes}-minute "{title}"'


@parts.act(EVENT, rules=[ORGANISER], each=True)
def cancel_event(draft: Draft, event: Named) -> str:
    _change(draft, event, "delete")
    return f"{draft.say('cancel', 'call off', 'scrap')} {event}"


@parts.act(EVENT, rules=[ORGANISER])
def reschedule(draft: Draft, event: Named) -> str:
    start, when = draft.value("time", 0, [])
    draft.require(start not in (local(event["start"]), local(event["end"])))
    _restart(draft, event, start)
    return f"{draft.say('reschedule', 'rebook', 'rearrange')} {event} to start at {when}"


@parts.act(EVENT, rules=[ORGANISER], each=True)
def invite(draft: Draft, event: Named) -> str:
    (email, who), guests = draft.value("colleague"), [each["email"] for each in event["attendees"]]
    draft.require(email not in (*guests, event["calendar"]))
    leaving = draft.one((None, draft.one(each for each in guests if each != ME)))
    draft.shown_by("calendar_events_get", calendarId=home(event), eventId=event["id"])
    _change(draft, event, attendees=[{"email": each} for each in (*guests, email) if each != leaving])
    words = draft.say(f"invite {who} to {event}", f"add {who} to {event}", f"make {who} a guest of {event}")
    return f"{words}, in place of {leaving}" if leaving else words


@parts.act(EVENT, rules=[ORGANISER], each=True, refusable=True)
def move_event(draft: Draft, event: Named) -> str:
    target = draft.one(each for each in draft.facts["projects"] if each != event["calendar"])
    where = calendar_named(draft, target)
    _change(draft, event, "move", destination=target)
    return f"{draft.say('move', 'transfer', 'shift')} {event} over to {where}"


@parts.act(EVENT, when=lambda _, event: event["creator"] != ME)
def answer_invitation(draft: Draft, event: Named) -> str:
    answer, word = draft.one((("accepted", "yes"), ("declined", "no"), ("tentative", "maybe")))
    draft.shown_by("calendar_events_get", calendarId="primary", eventId=event["id"])
    _change(draft, event, attendees=[{"email": ME, "responseStatus": answer}])
    return f"{draft.say('answer', 'RSVP', 'reply')} {word} to {event}"


@parts.act(EVENT, when=lambda _, event: event["creator"] == ME)
def book_meeting(draft: Draft, event: Named) -> str:
    draft.require(guests := [x for x in answering(event, "accepted") if x in draft.facts["colleagues"]])
    fields, minutes, what = _new_event(draft, "primary", guests)
    (start, when), who = draft.value("time", minutes, guests), f"everyone from Larkspur who has accepted {event}"
    draft.write("calendar_events_insert", **fields, **_timed(draft, start, minutes))
    return f"{draft.say('book', 'set up', 'schedule')} {what} on my calendar with {who}, starting at {when}"


@parts.act(CALENDAR, when=is_project)
def add_event(draft: Draft, calendar: Named) -> str:
    (fields, minutes, what), (start, when) = _new_event(draft, calendar["id"], []), draft.value("time", 0, [])
    span, where = _timed(draft, start, minutes, summary=fields["summary"]), f"{calendar}, starting at {when}"
    if uid := draft.one(("", f"{draft.random.randbytes(4).hex()}@partner.example")):
        draft.write("calendar_events_import", iCalUID=uid, **fields, **span)
        return f"import {what} of {draft.say('a partner', 'our agency', 'a vendor')}'s (iCalUID {uid}) into {where}"
    line = f"{fields['summary'].text} on {local(span['start']):%Y-%m-%d at %H:%M} for {minutes} minutes"
    draft.offer("calendar_events_insert")
    draft.write("calendar_events_quick_add", calendarId=calendar["id"], text=line)
    return f"{draft.say('put', 'create', 'enter')} {what} on {where}"


@parts.act(CALENDAR, when=is_project)
def start_series(draft: Draft, calendar: Named) -> str:
    (email, who, zone), count = colleague_and_zone(draft), draft.random.randint(5, 10)
    fields, minutes, what = _new_event(draft, calendar["id"], [email])
    start = at(draft.one(workdays(1, 12)), draft.random.randrange(14 * 60, 18 * 60, 30), zone)
    when, rule = lasting(start, minutes), f"RRULE:FREQ=WEEKLY;COUNT={count}"
    draft.accept(api.EVENTS, {"recurrence": SameRecurrence(when["start"], rule)})
    draft.write("calendar_events_insert", recurrence=[rule], **fields, **when)
    how = f"weekly from {day_name(start)}, {count} times in all, always at {start:%H:%M} in their time zone"
    return f"{draft.say('set up', 'start', 'schedule')} {what} series on {calendar}, inviting {who}: {how}"


def _instances(draft: Draft, series: Record, first: date, stop: date) -> Any:
    bounds = kinds.watch(draft, home(series), at(first), at(stop), series["id"])
    shown = draft.read("calendar_events_instances", calendarId=home(series), eventId=series["id"], **bounds)["items"]
    return [series | each for each in shown]


def _occurrence(draft: Draft, series: Named) -> tuple[Any, str]:
    monday = TODAY + timedelta(weeks=draft.random.randint(1, 4))
    return _instances(draft, series, monday, monday + timedelta(7))[0], f"{series} in the week of {day_name(monday)}"


@parts.act(SERIES)
def delay_occurrence(draft: Draft, series: Named) -> str:
    (found, which), minutes = _occurrence(draft, series), draft.one((15, 30, 45, 90))
    _restart(draft, found, local(found["start"]) + timedelta(minutes=minutes))
    return f"{draft.say('delay', 'postpone', 'push back')} {which} by {minutes} minutes, for that week only"


@parts.act(SERIES)
def tell_local_time(draft: Draft, series: Named) -> str:
    (found, which), (_, who, zone) = _occurrence(draft, series), colleague_and_zone(draft)
    draft.require(zone not in (HOME, series["start"]["timeZone"]))
    draft.answer(Answer("local_time", f"{local(found['start'], zone):%H:%M}", "As HH:MM, on the 24-hour clock."))
    return f"{draft.say('tell me', 'work out', 'let me know')} when {which} starts, in the time zone of {who}"


@parts.act(SERIES, when=lambda _, series: series["calendar"] == ME, hard=True)
def cancel_during_leave(draft: Draft, series: Named) -> str:
    where = calendar_named(draft, time_off := draft.facts["time_off"])
    (leave,) = kinds.events(draft, time_off, q=series["attendees"][0]["email"])
    for each in _instances(draft, series, *(date.fromisoformat(leave[side]["date"]) for side in ("start", "end"))):
        _change(draft, each, "delete")
    return f"{draft.say('cancel', 'call off', 'drop')} {series} just for the days of their next leave (see {where})"


@parts.act(SERIES)
def end_series(draft: Draft, series: Named) -> str:
    start, when = draft.value("time", 0, [])
    draft.require(start.date() > TODAY + timedelta(6) and start.weekday() != local(series["start"]).weekday())
    rule = f"RRULE:FREQ=WEEKLY;UNTIL={start.astimezone(UTC):%Y%m%dT%H%M%SZ}"
    draft.accept(api.EVENTS, {"recurrence": SameRecurrence(series["start"], rule)})
    _change(draft, series, recurrence=[rule])
    return f"{draft.say('end', 'shorten', 'wind up')} {series}, keeping only its occurrences before {when}"
