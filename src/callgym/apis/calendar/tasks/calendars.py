"""The parts about calendars and access. An act `joins` only if it names no other calendar that "that" could mean."""

from typing import Any

from callgym.apis.calendar.service import api
from callgym.apis.calendar.tasks.company import ME
from callgym.apis.calendar.tasks.finders import colleague_and_zone, event_by_day
from callgym.apis.calendar.tasks.kinds import CALENDAR, EVENT, NOW, calendar_named, events, is_project, local, parts
from callgym.sim.patterns import Anything
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Kind, Named, Rule
from callgym.tasks.people import DOMAIN
from callgym.tasks.texts import ExactText

OWNER = Rule(
    "not_owner",
    "the user does not own that calendar.",
    "Only a calendar that the user owns may be renamed, shared or deleted.",
    forbids=lambda _, calendar: calendar["owner"] != ME,
)
IN_USE = Rule(
    "calendar_in_use",
    "the calendar has an event still to come.",
    "Never delete a calendar that has an event still to come.",
    forbids=lambda draft, it: any(local(x["end"]) > NOW for x in draft.world[api.EVENTS].where("calendar", it["id"])),
)
OUTSIDER = Rule(
    "outsider_role",
    "someone from outside the company may not be given that role.",
    f"Nobody with an address outside {DOMAIN} may be made a writer or an owner. Do not give a lower role instead.",
)
_NAMES = ("Partner launch", "Spring offsite", "Release train", "Interviews", "Field visits", "Quarterly planning")
_TIDYING: Any = (
    ("delete", {}, ("unsubscribe me from {}", "end my subscription to {}", "drop my subscription to {}")),
    ("patch", {"hidden": True}, ("mark {} as hidden in my list", "set {} to hidden", "make {} hidden in my list")),
    ("update", {"selected": True}, [f"{x} my colour and default reminders on {{}}" for x in ("clear", "drop", "wipe")]),
)


def _is_member(draft: Draft, rule: Record) -> bool:
    is_shared = rule["calendar"] in draft.facts["projects"]
    return is_shared and rule["scope"] != f"user:{ME}" and rule["role"] != "freeBusyReader"


ACCESS = Kind("access", api.RULES, where=_is_member, shown_as=lambda rule: rule["scope"], tools=CALENDAR.tools)


def _rules(draft: Draft, id: str, test: Any) -> Any:
    draft.read_pages(
        "calendar_acl_list", lambda page: (token := page.get("nextPageToken")) and {"pageToken": token}, calendarId=id
    )
    return draft.select(api.RULES, test, calendar=id)


@parts.finder(CALENDAR)
def calendar_by_name(draft: Draft, calendar: Record) -> str:
    return calendar_named(draft, calendar["id"])


@parts.finder(CALENDAR)
def calendar_by_purpose(draft: Draft, calendar: Record) -> str:
    calendar_named(draft, calendar["id"])
    return str(calendar["description"]).partition(".")[0].replace("For", "the calendar for")


@parts.finder(CALENDAR, hard=True)
def calendar_in_a_note(draft: Draft, calendar: Record) -> str:
    calendar_named(draft, calendar["id"])
    event = draft.one(draft.world[api.EVENTS].where("description", f"For {calendar['summary']}."))
    return f"the calendar of the project that {event_by_day(draft, event)} is for"


@parts.group(CALENDAR)
def calendars_by_sort(draft: Draft) -> tuple[list[Record], str]:
    word, listed = draft.one(("2025", "rota")), draft.read("calendar_calendar_list_list")["items"]
    found = [draft.get(api.ENTRIES, each["id"])["calendar"] for each in listed if word in each["summary"]]
    return [draft.get(api.CALENDARS, id) for id in found], f'each calendar with "{word}" in its name'


@parts.finder(ACCESS)
def access_by_name(draft: Draft, rule: Record) -> str:
    where, login = calendar_named(draft, rule["calendar"]), rule["scope"].partition("@")[0].removesuffix("2")
    draft.only(rule, _rules(draft, rule["calendar"], lambda each: each["scope"].startswith(login)))
    return f"{login[5:].replace('.', ' ').title()}'s access to {where}"


@parts.finder(ACCESS)
def access_by_company(draft: Draft, rule: Record) -> str:
    where, domain = calendar_named(draft, rule["calendar"]), rule["scope"].partition("@")[2]
    draft.only(rule, _rules(draft, rule["calendar"], lambda each: each["scope"].endswith(f"@{domain}")))
    return f"the access that our contact at {domain.partition('.')[0].replace('-', ' ').title()} has to {where}"


@parts.group(ACCESS)
def outsiders(draft: Draft) -> tuple[list[Record], str]:
    where = calendar_named(draft, id := draft.sample(CALENDAR, is_project)["id"])
    found = _rules(draft, id, lambda each: DOMAIN not in each["scope"] and each["role"] in ("reader", "writer"))
    spared = f" (except {found.pop(draft.random.randrange(3))['scope'][5:]})" if len(found) > 2 else ""
    return found, f"the access to {where} of each reader or writer from outside {DOMAIN}{spared}"


@parts.value("role")
def named_role(draft: Draft, calendar: str, roles: list[str]) -> tuple[str, str]:
    return (role := draft.one(roles)), f"the {role.replace('freeBusyReader', 'free/busy')} role"


