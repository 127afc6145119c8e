"""The seeded Calendar world: the calendars of Larkspur Labs, as one manager sees them."""

import random
from datetime import date, datetime, time, timedelta
from typing import Any

from callgym.apis.calendar.service import api, records, times
from callgym.sim.state.world import World
from callgym.tasks.people import DOMAIN, TEAMS, customers, staff

ME, HOME, TODAY = f"programs@{DOMAIN}", "America/Los_Angeles", date(2026, 3, 2)
# The United States change their clocks on 8 March and Europe on 29 March. Phoenix and Kolkata never do.
ZONES = (HOME, "America/New_York", "Europe/London", "America/Phoenix", "Europe/Berlin", "Asia/Kolkata")
_TITLES = ("Design review", "Risk review", "Vendor demo", "Dry run", "Budget check", "Hiring panel", "Launch briefing")
_NAMES = ("Atlas", "Beacon", "Comet", "Falcon", "Glacier", "Harbor", "Iris", "Jade", "Kite", "Lotus", "Nova", "Onyx")
_TOPICS = ("billing", "search", "checkout", "onboarding", "reporting", "mobile app", "data centre", "help desk")
_ANSWERS = ("accepted", "accepted", "accepted", "declined", "tentative", "needsAction")


def workdays(start: int, stop: int) -> list[date]:
    return [day for ahead in range(start, stop) if (day := TODAY + timedelta(ahead)).weekday() < 5]


def at(day: date, minute: int = 0, zone: str = HOME) -> datetime:
    return datetime.combine(day, time(*divmod(minute, 60)), times.zone(zone))


def lasting(start: datetime, minutes: int) -> records.Fields:
    zone, moment = {"timeZone": str(start.tzinfo)}, int(start.timestamp())
    return {"start": times.when_like(zone, moment), "end": times.when_like(zone, moment + 60 * minutes)}


def build_world(seed: str) -> tuple[World, dict[str, Any]]:
    draw, now = random.Random(f"calendar/{seed}"), int(at(TODAY, 8 * 60).timestamp())
    colleagues, outsiders = [each.email for each in staff(seed)], [each.email for each in customers(seed)]
    first = {"accounts": [records.account(ME)], "settings": [{"id": "timezone", "value": HOME}]}
    world = World(api.service.collections.values(), first, now=now)

    def calendar(summary: str, description: str | None, owner: str = ME, zone: str = HOME) -> str:
        id = owner if summary == owner else f"c_{draw.randbytes(6).hex()}@group.calendar.google.com"
        world[api.CALENDARS].add(records.calendar(id, summary, owner, zone, description=description))
        world[api.RULES].add(records.rule(id, f"user:{owner}", "owner"))
        if owner != ME:
            world[api.RULES].add(records.rule(id, f"domain:{DOMAIN}", "reader" if description else "freeBusyReader"))
        if description or id == ME:
            looks = {"colorId": str(draw.randint(1, 24)), "defaultReminders": [{"method": "popup", "minutes": 10}]}
            world[api.ENTRIES].add(records.entry(id, selected=True, **looks))
        return id

    def event(id: str, summary: str, **fields: Any) -> None:
        fields |= {"summary": summary} | dict.fromkeys(("created", "updated"), now - 100 * times.DAY)
        world[api.EVENTS].add(records.event(draw.randbytes(8).hex(), id, world[api.CALENDARS][id]["owner"], **fields))

    def meeting(id: str, days: list[date], emails: list[str], *more: Any, **fields: Any) -> None:
        guests = [*(records.attendee(each, draw.choice(_ANSWERS)) for each in emails if each != id), *more]
        when = lasting(at(draw.choice(days), draw.randrange(9 * 60, 17 * 60, 30)), draw.choice((30, 45, 60, 90)))
        event(id, draw.choice(_TITLES), attendees=guests, **when, **fields)

    def weekly(id: str, summary: str, weekday: int, minute: int, zone: str, emails: list[str]) -> None:
        when = lasting(at(date(2026, 1, 5 + weekday), minute, zone), draw.choice((15, 30)))
        event(id, summary, recurrence=["RRULE:FREQ=WEEKLY"], attendees=list(map(records.attendee, emails)), **when)

    def project(name: str, purpose: str, followers: int) -> str:
        channel = {"id": f"{name.lower()}-sync", "resourceId": draw.randbytes(12).hex()}
        id = calendar(f"Project {name}", purpose + " Watch channel {id}, resource {resourceId}.".format(**channel))
        world[api.CHANNELS].add(channel | {"watches": "events", "calendar": id, "address": f"https://sync.{DOMAIN}"})
        members = draw.sample(draw.sample(colleagues, 6) + draw.sample(outsiders[100:], 4), 10)
        # Many followers push the members onto a second page.
        for email in [*outsiders[:followers], *members]:
            role = draw.choice(("reader", "writer", "owner" if email in colleagues else "freeBusyReader"))
            world[api.RULES].add(records.rule(id, f"user:{email}", role if email in members else "freeBusyReader"))
        for title, weekday in zip(("Team stand-up", "Leads stand-up"), draw.sample(range(5), 2), strict=True):
            zone, hour = draw.choice(list(zip(ZONES, (8, 11, 16), strict=False)))
            weekly(id, title, weekday, hour * 60 + draw.choice((15, 30)), zone, draw.sample(members, 2))
        for days in [workdays(-14, 0)] * 2 + [workdays(1, 26)] * 10:
            meeting(id, days, draw.sample(members, draw.randint(2, 4)))
        for days in [workdays(-14, 0)] + [workdays(1, 26)] * draw.randint(2, 4):
            meeting(ME, days, [*draw.sample(colleagues, 3), draw.choice(outsiders)], description=f"For Project {name}.")
        return id

    calendar(ME, None)
    for email in colleagues:
        calendar(email, None, email, draw.choice(ZONES))
        for day in draw.choices(workdays(1, 19), k=12):
            event(email, "Busy", **lasting(at(day, draw.randrange(9 * 60, 12 * 60, 30)), 60))
    for host in draw.sample(colleagues, 24):
        meeting(host, workdays(1, 26), draw.sample(colleagues, 3), records.attendee(ME))
    time_off, projects = calendar("Time off", "Who is away, and when."), []
    for place, person in enumerate([*staff(seed)[:8], *staff(seed)[-6:-4]]):
        weekly(ME, f"1:1 with {person.name}", place % 5, 540 + 75 * (place // 5), HOME, [person.email])
        for day in (draw.choice(workdays(-50, -30)), draw.choice(workdays(3, 26))):
            away = {"start": {"date": str(day)}, "end": {"date": str(day + timedelta(draw.randint(6, 20)))}}
            event(time_off, f"{person.name} away", description=person.email, **away)
    for place, (name, topic) in enumerate(zip(draw.sample(_NAMES, 8), draw.sample(_TOPICS, 8), strict=True)):
        purpose = f"For the {topic} {draw.choice(('rewrite', 'audit', 'migration', 'pilot'))} of"
        if place % 2:
            old = calendar(f"Project {name} (2025)", f"{purpose} 2025.")
            meeting(old, workdays(5, 26) if place == 3 else workdays(-90, -70), [])
        projects.append(project(name, f"{purpose} 2026.", 95 * (place % 4 == 2)))
    for team in draw.sample(TEAMS, 3):
        calendar(f"{team.title()} rota", f"For the {team} team's shifts.", draw.choice(colleagues))
    facts = {"projects": projects, "time_off": time_off, "colleagues": colleagues, "strangers": outsiders[95:100]}
    return World(api.service.collections.values(), world.records(), now=now), facts
