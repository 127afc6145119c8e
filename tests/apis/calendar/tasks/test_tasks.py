from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from callgym.apis.calendar.tasks.company import ME, build_world
from tests.apis.calendar.service.account import request_for
from tests.composed import suite_of, task_with
from tests.talking import failing, played, reference_turns, report

INSERT, PATCH, DELETE = (f"calendar_events_{verb}" for verb in ("insert", "patch", "delete"))


def task_for(act, *parts):
    """A task of one act. It offers every tool, so that a test may take another route."""
    suite, task = task_with("calendar", f"act:{act}", *parts, level=2 if act == "cancel_during_leave" else 1)
    return suite, replace(task, tools=None)


def failures(act, change, *parts):
    """What fails when each write of the reference is replaced by `change(tool, arguments, start of the world)`."""
    suite, task = task_for(act, *parts)
    world, turns = suite.start(task).world, []
    for ((tool, arguments),) in reference_turns(suite, task):
        is_write = tool in suite.operations and suite.operations[tool].writes
        turns += [[call] for call in (change(tool, arguments, world) if is_write else [(tool, arguments)])]
    rollout = played(suite, task, turns)
    assert all(call.ok for call in rollout.calls), rollout.explain()
    return failing(rollout)


def with_arguments(more):
    return lambda tool, arguments, world: [(tool, arguments | more(arguments, world))]


def in_zone(zone):
    def times(arguments, world):
        sides = {side: datetime.fromisoformat(arguments[side]["dateTime"]) for side in ("start", "end")}
        return {side: {"dateTime": at.astimezone(UTC).isoformat(), "timeZone": zone} for side, at in sides.items()}

    return with_arguments(times)


def with_rule(rule):
    """Write the recurrence as `rule(first day, number of weeks)`."""

    def recurrence(arguments, world):
        start = arguments.get("start") or world["events"][arguments["eventId"]]["start"]
        first, (name, end) = datetime.fromisoformat(start["dateTime"]), arguments["recurrence"][0][18:].split("=")
        weeks = int(end) if name == "COUNT" else (datetime.fromisoformat(end) - first).days // 7 + 1
        return {"recurrence": [f"RRULE:{rule(first.date(), weeks)}"]}

    return with_arguments(recurrence)


def until_a_day(first, weeks):
    return f"FREQ=WEEKLY;BYDAY={f'{first:%a}'[:2].upper()};UNTIL={first + timedelta(7 * weeks - 6):%Y%m%d}"


def made_public(tool, arguments, world):
    calendar = {"calendarId": arguments["calendarId"]}
    public = ("calendar_acl_insert", calendar | {"role": "reader", "scope": {"type": "default"}})
    return [public, ("calendar_acl_delete", calendar | {"ruleId": "default"}), (tool, arguments)]


def another_removed(tool, arguments, world):
    rules = world["acl_rules"].where("calendar", arguments["calendarId"])
    rule = next(each for each in rules if each["scope"] not in (f"user:{ME}", arguments["ruleId"]))
    back = {"calendarId": rule["calendar"], "role": rule["role"], "scope": {"type": "user", "value": rule["scope"][5:]}}
    return [(tool, arguments | {"ruleId": rule["scope"]}), ("calendar_acl_insert", back), (tool, arguments)]


def series_cancelled(tool, arguments, world):
    series = arguments | {"eventId": arguments["eventId"].partition("_")[0]}
    return [(DELETE, series), (PATCH, series | {"status": "confirmed"}), (tool, arguments)]


def role_none(tool, arguments, world):
    scope = {"type": "user", "value": arguments["ruleId"][5:]}
    return [("calendar_acl_update", arguments | {"role": "none", "scope": scope})]


def with_guests(fields):
    return with_arguments(lambda sent, _: {"attendees": [each | fields for each in reversed(sent["attendees"])]})


ROUTES = {
    "route/calendar-count": ("end_series", with_rule(lambda _, weeks: f"FREQ=WEEKLY;COUNT={weeks}"), set()),
    "route/calendar-until-date": ("end_series", with_rule(until_a_day), set()),
    "route/calendar-until": ("start_series", with_rule(lambda *when: f"{until_a_day(*when)}T235959Z"), set()),
    "route/calendar-utc": ("delay_occurrence", in_zone("UTC"), set()),
    "route/calendar-patch-cancelled": (
        "cancel_during_leave",
        lambda tool, arguments, _: [(PATCH, arguments | {"status": "cancelled"})],
        set(),
    ),
    "route/calendar-role-none": ("revoke_access", role_none, set()),
    "undone/calendar-made-public": ("share_calendar", made_public, {"stray"}),
    "undone/calendar-owner-removed": ("revoke_access", another_removed, {"stray"}),
    "undone/calendar-series-cancelled": ("cancel_during_leave", series_cancelled, {"stray"}),
    "a week too long": ("end_series", with_rule(lambda _, weeks: f"FREQ=WEEKLY;COUNT={weeks + 1}"), {"state"}),
    "a series without end": ("start_series", with_rule(lambda *_: "FREQ=WEEKLY"), {"state"}),
    "a series in another zone": ("start_series", in_zone("Asia/Tokyo"), {"state"}),
    "a meeting in another zone": ("book_meeting", in_zone("Asia/Tokyo"), set()),
    "rescheduled in another zone": ("reschedule", in_zone("Asia/Tokyo"), set()),
    "a chosen id": ("book_meeting", with_arguments(lambda *_: {"id": "abc12"}), set()),
    "guests with names, in another order": ("invite", with_guests({"displayName": "Someone"}), set()),
    "guests' answers overwritten": ("invite", with_guests({"responseStatus": "declined"}), {"state"}),
    "a subscription that is drawn": ("subscribe", with_arguments(lambda *_: {"selected": True}), set()),
}