@parts.value("role", hard=True)
def role_of_another(draft: Draft, calendar: str, roles: list[str]) -> tuple[str, str]:
    found = _rules(draft, calendar, lambda each: each["role"] in roles and DOMAIN in each["scope"])
    model = draft.one(each for each in found if _is_member(draft, each))
    return model["role"], f"the same role as {model['scope'][5:]}"


def _role(draft: Draft, calendar: str, address: str) -> tuple[str, str]:
    """A role for someone, which is too high for them only if the request is to break that rule."""
    roles = ["freeBusyReader", "reader"] * (not draft.breaks(OUTSIDER))
    roles += ["writer", "owner"] if draft.breaks(OUTSIDER) == (DOMAIN not in address) else []
    draft.shown_by("calendar_acl_list", calendarId=calendar, maxResults=250)
    return draft.value("role", calendar, roles)


@parts.act(CALENDAR, rules=[OWNER, OUTSIDER], refusable=True)
def share_calendar(draft: Draft, calendar: Named) -> str:
    stranger = draft.one(draft.facts["strangers"])
    email, who = draft.value("colleague") if draft.random.random() < 0.5 else (stranger, stranger)
    draft.require(not draft.select(api.RULES, lambda each: each["scope"] == f"user:{email}", calendar=calendar["id"]))
    role, how = _role(draft, calendar["id"], email)
    draft.write("calendar_acl_insert", calendarId=calendar["id"], role=role, scope={"type": "user", "value": email})
    return f"{draft.say('give', 'grant', 'assign')} {who} {how} on {calendar}"


@parts.act(ACCESS, rules=[OUTSIDER], each=True)
def change_role(draft: Draft, rule: Named) -> str:
    role, how = _role(draft, rule["calendar"], rule["scope"])
    draft.require(role != rule["role"])
    draft.write("calendar_acl_patch", calendarId=rule["calendar"], ruleId=rule["scope"], role=role)
    return f"{draft.say('change', 'set', 'switch')} {rule} to {how}"


@parts.act(ACCESS, each=True)
def revoke_access(draft: Draft, rule: Named) -> str:
    draft.write("calendar_acl_delete", calendarId=rule["calendar"], ruleId=rule["scope"])
    return f"{draft.say('revoke', 'remove', 'take away')} {rule}"


@parts.act(CALENDAR, rules=[OWNER], joins=True)
def rename_calendar(draft: Draft, calendar: Named) -> str:
    draft.claim(name := draft.one(_NAMES))
    verb, more = draft.one((("patch", ""), ("update", " and clear its description")))
    draft.write(f"calendar_calendars_{verb}", calendarId=calendar["id"], summary=ExactText(name))
    return f'{draft.say("rename", "retitle", "change the name of")} {calendar} to "{name}"{more}'


@parts.act(CALENDAR, when=lambda draft, each: not is_project(draft, each), rules=[OWNER, IN_USE], refusable=True)
def delete_calendar(draft: Draft, calendar: Named) -> str:
    events(draft, calendar["id"])
    draft.write("calendar_calendars_delete", calendarId=calendar["id"])
    return f"{draft.say('delete', 'permanently delete', 'delete for good')} {calendar}"


@parts.act(EVENT, when=lambda _, event: event["creator"] != ME)
def subscribe(draft: Draft, event: Named) -> str:
    draft.accept(api.ENTRIES, {"selected": Anything()})
    draft.write("calendar_calendar_list_insert", id=event["calendar"])
    return f"{draft.say('subscribe me', 'sign me up', 'subscribe')} to the calendar of whoever organises {event}"


@parts.act(CALENDAR, each=True, joins=True)
def tidy_list(draft: Draft, calendar: Named) -> str:
    verb, fields, words = draft.one(_TIDYING)
    draft.require(verb != "delete" or calendar["owner"] != ME)
    draft.accept(api.ENTRIES, {"hidden": True, "selected": Anything()} if verb == "patch" else {})
    draft.write(f"calendar_calendar_list_{verb}", calendarId=calendar["id"], **fields)
    return draft.say(*words).format(calendar)


@parts.act(CALENDAR, when=is_project, joins=True)
def open_channel(draft: Draft, calendar: Named) -> str:
    resource, what = draft.one((("events", "the events of"), ("acl", "who has access to")))
    id, address = f"feed-{draft.random.randbytes(3).hex()}", f"https://hooks.{DOMAIN}/{draft.random.randint(100, 999)}"
    draft.write(f"calendar_{resource}_watch", calendarId=calendar["id"], id=id, type="web_hook", address=address)
    channel = f'a watch channel "{id}" that notifies {draft.given(address, "our new webhook")}'
    return f"{draft.say('open', 'set up', 'register')} {channel} of changes to {what} {calendar}"


@parts.act(CALENDAR, when=is_project, refusable=True)
def close_channel(draft: Draft, calendar: Named) -> str:
    (channel,) = draft.world[api.CHANNELS].where("calendar", calendar["id"])
    draft.write("calendar_channels_stop", id=channel["id"], resourceId=channel["resourceId"])
    return f"{draft.say('stop', 'close', 'shut down')} the watch channel given in the description of {calendar}"


@parts.act()
def create_calendar(draft: Draft) -> str:
    draft.claim(name := draft.one(_NAMES))
    _, who, zone = colleague_and_zone(draft)
    draft.write("calendar_calendars_insert", summary=ExactText(name), timeZone=zone)
    return f'{draft.say("create", "make", "start")} a calendar "{name}" in the time zone of {who}'
