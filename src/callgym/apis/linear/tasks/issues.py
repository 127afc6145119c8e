"""What people ask to have done to an issue, and the rules that bear on it."""

from functools import partial
from itertools import permutations

from callgym.apis.linear.service import api, store
from callgym.apis.linear.tasks.kinds import ISSUE, blockers, is_open, of_team, parts, state_id
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Named, Rule
from callgym.tasks.texts import ExactText

_ARCHIVED = "Do not change or comment on an archived issue, and restore one only if you are asked to."
ARCHIVED = Rule("archived", "the issue is archived.", _ARCHIVED, forbids=lambda _, issue: issue["archived"])
STILL_OPEN = Rule("still_open", "the issue is open.", "Never archive or trash an open issue.", forbids=is_open)

_edit = partial(parts.act, ISSUE, when=lambda draft, each: each["archived"] or is_open(draft, each), rules=[ARCHIVED])


def _update(draft: Draft, id: str, **fields: object) -> None:
    draft.write("linear_issue_update", id=id, input=fields)
    draft.shown_by("linear_issue", id=id)


def _links(draft: Draft, issue: Record, end: str) -> list[Record]:
    return draft.world[api.relations].where(end, issue["id"]) if is_open(draft, issue) else []


@_edit(each=True, joins=True)
def assign_issue(draft: Draft, issue: Named) -> str:
    user, who = draft.value("assignee", issue["teamId"])
    _update(draft, issue["id"], assigneeId=user)
    return draft.say(f"assign {issue} to {who}", f"give {issue} to {who}", f"hand {issue} over to {who}")


@_edit(each=True, joins=True)
def set_due_date(draft: Draft, issue: Named) -> str:
    day, when = draft.value("day", issue)
    _update(draft, issue["id"], dueDate=str(day))
    return f"{draft.say('set', 'change', 'move')} the due date of {issue} to {when}"


@_edit(each=True, joins=True)
def move_issue(draft: Draft, issue: Named) -> str:
    name = draft.one(("Backlog", "Todo", "In Progress", "In Review", "Canceled"))
    _update(draft, issue["id"], stateId=state_id(draft, issue["teamId"], name))
    return draft.say(f"move {issue} to {name}", f"set the status of {issue} to {name}", f"switch {issue} to {name}")


@_edit(each=True, joins=True)
def label_issue(draft: Draft, issue: Named) -> str:
    label = draft.one(of_team(draft, issue["teamId"], api.labels))
    verb = "remove" if label["id"] in issue["labelIds"] else "add"
    draft.write(f"linear_issue_{verb}_label", id=issue["id"], labelId=label["id"])
    draft.shown_by("linear_issue", id=issue["id"])
    forms = ("add {} to", "put {} on", "set {} on") if verb == "add" else ("take {} off", "drop {} from", "cut {} from")
    return draft.say(*forms).format(f'the label "{label["name"]}"') + f" {issue}"


@parts.act(ISSUE, when=lambda _, issue: not issue["archived"], rules=[STILL_OPEN], each=True)
def put_away_issue(draft: Draft, issue: Named) -> str:
    tool, place = draft.one((("linear_issue_archive", "archive"), ("linear_issue_delete", "trash")))
    draft.write(tool, id=issue["id"])
    return draft.say(f"{place} {issue}", f"put {issue} in the {place}", f"send {issue} to the {place}")


@parts.act(ISSUE, when=lambda _, issue: issue["archived"], refusable=True)
def restore_issue(draft: Draft, issue: Named) -> str:
    draft.write("linear_issue_unarchive", id=issue["id"])
    return draft.say(f"unarchive {issue}", f"restore {issue} from the archive", f"get {issue} out of the archive")


@parts.act(ISSUE, when=lambda draft, issue: issue["id"] in draft.facts["agreed"])
def record_agreement(draft: Draft, issue: Named) -> str:
    draft.read("linear_issue", id=issue["id"])
    draft.select(api.comments, issueId=issue["id"])
    _update(draft, issue["id"], **draft.facts["agreed"][issue["id"]])
    return f"{draft.say('update', 'fill in', 'amend')} {issue} with the assignee and due date agreed in its comments"


@parts.act(ISSUE, when=lambda draft, issue: len(_links(draft, issue, "relatedIssueId")) > 1, joins=True)
def explain_delay(draft: Draft, issue: Named) -> str:
    draft.shown_by("linear_issue", id=draft.read("linear_issue", id=issue["id"])["id"])
    draft.require(pending := [store.identifier(draft.world, each) for each in blockers(draft, issue["id"])])
    spellings = tuple(gap.join(each) for each in permutations(pending) for gap in (", ", ","))
    body = ExactText("Waiting on: [the identifiers of its open blockers]", spellings)
    draft.write("linear_comment_create", input={"issueId": issue["id"], "body": body})
    return f"{draft.say('leave', 'post', 'write')} a comment on {issue} that says {body.quoted} (comma-separated)"


