"""Ways in which the user singles out events and series, and gives a colleague or a time."""

from datetime import date, datetime, timedelta
from typing import Any

from callgym.apis.calendar.service import api
from callgym.apis.calendar.tasks.company import HOME, ME, ZONES, at, workdays
from callgym.apis.calendar.tasks.kinds import EVENT, SERIES, calendar_named, events, home, local, parts, watch
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Named
from callgym.tasks.composer.dates import spelled


def day_name(day: date) -> str:
    return spelled(day, "{weekday} {day} {month}")


def answering(event: Record, answer: str) -> list[str]:
    return [each["email"] for each in event["attendees"] if each["responseStatus"] == answer]


def _same_day(draft: Draft, event: Record) -> tuple[str, Any]:
    where, day = calendar_named(draft, home(event)), at(local(event["start"]).date())
    return f"{day_name(day)} on {where}", events(draft, home(event), day, day + timedelta(1))


@parts.finder(EVENT)
def event_by_day(draft: Draft, event: Record) -> str:
    (where, day), title = _same_day(draft, event), event["summary"]
    draft.only(event, [each for each in day if each["summary"] == title])
    return draft.say(f'the "{title}" of {where}', f"the {title.lower()} of {where}", f'the "{title}" set for {where}')


@parts.finder(EVENT)
def event_by_time(draft: Draft, event: Record) -> str:
    (where, day), start = _same_day(draft, event), local(event["start"])
    draft.only(event, [each for each in day if local(each["start"]) == start])
    return f"the {start:%H:%M} {draft.say('meeting', 'event', 'appointment')} of {where}"


@parts.finder(EVENT)
def next_event(draft: Draft, event: Record) -> str:
    where, alike = calendar_named(draft, home(event)), events(draft, home(event), q=event["summary"])
    draft.only(event, [draft.best(alike, lambda each: local(each["start"]), lowest=True)])
    return f'the {draft.say("next", "soonest upcoming", "first upcoming")} "{event["summary"]}" on {where}'


@parts.finder(EVENT, hard=True)
def event_by_refusal(draft: Draft, event: Record) -> str:
    where, guest = calendar_named(draft, home(event)), draft.one(answering(event, "declined"))
    draft.only(event, [each for each in events(draft, home(event), q=guest) if guest in answering(each, "declined")])
    return f"the upcoming meeting declined by {guest} on {where}"


@parts.finder(EVENT, hard=True)
def event_by_neighbour(draft: Draft, event: Record) -> str:
    day, start = _same_day(draft, event)[1], local(event["start"])
    other = draft.one(each for each in day if "key" in each and local(each["end"]) <= start)
    draft.require(sum(local(other["start"]) <= local(each["start"]) <= start for each in day) == 2)
    return f"the first meeting after {event_by_day(draft, other)}"


@parts.group(EVENT)
def events_of_a_project(draft: Draft) -> tuple[list[Record], str]:
    name = draft.world[api.CALENDARS][draft.one(draft.facts["projects"])]["summary"]
    return events(draft, "primary", q=name), f'each upcoming event on my calendar with the note "For {name}"'


@parts.condition(EVENT)
def clashes(draft: Draft, event: Named) -> tuple[bool, str]:
    found = events(draft, "primary", local(event["start"]), local(event["end"]))
    return any(each != event for each in found), "any other event or invitation on my calendar overlaps it"


@parts.finder(SERIES)
def series_by_title(draft: Draft, series: Record) -> str:
    where = calendar_named(draft, home(series))
    draft.only(series, events(draft, home(series), q=series["summary"]))
    return f'the "{series["summary"]}" series on {where}'


@parts.finder(SERIES)
def series_by_guest(draft: Draft, series: Record) -> str:
    where, guest = calendar_named(draft, home(series)), draft.one(series["attendees"])["email"]
    draft.only(series, [each for each in events(draft, home(series), q=guest) if each["recurrence"]])
    return f"the {draft.say('weekly', 'recurring', 'repeating')} meeting with {guest} on {where}"


@parts.value("colleague")
def typed_colleague(draft: Draft) -> tuple[str, str]:
    email = draft.one(draft.facts["colleagues"])
    return email, draft.given(email, "the colleague I have in mind")


@parts.value("colleague", hard=True)
def organiser(draft: Draft) -> tuple[str, str]:
    return (event := draft.pick(EVENT, lambda _, each: each["creator"] != ME))["creator"], f"the organiser of {event}"


@parts.value("time")
def typed_time(draft: Draft, minutes: int, guests: list[str]) -> tuple[datetime, str]:
    zone, hour = draft.one(((HOME, 9), (HOME, 13), (ZONES[1], 12), (ZONES[2], 16)))
    start = at(draft.one(workdays(1, 26)), hour * 60 + draft.one(range(0, 180, 30)), zone)
    city = f" {zone.partition('/')[2].replace('_', ' ')} time" * (zone != HOME)
    return start, draft.given(f"{start:%H:%M}{city} on {day_name(start)}", "the time I have in mind")


@parts.value("time", hard=True)
def end_of_an_event(draft: Draft, minutes: int, guests: list[str]) -> tuple[datetime, str]:
    return local((event := draft.pick(EVENT))["end"]), f"the end time of {event}"


@parts.value("time", hard=True)
def first_free_time(draft: Draft, minutes: int, guests: list[str]) -> tuple[datetime, str]:
    start = opens = at(draft.one(workdays(1, 19) if guests else ()), 9 * 60)
    for id in (ids := ["primary", *guests]):
        hours = watch(draft, id, opens, opens + timedelta(hours=9))
    found = draft.read("calendar_freebusy_query", **hours, items=[{"id": id} for id in ids], timeZone=HOME)
    for begins, ends in sorted((x["start"], x["end"]) for each in found["calendars"].values() for x in each["busy"]):
        if datetime.fromisoformat(begins) < start + timedelta(minutes=minutes):
            start = max(start, local({"dateTime": ends}))
    draft.require(opens < start and start.hour < 17)
    return start, f"the earliest time on {day_name(start)}, from 09:00 on, when they and I all show as free throughout"


def colleague_and_zone(draft: Draft) -> tuple[str, str, str]:
    email, who = draft.value("colleague")
    return email, who, draft.read("calendar_calendars_get", calendarId=email)["timeZone"]
