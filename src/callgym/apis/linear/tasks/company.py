"""The seeded Linear world: eight teams and their issues."""

import datetime
import random
import uuid
from collections.abc import Callable
from typing import Any

from callgym.apis.linear.service import api, editing, records, service
from callgym.apis.linear.service.dates import stamp
from callgym.apis.linear.service.records import Fields
from callgym.sim.state.world import DEFAULT_NOW, World
from callgym.tasks.composer.dates import DAY, TODAY, spelled
from callgym.tasks.people import COMPANY, DOMAIN, TEAMS, customers, staff

AREAS = (
    *("Data export", "Invoice preview", "Password reset", "Audit log", "Usage dashboard", "Webhook delivery"),
    *("Seat picker", "Trial banner", "Receipt email", "Search box", "Bulk import", "Avatar upload", "Coupon field"),
)
TOPICS = {
    "the release announcement": "The fix will ship in release 5.",
    "the report of a support ticket": "Support heard of this again, in ticket 48",
    "the rollout question": "Can we begin the rollout in region ",
}
"""What people call the first comment of a thread, and how it starts."""

_PROBLEMS = (
    *("times out", "shows stale data", "ignores the time zone", "breaks in dark mode", "drops accented names"),
    *("is slow on large accounts", "fails after a retry", "lacks keyboard support", "flickers on load"),
)
_LABELS = ("Tech debt", "Needs spec", "Customer request", "Quick win", "Flaky", "Performance", "Polish", "Research")
_STEPS = ("Write a failing test", "Update the runbook", "Add a metric", "Backfill old records", "Check on Android")
_WORKFLOW = (*records.USUAL_STATES, ("Blocked", "unstarted", "#eb5757"), ("In Review", "started", "#0f783c"))
_SHARES = {"Backlog": 7, "Todo": 8, "Blocked": 5, "In Progress": 7, "In Review": 4, "Done": 8, "Canceled": 2}


