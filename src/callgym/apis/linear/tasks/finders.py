"""Ways to single out issues, comments, people and teams, to ask about one first, and to give a person or a day."""

from collections.abc import Callable
from datetime import date, timedelta

from callgym.apis.linear.service import api
from callgym.apis.linear.tasks import kinds
from callgym.apis.linear.tasks.company import AREAS, TOPICS
from callgym.apis.linear.tasks.kinds import COMMENT, ISSUE, MEMBER, TEAM, assigned, blockers, of_team, parts, user_of
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Named
from callgym.tasks.composer.dates import TODAY, spelled

_STATEMENTS = (("priority", (1, 2), "its priority is Urgent or High"), ("estimate", (5, 8), "its estimate is over 3"))


def _search(draft: Draft, issue: Record, term: str, test: Callable[[Record], object]) -> str:
    """Search for an issue that a test singles out in its team. Returns the team's name."""
    found = draft.select(api.issues, test, teamId=issue["teamId"])
    draft.only(issue, [each for each in found if not each["archived"]] or found)
    team: str = draft.world[api.teams][issue["teamId"]]["name"]
    narrower = {"filter": {"team": {"name": {"eq": team}}}} if term in AREAS else {}
    draft.read("linear_search_issues", term=term, includeArchived=issue["archived"], **narrower)
    return team


@parts.finder(ISSUE)
def issue_by_title(draft: Draft, issue: Record) -> str:
    team = _search(draft, issue, title := issue["title"], lambda each: each["title"] == title)
    return draft.say(f'the {team} issue "{title}"', f'"{title}" in {team}', f'{team}\'s "{title}"')


@parts.finder(ISSUE)
def issue_by_customer(draft: Draft, issue: Record) -> str:
    name = draft.one(issue["description"].partition(".")[0].split("Reported by ")[1:])
    team = _search(draft, issue, name, lambda each: name in (each["description"] or ""))
    return draft.say(f"the {team} issue that {name} reported", f"the {team} issue reported by the customer {name}")


@parts.finder(ISSUE)
def issue_by_area(draft: Draft, issue: Record) -> str:
    area = draft.one(filter(issue["title"].startswith, AREAS))
    key, collection = draft.one([("stateId", api.states), ("assigneeId", api.users)][: 1 + bool(issue["assigneeId"])])
    team = _search(draft, issue, area, lambda each: each["title"].startswith(area) and each[key] == issue[key])
    detail = f"{'status' if key == 'stateId' else 'assignee'} is {draft.get(collection, issue[key])['name']}"
    return f"the {team} issue about the {area.lower()} whose {detail}"


@parts.finder(ISSUE, hard=True)
def issue_by_what_it_blocks(draft: Draft, issue: Record) -> str:
    id = draft.one(draft.select(api.relations, issueId=issue["id"]))["relatedIssueId"]
    draft.only(issue, blockers(draft, id))
    other = draft.find(ISSUE, draft.world[api.issues][id])
    draft.read("linear_issue", id=id)
    return draft.say(f"the open issue that blocks {other}", f"the open blocker of {other}")


@parts.finder(ISSUE, hard=True)
def issue_by_due_rank(draft: Draft, issue: Record) -> str:
    owner, due = issue["assigneeId"], issue["dueDate"]
    draft.only(issue, kinds.open_issues(draft, assigneeId=owner, dueDate=due) if owner and due else [])
    sooner = kinds.open_issues(draft, lambda each: (each["dueDate"] or due) < due, assigneeId=owner)
    draft.require(len(sooner) == len({each["dueDate"] for each in sooner}) < 3)
    member = draft.find(MEMBER, draft.world[api.memberships].where("userId", owner)[0])
    draft.require("assignee" not in member.words)
    assigned(draft, member)
    return f"the issue due {('first', 'second', 'third')[len(sooner)]} of the open ones assigned to {member}"


@parts.group(ISSUE)
def issues_by_label_and_state(draft: Draft) -> tuple[list[Record], str]:
    one = draft.sample(ISSUE)
    state, label = draft.get(api.states, one["stateId"]), draft.get(api.labels, draft.one(one["labelIds"]))
    names = {"team": draft.world[api.teams][one["teamId"]]["name"], "state": state["name"], "labels": label["name"]}
    draft.read("linear_issues", filter={key: {"name": {"eq": name}} for key, name in names.items()})
    found = draft.select(api.issues, stateId=state["id"], labelIds=label["id"], archived=False)
    return found, 'each {team} issue labelled "{labels}" whose status is now {state}'.format(**names)


@parts.group(ISSUE)
def issues_due_soon(draft: Draft) -> tuple[list[Record], str]:
    team, limit = draft.sample(TEAM), str(TODAY + timedelta(days := draft.one((0, 3, 7))))
    wanted = {"team": {"name": {"eq": team["name"]}}, "state": kinds.OPEN, "dueDate": {"lt": limit}}
    draft.read("linear_issues", filter=wanted)
    due = kinds.open_issues(draft, lambda each: (each["dueDate"] or limit) < limit, teamId=team["id"])
    when = f"overdue or due less than {days} days from today" if days else "due before today"
    return due, f"each open {team['name']} issue that is {when}"


