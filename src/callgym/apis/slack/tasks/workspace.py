"""The seeded Slack world: its people, its channels, and three months of what was said in them."""

import random
import string
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

from callgym.apis.slack.service import api, service
from callgym.apis.slack.service import records as stored
from callgym.apis.slack.service.records import Fields
from callgym.sim.state.world import DEFAULT_NOW, World
from callgym.tasks.composer.dates import DAY, WEEKDAYS
from callgym.tasks.people import COMPANY, DOMAIN, TEAMS, customers, staff

ASSISTANT = "U0ASSISTANT"
PROBLEMS = ("exports time out", "single sign-on loops", "webhooks arrive twice", "uploads stall", "emails bounce")
VOTES = {"yes": "raised_hand", "maybe": "thinking_face"}
HOMES = {"ticket": "support", "incident": "incidents", "release": "releases", "deal": "sales", "poll": "random"}

_PROJECTS = ("atlas", "beacon", "canopy", "delta", "ferry", "glacier", "harbor", "iris", "jetty", "lumen", "onyx")
_SYSTEMS = ("checkout", "search", "login", "invoicing", "file storage", "the scheduler")
_FEATURES = ("saved filters", "dark mode", "bulk import", "audit logs", "usage alerts")
_CHORES = ("timesheets", "status updates", "risk reviews", "demo slides")


