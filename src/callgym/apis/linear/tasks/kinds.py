"""What Linear tasks are about, and the look-ups that their parts share."""

from typing import Any

from callgym.apis.linear.service import api, selections
from callgym.apis.linear.tasks.company import TOPICS
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Kind, Parts

parts = Parts()

OPEN = {"type": {"in": ["backlog", "unstarted", "started"]}}
_READS = ("issue", "issues", "search_issues", "comments", "team", "teams", "users")
_TOOLS = [f"linear_{name}" for name in (*_READS, "issue_update", "issue_batch_update")]

ISSUE = Kind("issue", api.issues, tools=_TOOLS, note="description")
TEAM = Kind("team", api.teams, tools=_TOOLS)
COMMENT = Kind("comment", api.comments, where=lambda _, each: each["body"].startswith((*TOPICS.values(),)))
# Everyone is in one team, so a membership stands for a person.
MEMBER = Kind("person", api.memberships, shown_as=lambda member: member["userId"], tools=_TOOLS)


def is_open(draft: Draft, issue: Record) -> bool:
    return not issue["archived"] and draft.world[api.states][issue["stateId"]]["type"] in OPEN["type"]["in"]


def open_issues(draft: Draft, test: Any = bool, **keys: Any) -> Any:
    return draft.select(api.issues, lambda each: is_open(draft, each) and test(each), **keys)


def blockers(draft: Draft, id: str) -> list[Record]:
    """The open issues that block one."""
    links = draft.select(api.relations, relatedIssueId=id, type="blocks")
    return [issue for link in links for issue in open_issues(draft, id=link["issueId"])]


def user_of(draft: Draft, member: Record) -> Record:
    return draft.world[api.users][member["userId"]]


def of_team(draft: Draft, team: str, collection: Any, **keys: Any) -> Any:
    """Read a team, and select among its states, labels or active members."""
    draft.read("linear_team", id=team)
    found = draft.select(collection, teamId=team, **keys)
    return [each for each in found if collection is not api.memberships or user_of(draft, each)["active"]]


def state_id(draft: Draft, team: str, name: str) -> str:
    return str(of_team(draft, team, api.states, name=name)[0]["id"])


def read_all(draft: Draft, tool: str, fields: str, **given: Any) -> None:
    given["select"] = selections.page_of(fields)
    draft.read_pages(tool, lambda p: p["pageInfo"]["hasNextPage"] and {"after": p["pageInfo"]["endCursor"]}, **given)


def assigned(draft: Draft, member: Record) -> Any:
    """Read and select someone's open issues."""
    theirs = {"assignee": {"id": {"eq": member["userId"]}}, "state": OPEN}
    read_all(draft, "linear_issues", "id title dueDate estimate", filter=theirs)
    return open_issues(draft, assigneeId=member["userId"])