@parts.act(ISSUE, when=partial(_links, end="relatedIssueId"))
def drop_closed_blockers(draft: Draft, issue: Named) -> str:
    draft.read("linear_issue", id=issue["id"])
    pending = [each["id"] for each in blockers(draft, issue["id"])]
    for link in (each for each in _links(draft, issue, "relatedIssueId") if each["issueId"] not in pending):
        draft.write("linear_issue_relation_delete", id=link["id"])
    return f"{draft.say('remove', 'delete', 'drop')} every relation by which a closed issue blocks {issue}"


@parts.act(ISSUE, when=partial(_links, end="issueId"), hard=True)
def finish_and_unblock(draft: Draft, issue: Named) -> str:
    waiting = [each["relatedIssueId"] for each in draft.select(api.relations, issueId=issue["id"])]
    for id in (issue["id"], *waiting):
        draft.read("linear_issue", id=draft.get(api.issues, id)["id"])
    done, todo = (state_id(draft, issue["teamId"], name) for name in ("Done", "Todo"))
    for id in (issue["id"], *(each for each in waiting if len(blockers(draft, each)) == 1)):
        _update(draft, id, stateId=done if id == issue["id"] else todo)
    start = draft.say(f"mark {issue} Done", f"set {issue} to Done", f"close {issue} as Done")
    return f"{start} and move to Todo any issue whose only open blocker it was, keeping the relations"


@parts.act(ISSUE, when=lambda draft, issue: issue["id"] in draft.facts["repeats"] and is_open(draft, issue))
def merge_duplicate(draft: Draft, issue: Named) -> str:
    first, *later = draft.select(api.issues, title=issue["title"], teamId=issue["teamId"], archived=False)
    draft.require(later == [issue] and is_open(draft, first) and set(issue["labelIds"]) - set(first["labelIds"]))
    draft.read("linear_search_issues", term=issue["title"], includeArchived=False)
    ends = {"issueId": issue["id"], "relatedIssueId": first["id"]}
    draft.write("linear_issue_relation_create", input={**ends, "type": "duplicate"})
    priority = min(issue["priority"], first["priority"], key=lambda level: level or 5)
    _update(draft, first["id"], priority=priority, labelIds=sorted({*first["labelIds"], *issue["labelIds"]}))
    start = f"{draft.say('mark', 'link', 'record')} {issue} as a duplicate of its team's older issue of that title"
    return f"{start}, giving the older one the labels of both and the more urgent of the two priorities"


@parts.act(ISSUE, when=lambda _, issue: "- [ ]" in issue["description"])
def split_checklist(draft: Draft, issue: Named) -> str:
    lines = draft.read("linear_issue", id=issue["id"])["description"].splitlines()
    made = [each["title"] for each in draft.select(api.issues, parentId=issue["id"])]
    draft.require(steps := [line[6:] for line in lines if line.startswith("- [ ]") and line[6:] not in made])
    shared = {"teamId": draft.get(api.teams, issue["teamId"])["id"], "parentId": issue["id"]}
    draft.write("linear_issue_batch_create", input={"issues": [{**shared, "title": step} for step in steps]})
    draft.offer("linear_issue_create")
    verb = draft.say("create", "add", "open")
    return f"{verb} a sub-issue, with the step as its title, for each unticked step of {issue} that has none yet"


@_edit(hard=True)
def hand_to_team(draft: Draft, issue: Named) -> str:
    team = draft.one(each for each in draft.read("linear_teams")["nodes"] if each["id"] != issue["teamId"])
    had = [each["name"] for each in draft.read("linear_issue", id=issue["id"])["labels"]["nodes"]]
    draft.select(api.labels, lambda each: each["id"] in issue["labelIds"], teamId=issue["teamId"])
    kept = [each["id"] for each in of_team(draft, team["id"], api.labels) if each["name"] in had]
    state_id(draft, team["id"], draft.get(api.states, issue["stateId"])["name"])
    user, who = draft.value("assignee", team["id"])
    _update(draft, issue["id"], teamId=team["id"], assigneeId=user, addedLabelIds=kept)
    start = f"{draft.say('move', 'transfer', 'pass')} {issue} to the {team['name']} team and assign it to {who}"
    return f"{start}, keeping each label that the new team can use under the same name"