class Workspace:
    """A workspace as it is being seeded. `facts` has the threads and projects by id, and channels' ids by name."""

    def __init__(self, seed: str, companies: Sequence[str] = ()) -> None:
        draw = self.random = random.Random(f"slack/{seed}")
        self.rows: dict[Any, list[Fields]] = defaultdict(list)
        self.facts: Fields = {"threads": {}, "projects": {}, "ids": {}}
        self.clock, self.days_back, self.numbers = 0, 90, iter(draw.sample(range(1000, 10_000), 500))
        self.rows[api.teams].append(stored.team("T0LARKSPUR1", COMPANY, "larkspur-labs", token_user=ASSISTANT))
        self.people = self._add_people(seed)
        for name in ("general", "billing", *HOMES.values()):
            self.channel(name, [*self.people, ASSISTANT], is_general=name == "general")
        self.channel("support-archive", [*self.people[:8], ASSISTANT], is_archived=True)
        names = [f"proj-{name}{end}" for name in draw.sample(_PROJECTS, 5) for end in ("", "-api", "-mobile")]
        aims = draw.sample(list(product(("Rebuilding", "Speeding up", "Translating"), _SYSTEMS)), len(names))
        for at, name in enumerate(draw.sample(names, len(names))):
            self._add_project(name, " ".join(aims[at]), is_archived=at % 5 == 2, is_joined=at % 5 != 1)
        self._add_threads(companies or [each.company for each in customers(seed)[:38]])

    def new_id(self, letter: str) -> str:
        return f"{letter}0" + "".join(self.random.choices(string.ascii_uppercase + string.digits, k=9))

    def channel(self, name: str, people: Sequence[str], **fields: Any) -> str:
        id = self.facts["ids"][name] = self.new_id("C")
        self.rows[api.channels].append(stored.channel(id, name, **{"creator": people[0], **fields}))
        self.rows[api.members] += stored.members(id, people)
        return id

    def begin(self, channel: str, user: str, text: str) -> str:
        """Post on a random day, at an hour when the date is the same in the Americas. `say` follows within minutes."""
        self.clock = DEFAULT_NOW - self.random.randrange(2, self.days_back) * DAY + self.random.randrange(6 * 3600)
        return self.say(channel, user, text)

    def say(self, channel: str, user: str, text: str, thread: str | None = None) -> str:
        self.clock += self.random.randrange(60, 1800)
        ts = f"{self.clock}.{len(self.rows[api.messages]) * 100 + 9:06d}"
        self.rows[api.messages].append(stored.message(ts, self.facts["ids"][channel], user, text, thread_ts=thread))
        return ts

    def thread(self, sort: str, subject: str, text: str, author: str = "", **facts: Any) -> Fields:
        """Begin a thread, and return its facts. Others in its channel share its `subject`, but not its `about`."""
        author, key = author or self.random.choice(self.people), f"{sort[:3].upper()}-{next(self.numbers)}"
        facts = {"sort": sort, "home": HOMES.get(sort), "subject": subject, "key": key, "people": [author], **facts}
        facts["ts"] = self.begin(facts["home"], author, f"{key}: {text}")
        self.facts["threads"][facts["ts"]] = facts
        self.say("general", self.random.choice(self.people), f"Has everyone seen {key}?")
        return facts

    def reply(self, thread: Fields, text: str, user: str = "") -> None:
        thread["people"].append(user or self.random.choice(self.people))
        self.say(thread["home"], thread["people"][-1], text, thread["ts"])

    def history(self) -> tuple[dict[str, list[Fields]], Fields]:
        """The records by collection, and the facts."""
        self.rows[api.messages].sort(key=lambda message: message["ts"])
        return {collection.name: rows for collection, rows in self.rows.items()}, self.facts

    def _add_people(self, seed: str) -> list[str]:
        """Half of the staff, since a list of users is long. Six pairs share a name, and two have a closed account."""
        users, teams = self.rows[api.users], defaultdict(list)
        for person in self.random.sample([*staff(seed)[:24], *staff(seed)[-6:]], 30):
            title = f"{self.random.choice(('Engineer', 'Analyst', 'Manager'))}, {person.team} team"
            users.append(stored.user(self.new_id("U"), person.login, person.name, email=person.email, title=title))
            teams[person.team].append(users[-1]["id"])
        people = [user["id"] for user in users]
        for team in TEAMS:
            self.channel(f"team-{team}", [*teams[team], ASSISTANT])
        for person in staff(seed)[10:12]:
            email = f"{person.login}@contractors.{DOMAIN}"
            users.append(stored.user(self.new_id("U"), f"{person.login}-ext", person.name, email=email, deleted=True))
        users.append(stored.user(ASSISTANT, "assistant", "Assistant", is_bot=True, bot_id="B0ASSISTANT"))
        return people

    def _add_project(self, name: str, aim: str, *, is_archived: bool, is_joined: bool) -> None:
        draw, old_name = self.random, f"wg-{next(self.numbers)}"
        lead, other, *_ = members = draw.sample(self.people, draw.randint(4, 9))
        creator, author = (ASSISTANT if is_joined and draw.random() < 0.65 else other for _ in range(2))
        fields = {"topic": f"Lead: <@{lead}>", "purpose": aim, "creator": creator, "previous_names": [old_name]}
        id = self.channel(name, [*members, *[ASSISTANT] * is_joined], is_archived=is_archived, **fields)
        welcome, first = self.begin(name, other, "New here? Start with the brief in the wiki."), draw.randint(1, 5)
        states = enumerate(["approved"] * draw.randint(2, 3) + ["draft"] * draw.randint(0, 2), first)
        plans = [(state, self.say(name, lead, f"Project plan, revision {at} ({state})")) for at, state in states]
        self.rows[api.pins] += [stored.pin(ts, id, other, self.clock) for ts in (plans[0][1], welcome)]
        repeated, *chores = draw.sample(_CHORES, 4)
        text = f"Reminder: {repeated} are due on {draw.choice(WEEKDAYS)}."
        spare, kept = draw.sample([self.begin(name, author, text), self.say(name, author, text)], 2)
        self.say(name, lead, "Mine are in.", kept)
        for chore in chores if is_joined and not is_archived else ():
            waiting = stored.message("", id, ASSISTANT, f"Last call for {chore}.", date_created=self.clock)
            waiting |= {"id": self.new_id("Q"), "post_at": DEFAULT_NOW + draw.randrange(48, 400) * 3600}
            self.rows[api.scheduled_messages].append(waiting)
        facts = {"lead": lead, "plans": plans, "spare": spare, "author": author, "is_joined": is_joined}
        self.facts["projects"][id] = facts

    def _hand_around(self, thread: Fields) -> None:
        owners = self.random.sample(self.people, self.random.randint(1, 3))
        self.reply(thread, f"Assigned to <@{owners[0]}>.")
        for old, new in pairwise(owners):
            self.reply(thread, *self.random.choice([(f"Handing this to <@{new}>.", old), ("I'll take over.", new)]))
        self.reply(thread, f"A fix is out. Thanks to <@{self.random.choice(self.people)}> for the logs.")
        self.rows[api.reactions].append(stored.reaction(thread["ts"], ASSISTANT, "eyes"))
        thread["owner"] = owners[-1]

    def _add_threads(self, companies: Sequence[str]) -> None:
        draw = self.random
        for company, problem in [(each, problem) for each in companies for problem in draw.sample(PROBLEMS, 3)]:
            report, users, is_fixed = f"{company} reports that {problem}", draw.randint(2, 199), draw.random() < 0.5
            text, about = f"{report} ({users} users affected).", f'where {company} says "{problem}"'
            ticket = self.thread("ticket", company, text, about=about, problem=problem, users=users, is_fixed=is_fixed)
            self._hand_around(ticket)
            self.reply(ticket, f"The customer says that it {'works now' if is_fixed else 'still happens'}.")
            if draw.random() < 0.2:
                self.begin("support-archive", self.people[3], f"Imported from the old desk: {report}.")
        for system, state in product(_SYSTEMS, ("returning errors", "very slow", "unreachable", "out of capacity")):
            about = f"about {system} being {state}"
            self._hand_around(self.thread("incident", system, f"{system} is {state}.", about=about))
        for feature, platform in product(_FEATURES, ("iOS", "Android", "the web", "desktop")):
            days, what = draw.sample(WEEKDAYS, draw.randint(2, 3)), f"{feature} for {platform}"
            author = ASSISTANT if draw.random() < 0.7 else ""
            release = self.thread("release", feature, f"we ship {what} on {days[0]}.", author, about=f"about {what}")
            for release["day"] in days[1:]:
                self.reply(release, f"We have to move this to {release['day']}.")
        for company, plan in product(companies[:12], ("analytics", "storage")):
            seats, about = draw.randint(40, 400), f"with {company} for the {plan} add-on"
            deal = self.thread("deal", company, f"signed {about}, {seats} seats.", about=about, seats=seats)
            for change in draw.sample([*range(-12, -1), *range(2, 30)], draw.randint(1, 2)):
                deal["seats"] += change
                step = f"want {abs(change)} {'more' if change > 0 else 'fewer'} seats than that"
                self.reply(deal, f"Now they {draw.choice([step, 'want {seats} seats in all'.format(**deal)])}.")
        for outing, month in product(("climbing", "karaoke", "pottery", "bowling"), ("February", "March", "April")):
            text = f"who is in for {outing} in {month}? React :raised_hand: for yes, :thinking_face: for maybe."
            voters, cut = draw.sample(self.people, 8), draw.randint(2, 6)
            poll = self.thread("poll", outing, text, about=f"on {outing} in {month}", yes=voters[:cut])
            poll["maybe"] = voters[cut:]
            self.rows[api.reactions] += [stored.reaction(poll["ts"], id, VOTES[v]) for v in VOTES for id in poll[v]]


def build_world(seed: str) -> tuple[World, Fields]:
    records, facts = Workspace(seed).history()
    return World(service.collections.values(), records), {"slack": facts}