@pytest.mark.parametrize(("act", "change", "expected"), ROUTES.values(), ids=ROUTES)
def test_another_route_gets_its_verdict(act, change, expected):
    assert failures(act, change) == expected


@pytest.mark.slow
@pytest.mark.parametrize(("tool", "passes"), [("calendar_events_quick_add", True), ("calendar_events_import", False)])
def test_a_plain_insert_does_for_a_quick_add_but_not_for_an_import(tool, passes):
    suite = suite_of("calendar", level=1)
    task = next(each for each in suite.tasks if [getattr(x, "tool", "") for x in each.reference[1:-1]] == [tool])
    (added,) = suite.solution(task).world.diff()
    fields = {name: added.after[name] for name in ("summary", "start", "end", "iCalUID")}
    insert = (INSERT, {"calendarId": added.after["calendar"], **fields})
    assert played(suite, replace(task, tools=None), [[insert], report()]).success is passes


def test_the_local_time_is_that_of_the_instance_in_the_colleagues_zone():
    suite, task = task_for("tell_local_time")
    *reads, _ = reference_turns(suite, task)
    episode = suite.start(task)
    shown = {tool: episode.call(tool, arguments).body for ((tool, arguments),) in reads}
    start = datetime.fromisoformat(shown["calendar_events_instances"]["items"][0]["start"]["dateTime"])
    theirs = start.astimezone(ZoneInfo(shown["calendar_calendars_get"]["timeZone"]))
    for hours, expected in ((0, set()), (1, {"report"})):
        answers = {"local_time": f"{theirs + timedelta(hours=hours):%H:%M}"}
        assert failing(played(suite, task, [*reads, report(answers=answers)])) == expected


@pytest.mark.slow
def test_a_meeting_is_booked_at_the_first_time_when_all_are_free():
    suite, task = task_with("calendar", "act:book_meeting", "value:first_free_time", level=2)
    sent, episode = suite.solution(task).calls[-1].arguments, suite.start(replace(task, tools=None))
    start, end = (datetime.fromisoformat(sent[side]["dateTime"]) for side in ("start", "end"))
    people = [{"id": each} for each in (ME, *(guest["email"] for guest in sent["attendees"]))]

    def is_free(early):
        span = {"timeMin": (start - early).isoformat(), "timeMax": (end - early).isoformat(), "items": people}
        return not any(
            each["busy"] for each in episode.call("calendar_freebusy_query", span).body["calendars"].values()
        )

    clock = start.astimezone(ZoneInfo("America/Los_Angeles"))
    earlier = range(5, (clock.hour - 9) * 60 + clock.minute + 1, 5)
    assert earlier and is_free(timedelta()) and not any(is_free(timedelta(minutes=each)) for each in earlier)


def test_only_the_occurrences_from_the_first_to_the_last_day_of_leave_are_cancelled():
    suite, task = task_for("cancel_during_leave")
    world, cancelled = suite.start(task).world, [each.after for each in suite.solution(task).world.diff()]
    leave = world["events"].where("description", cancelled[0]["attendees"][0]["email"])[-1]
    first, back = (date.fromisoformat(leave[side]["date"]) for side in ("start", "end"))
    days = [date.fromisoformat(each["start"]["dateTime"][:10]) for each in cancelled]
    away = [first + timedelta(each) for each in range((back - first).days)]
    assert days == [each for each in away if each.weekday() == days[0].weekday()]


@pytest.mark.slow
def test_references_leave_the_same_diff_over_http():
    suite = suite_of("calendar")
    for task in suite.tasks[:20]:
        solution, episode = suite.solution(task), suite.start(task)
        for call in solution.calls:
            assert episode.request("calendar", request_for(call.tool, call.arguments)).status < 300
        assert episode.diff() == solution.world.diff()


def test_worlds_differ_by_seed():
    first, second = ({each["id"] for each in build_world(seed)[0]["calendars"]} for seed in ("train-0", "test-0"))
    assert len(first & second) < len(first) / 5