@parts.condition(ISSUE)
def field_is_one_of(draft: Draft, issue: Named) -> tuple[bool, str]:
    field, values, words = draft.one(_STATEMENTS)
    draft.read("linear_issue", id=issue["id"])
    return bool(draft.select(api.issues, lambda each: each[field] in values, id=issue["id"])), words


def _on_issue(draft: Draft, comment: Record, test: Callable[[Record], object]) -> Named:
    draft.only(comment, draft.select(api.comments, test, issueId=comment["issueId"]))
    issue = draft.find(ISSUE, draft.world[api.issues][comment["issueId"]])
    draft.read("linear_comments", filter={"issue": {"id": {"eq": issue["id"]}}})
    return issue


@parts.finder(COMMENT)
def comment_by_topic(draft: Draft, comment: Record) -> str:
    topic = draft.one(name for name, start in TOPICS.items() if comment["body"].startswith(start))
    return f"{topic} in the comments of {_on_issue(draft, comment, lambda e: e['body'].startswith(TOPICS[topic]))}"


@parts.finder(COMMENT)
def comment_by_author(draft: Draft, comment: Record) -> str:
    name, issue = user_of(draft, comment)["name"], _on_issue(draft, comment, lambda e: e["userId"] == comment["userId"])
    return f"your comment on {issue}" if name == "Assistant" else f"{name}'s comment on {issue}"


@parts.finder(MEMBER)
def member_by_name(draft: Draft, member: Record) -> str:
    draft.read("linear_teams")
    draft.only(member, of_team(draft, member["teamId"], api.memberships, userId=member["userId"]))
    name, team = user_of(draft, member)["name"], draft.world[api.teams][member["teamId"]]["name"]
    return draft.say(f"{name} of {team}", f"{team}'s {name}", f"{name} ({team})")


@parts.finder(MEMBER)
def member_by_email(draft: Draft, member: Record) -> str:
    user, fields = user_of(draft, member), "nodes { id teamMemberships { nodes { id owner team { id name } } } }"
    draft.only(member, draft.select(api.memberships, lambda _: user["active"], userId=user["id"]))
    draft.read("linear_users", filter={"email": {"eq": user["email"]}}, select=fields)
    return str(user["email"])


@parts.finder(MEMBER, hard=True)
def member_by_issue(draft: Draft, member: Record) -> str:
    issue = draft.find(ISSUE, draft.one(kinds.open_issues(draft, assigneeId=member["userId"])))
    draft.require("assign" not in issue.words)
    draft.read("linear_issue", id=issue["id"])
    draft.only(member, of_team(draft, member["teamId"], api.memberships, userId=member["userId"]))
    return f"the assignee of {issue}"


@parts.group(MEMBER)
def suspended_members(draft: Draft) -> tuple[list[Record], str]:
    kinds.read_all(draft, "linear_team_memberships", "id owner user { id active }")
    return draft.select(api.memberships, lambda each: not user_of(draft, each)["active"]), "each suspended user"


@parts.finder(TEAM)
def team_by_name(draft: Draft, team: Record) -> str:
    draft.read("linear_teams")
    return draft.say(f"the {team['name']} team", f"team {team['name']}", f"the team called {team['name']}")


@parts.finder(TEAM)
def team_by_member(draft: Draft, team: Record) -> str:
    return f"the team of {member_by_email(draft, draft.one(draft.world[api.memberships].where('teamId', team['id'])))}"


@parts.value("assignee")
def named_member(draft: Draft, team: str) -> tuple[str, str]:
    user = user_of(draft, draft.one(of_team(draft, team, api.memberships)))
    return user["id"], draft.given(user["name"], "the colleague whom I have in mind")


@parts.value("assignee", hard=True)
def least_busy_member(draft: Draft, team: str) -> tuple[str, str]:
    users = [each["userId"] for each in of_team(draft, team, api.memberships)]
    user = draft.best(users, lambda id: len(kinds.open_issues(draft, assigneeId=id)), lowest=True)
    wanted = {"team": {"id": {"eq": team}}, "state": kinds.OPEN}
    kinds.read_all(draft, "linear_issues", "assignee { name }", filter=wanted)
    return user, f"the active {draft.world[api.teams][team]['name']} member who now has the fewest open issues"


@parts.value("day")
def day_from_today(draft: Draft, issue: Record) -> tuple[date, str]:
    day = TODAY + timedelta(days := draft.random.randint(5, 45))
    return day, draft.given(draft.one((spelled(day), f"{days} days from today")), "the day that I promised")


@parts.value("day", hard=True)
def day_from_filing(draft: Draft, issue: Record) -> tuple[date, str]:
    filed, weeks = draft.read("linear_issue", id=issue["id"])["createdAt"][:10], draft.random.randint(12, 16)
    return date.fromisoformat(filed) + timedelta(weeks=weeks), f"{weeks} weeks after its own creation date"
