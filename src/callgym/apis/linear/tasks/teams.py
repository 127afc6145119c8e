"""What people ask to have done to a comment, a colleague or a team, and the rules that bear on it."""

from callgym.apis.linear.service import api, records, store
from callgym.apis.linear.tasks.company import AREAS
from callgym.apis.linear.tasks.kinds import COMMENT, MEMBER, TEAM, assigned, is_open, of_team, parts, state_id
from callgym.sim.checks import Answer
from callgym.tasks.composer import Draft, Named, Rule
from callgym.tasks.texts import ExactText

_OWN = ("not_own_comment", "someone else wrote the comment.", "Edit or delete only your own comments.")
OWN_COMMENT = Rule(*_OWN, forbids=lambda draft, comment: comment["userId"] != store.viewer(draft.world)["id"])
_OWNER = "Never take an owner of a team out of it, and do no part of a move that would."
OWNER = Rule("team_owner", "the person is an owner of the team.", _OWNER, forbids=lambda _, member: member["owner"])

_FAULTS = ("crashes on an empty account", "shows the wrong currency", "hangs on Safari", "loses unsaved changes")
_NEW_LABELS = ("Regression", "Needs design", "Security review", "Good first issue", "Escalated", "Accessibility")
_REPLIES = ("Thanks, noted.", "Let's discuss this on Monday.", "Please hold off until QA is done.", "Any news?")


@parts.act(COMMENT, when=lambda _, comment: "release" in comment["body"], rules=[OWN_COMMENT], joins=True)
def correct_release(draft: Draft, comment: Named) -> str:
    body = ExactText(f"{comment['body'].rpartition(' ')[0]} {(version := f'6.{draft.random.randint(1, 30)}')}.")
    draft.write("linear_comment_update", id=comment["id"], input={"body": body})
    new = draft.given(version, "the release that we settled on")
    return f"{draft.say('edit', 'correct', 'amend')} {comment}, changing only its release number to {new}"


@parts.act(COMMENT, rules=[OWN_COMMENT], refusable=True)
def delete_comment(draft: Draft, comment: Named) -> str:
    draft.require(not draft.select(api.comments, parentId=comment["id"]), "other people's replies would go with it")
    draft.write("linear_comment_delete", id=comment["id"])
    return f"{draft.say('delete', 'remove', 'get rid of')} {comment}"


@parts.act(COMMENT, joins=True, refusable=True)
def settle_thread(draft: Draft, comment: Named) -> str:
    verb = "unresolve" if comment["resolvedAt"] else "resolve"
    draft.write(f"linear_comment_{verb}", id=comment["id"])
    return draft.say(f"{verb} {comment}", f"mark {comment} as {verb}d", f"set {comment} to {verb}d")


@parts.act(COMMENT, joins=True)
def reply(draft: Draft, comment: Named) -> str:
    body, issue = ExactText(draft.one(_REPLIES)), comment["issueId"]
    draft.write("linear_comment_create", input={"issueId": issue, "parentId": comment["id"], "body": body})
    draft.shown_by("linear_comments", filter={"issue": {"id": {"eq": issue}}})
    verb = draft.say("reply to", "post a reply to", "respond to")
    return f"{verb} {comment}, in its thread, with {draft.given(body.quoted, 'the text that I have in mind')}"


@parts.act(MEMBER, rules=[OWNER], each=True, refusable=True)
def remove_member(draft: Draft, member: Named) -> str:
    draft.write("linear_team_membership_delete", id=member["id"])
    return draft.say("take {} off their team", "remove {} from their team", "drop {} from their team").format(member)


@parts.act(MEMBER, when=lambda _, member: not member["owner"], refusable=True)
def make_owner(draft: Draft, member: Named) -> str:
    draft.write("linear_team_membership_update", id=member["id"], input={"owner": True})
    return draft.say("make {}", "appoint {} as", "promote {} to").format(member) + " an additional owner of their team"