class _WorldBuilder:
    def __init__(self, seed: str) -> None:
        self._draw, self._clock, self._seed = random.Random(f"linear/{seed}"), DEFAULT_NOW - 80 * DAY, seed
        self.records: dict[str, list[Fields]] = {each.name: [] for each in service.collections.values()}
        self.facts: dict[str, Any] = {"agreed": {}, "repeats": []}
        self._me = self._add(api.users, records.user, "Assistant", f"assistant@{DOMAIN}", app=True)["id"]
        self._add(api.organizations, records.organization, COMPANY, "larkspur", self._me)
        self._kinds = [self._add(api.labels, records.label, name)["id"] for name in ("Bug", "Feature", "Improvement")]
        for name in self._draw.sample(TEAMS, len(TEAMS)):
            self._start_team(name)
            for title in self._draw.sample([f"{area} {problem}" for area in AREAS for problem in _PROBLEMS], 85):
                self._grow(title, is_repeat=bool(self._live) and self._draw.random() < 0.15)

    def _add(self, collection: Any, make: Callable[..., Fields], *arguments: Any, **fields: Any) -> Fields:
        self._clock += self._draw.randint(600, 6000)
        id = str(uuid.UUID(int=self._draw.getrandbits(128), version=4))
        self.records[collection.name].append(record := make(id, stamp(self._clock), *arguments, **fields))
        return record

    def _start_team(self, name: str) -> None:
        draw, self._team = self._draw, self._add(api.teams, records.team, name.title(), name[:3].upper())
        team, flow = self._team["id"], enumerate(_WORKFLOW)
        self._states = {s[0]: self._add(api.states, records.state, team, *s, position=at) for at, s in flow}
        self._team["defaultIssueStateId"] = self._states["Backlog"]["id"]
        self._labels = [self._add(api.labels, records.label, n, teamId=team)["id"] for n in draw.sample(_LABELS, 6)]
        self._live: list[Fields] = []
        self._people: list[str] = []
        owner, leaver = draw.sample(people := [each for each in staff(self._seed) if each.team == name], 2)
        for each in people:
            is_active = each is not leaver or draw.random() < 0.4
            user = self._add(api.users, records.user, each.name, each.email, active=is_active)["id"]
            self._add(api.memberships, records.membership, team, user, owner=each is owner)
            self._people += [user] * is_active

    def _issue(self, title: str, state: str, **fields: Any) -> Fields:
        draw, team = self._draw, self._team
        team["lastNumber"] += 1
        issue = self._add(api.issues, records.issue, team["id"], team["lastNumber"], title, "", **fields)
        issue |= editing.state_fields(issue, self._states[state], issue["createdAt"]) | {"priority": draw.randint(0, 4)}
        issue |= {"creatorId": self._people[0], "assigneeId": None if state == "Backlog" else draw.choice(self._people)}
        issue |= {"dueDate": str(TODAY + datetime.timedelta(draw.randint(-8, 60))) if draw.random() < 0.5 else None}
        issue |= {"labelIds": [draw.choice(self._kinds), *draw.sample(self._labels, draw.choice((0, 1, 1, 2)))]}
        return issue

    def _grow(self, title: str, *, is_repeat: bool) -> None:
        """Add an issue, and by chance archive it or give it blockers, a checklist or comments."""
        draw, recent = self._draw, self._live[-8:]
        title = draw.choice(self._live)["title"] if is_repeat else title
        (state,) = draw.choices(list(_SHARES), list(_SHARES.values()))
        source = f"Reported by {draw.choice(customers(self._seed)).company}."
        issue = self._issue(title, state, description=source, estimate=draw.choice((None, 1, 2, 3, 5, 8)))
        if draw.random() < 0.1:
            # With no label of the team's, so that deleting one changes no archived issue.
            issue |= {"archived": True, "archivedAt": stamp(self._clock + 3600), "labelIds": issue["labelIds"][:1]}
            return
        self._live.append(issue)
        self.facts["repeats"] += [issue["id"]] * is_repeat
        for blocker in draw.sample(recent, min(len(recent), draw.randint(1, 3))) if state == "Blocked" else ():
            self._add(api.relations, records.relation, blocker["id"], "blocks", issue["id"])
        if state == "Todo" and draw.random() < 0.4:
            lines = [f"- [{mark}] {step}" for mark, step in zip(draw.sample("x x  ", 5), _STEPS, strict=True)]
            issue["description"] = "\n".join([source, *draw.sample(lines, 4)])
            self._issue(draw.choice(_STEPS), "Todo", parentId=issue["id"], description="Split from the checklist.")
        if state == "Backlog" and draw.random() < 0.45:
            self._negotiate(issue["id"])
        for start in draw.sample(list(TOPICS.values()), draw.randint(2, 3)) if draw.random() < 0.15 else ():
            body, author = f"{start}{draw.randint(10, 60)}{'.?'[start.startswith('Can')]}", draw.choice(self._people)
            first = self._add(api.comments, records.comment, issue["id"], draw.choice((self._me, author)), body)
            if draw.random() < 0.5:
                self._add(api.comments, records.comment, issue["id"], author, "I will check.", parentId=first["id"])
            if draw.random() < 0.35:
                first |= {"resolvingUserId": author, "resolvedAt": stamp(self._clock + 60)}

    def _negotiate(self, issue: str) -> None:
        """Have several people offer to do an issue by some day. The last offer that is not withdrawn counts."""
        offers: list[Fields] = []
        for person in self._draw.sample(self._people, self._draw.randint(2, 3)):
            day = TODAY + datetime.timedelta(self._draw.randint(18, 70))
            opening = "Let me take it instead." if offers else "I can take this."
            body = f"{opening} It would be done by {spelled(day, '{day:02} {month} {year}')}."
            self._add(api.comments, records.comment, issue, person, body)
            offers.append({"assigneeId": person, "dueDate": str(day)})
        if self._draw.random() < 0.4:
            body = "Sorry, I take my offer back. The plan before it stands."
            self._add(api.comments, records.comment, issue, offers.pop()["assigneeId"], body)
        self.facts["agreed"][issue] = offers[-1]


def build_world(seed: str) -> tuple[World, dict[str, Any]]:
    """The world, with the assignee and due date `agreed` in each discussion, and the issues that repeat a title."""
    built = _WorldBuilder(seed)
    return World(service.collections.values(), built.records), built.facts