@parts.act(MEMBER, rules=[OWNER], hard=True)
def change_teams(draft: Draft, member: Named) -> str:
    team = draft.one(each for each in draft.read("linear_teams")["nodes"] if each["id"] != member["teamId"])
    draft.require(ids := [each["id"] for each in assigned(draft, member)])
    draft.write("linear_issue_batch_update", ids=ids, input={"assigneeId": None})
    draft.write("linear_team_membership_create", input={"teamId": team["id"], "userId": member["userId"]})
    draft.write("linear_team_membership_delete", id=member["id"])
    verb = draft.say("move", "transfer", "switch")
    return f"{verb} {member} from their team to {team['name']} and unassign their open issues"


@parts.act(MEMBER)
def tell_points(draft: Draft, member: Named) -> str:
    total = sum(each["estimate"] or 0 for each in assigned(draft, member))
    draft.answer(Answer("points", total, "The sum of the estimates that they asked for."))
    return f"{draft.say('tell me', 'work out', 'report')} the total estimate of the open issues assigned to {member}"


@parts.act(TEAM)
def file_issue(draft: Draft, team: Named) -> str:
    title, state = f"{draft.one(AREAS)} {draft.one(_FAULTS)}", draft.one(("Todo", "In Progress"))
    label, priority = draft.one(of_team(draft, team["id"], api.labels)), draft.random.randint(1, 4)
    user, who = draft.value("assignee", team["id"])
    fields = {"teamId": team["id"], "title": title, "stateId": state_id(draft, team["id"], state), "assigneeId": user}
    draft.write("linear_issue_create", input={**fields, "labelIds": [label["id"]], "priority": priority})
    draft.shown_by("linear_search_issues", term=title)
    draft.claim(title)
    details = f'{state}, {records.PRIORITIES[priority]} priority, label "{label["name"]}", assigned to {who}'
    return f'{draft.say("file", "create", "open")} an issue titled "{title}" in {team} ({details})'


@parts.act(TEAM, refusable=True)
def rename_label(draft: Draft, team: Named) -> str:
    label, name = draft.one(of_team(draft, team["id"], api.labels)), draft.one(_NEW_LABELS)
    draft.write("linear_issue_label_update", id=label["id"], input={"name": name})
    new = draft.given(f'"{name}"', "the name that we chose")
    return f'{draft.say("rename", "retitle", "change the name of")} the label "{label["name"]}" of {team} to {new}'


@parts.act(TEAM)
def create_label(draft: Draft, team: Named) -> str:
    name, color = draft.one(_NEW_LABELS), f"#{draft.random.getrandbits(24):06x}"
    of_team(draft, team["id"], api.labels, name=name)
    draft.write("linear_issue_label_create", input={"teamId": team["id"], "name": name, "color": color})
    return f'{draft.say("create", "add", "set up")} a label "{name}", coloured {color}, just for {team}'


@parts.act(TEAM)
def merge_labels(draft: Draft, team: Named) -> str:
    old, new = draft.random.sample(of_team(draft, team["id"], api.labels), 2)
    draft.read("linear_issues", filter={"labels": {"id": {"eq": old["id"]}}}, select="nodes { id state { type } }")
    draft.require(ids := [each["id"] for each in draft.select(api.issues, labelIds=old["id"]) if is_open(draft, each)])
    draft.write("linear_issue_batch_update", ids=ids, input={"addedLabelIds": [new["id"]]})
    draft.write("linear_issue_label_delete", id=old["id"])
    draft.offer("linear_issue_add_label")
    verb = draft.say("delete", "permanently remove", "do away with")
    return f'{verb} the label "{old["name"]}" of {team}, after putting "{new["name"]}" on each open issue that has it'


@parts.act(TEAM, refusable=True)
def set_default_state(draft: Draft, team: Named) -> str:
    draft.write("linear_team_update", id=team["id"], input={"defaultIssueStateId": state_id(draft, team["id"], "Todo")})
    return f"{draft.say('make', 'have', 'let')} new issues of {team} start in Todo"
