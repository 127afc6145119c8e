"""Issues: how users single them out, and what they ask to have done to them."""

from typing import Any

from callgym.apis.github.service.api import COMMENTS, ISSUES
from callgym.apis.github.tasks.company import BOT, LEVELS
from callgym.apis.github.tasks.kinds import ISSUE, PULL, at, is_open, on, parts, pick_label, repo_of, search
from callgym.sim.checks import Answer
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Named, Rule
from callgym.tasks.composer.dates import DAY, date_of
from callgym.tasks.texts import ExactText

_KEEP_OPEN = 'Never close an issue that has the label "security", or mark it as a duplicate.'
SECURITY = Rule("security_issue", "it has that label.", _KEEP_OPEN, forbids=lambda _, it: "security" in it["labels"])
_REWORDING = "On GitHub, edit no comment but your own. You may delete anyone's."
OWN_WORDS = Rule("others_issue_comment", "someone else wrote the comment that was to be edited.", _REWORDING)


@parts.finder(ISSUE)
def issue_by_title(draft: Draft, issue: Record) -> str:
    draft.only(issue, search(draft, issue, title := f'"{issue["title"]}"', title=issue["title"], state=issue["state"]))
    return f"the {issue['state']} issue {title} in {repo_of(issue)}"


@parts.finder(ISSUE)
def issue_by_author(draft: Draft, issue: Record) -> str:
    who, area = issue["author"], issue["title"].split()[0]
    draft.only(issue, search(draft, issue, f"author:{who}", lambda each: area in each["title"], author=who))
    return f"the {area} issue that @{who} {draft.say('opened', 'filed', 'raised')} in {repo_of(issue)}"


@parts.finder(ISSUE)
def issue_by_customer(draft: Draft, issue: Record) -> str:
    draft.only(issue, search(draft, issue, title := f'"{issue["title"]}"', title=issue["title"], body=issue["body"]))
    return f"the {repo_of(issue)} issue {title} r{issue['body'][1:-1]}"


@parts.finder(ISSUE, hard=True)
def issue_by_age(draft: Draft, issue: Record) -> str:
    area, state, which = issue["title"].split()[0], issue["state"], draft.one(("earliest", "latest"))
    found = search(draft, issue, f"is:{state} {area}", lambda each: area in each["title"], state=state)
    draft.only(issue, [draft.best(found, lambda each: each["created_at"], lowest=which == "earliest")])
    return f"the {which} filed of the {state} {area} issues in {repo_of(issue)}"


@parts.finder(ISSUE, hard=True)
def issue_fixed_by_pull(draft: Draft, issue: Record) -> str:
    pull = draft.find(PULL, draft.one(draft.select(ISSUES, repo=issue["repo"], body=f"Fixes #{issue['number']}.")))
    draft.read("github_get_issue", **on(issue))
    return f"the issue linked from {pull}"


@parts.group(ISSUE)
def issues_of_assignee(draft: Draft) -> tuple[list[Record], str]:
    who = (issue := draft.sample(ISSUE, lambda _, each: each["assignees"]))["assignees"][0]
    found = search(draft, issue, f"is:open assignee:{who}", assignees=who, state="open")
    return found, f"each open {repo_of(issue)} issue assigned to @{who}"


@parts.group(ISSUE)
def issues_before_a_day(draft: Draft) -> tuple[list[Record], str]:
    label = draft.one((issue := draft.sample(ISSUE, is_open))["labels"])
    day = date_of(end := issue["created_at"] // DAY * DAY + DAY)
    query = f'is:open label:"{label}" created:<{day}'
    found = search(draft, issue, query, lambda each: each["created_at"] < end, labels=label, state="open")
    return found, f'each open {repo_of(issue)} issue labelled "{label}" and filed before {day}'


@parts.condition(ISSUE)
def issue_is_old(draft: Draft, issue: Named) -> tuple[bool, str]:
    age = (draft.world.now - issue["created_at"]) / DAY
    days = draft.one(each for each in range(5, 120, 5) if 1.5 < abs(each - age) < 9)
    return age > days, f"it was filed more than {days} days ago"


def _edit(draft: Draft, tool: str, issue: Record, **arguments: Any) -> None:
    draft.write(f"github_{tool}", **on(issue), **arguments)
    draft.shown_by("github_get_issue", **on(issue))
    draft.offer("github_update_issue")


@parts.act(ISSUE, when=is_open, each=True, joins=True)
def label_issue(draft: Draft, issue: Named) -> str:
    label, it = pick_label(draft, issue)
    if label["name"] in issue["labels"]:
        _edit(draft, "remove_label", issue, name=label["name"])
        return draft.say(f"remove {it} from {issue}", f"take {it} off {issue}", f"drop {it} from {issue}")
    _edit(draft, "add_labels", issue, labels=[label["name"]])
    return draft.say(f"add {it} to {issue}", f"put {it} on {issue}", f"tag {issue} with {it}")


@parts.act(ISSUE, when=lambda _, issue: issue["labels"] and "security" not in issue["labels"], each=True)
def clear_issue_labels(draft: Draft, issue: Named) -> str:
    _edit(draft, "clear_labels", issue)
    return f"{draft.say('remove all labels', 'clear every label', 'strip all the labels')} from {issue}"


@parts.act(ISSUE, when=is_open, each=True, joins=True)
def prioritize_issue(draft: Draft, issue: Named) -> str:
    listed, level = draft.read("github_list_labels", **at(issue)), draft.one(LEVELS)
    names = {each["description"].split()[0].lower(): each["name"] for each in listed}
    said = [word for each in draft.select(COMMENTS, issue=issue["id"]) for word in each["body"].split()]
    it, said = f"{level} priority", [word for word in said if word in LEVELS]
    if len(set(said)) > 1:
        draft.read("github_list_comments", **on(issue))
        level, it = said[-1], "the priority last suggested in its comments"
    draft.require(names[level] not in issue["labels"])
    kept = [name for name in issue["labels"] if name not in map(names.get, LEVELS)]
    _edit(draft, "set_labels", issue, labels=[*kept, names[level]])
    draft.offer("github_add_labels", "github_remove_label")
    return f"{draft.say('label', 'tag', 'mark')} {issue} with {it}, in place of any other priority label"


@parts.act(ISSUE, when=is_open, each=True, joins=True)
def assign_issue(draft: Draft, issue: Named) -> str:
    login, new = draft.value("github.person", issue)
    draft.require(login not in issue["assignees"])
    _edit(draft, "add_assignees", issue, assignees=[login])
    if not issue["assignees"]:
        return draft.say(f"assign {issue} to {new}", f"make {new} the assignee of {issue}", f"assign {new} to {issue}")
    _edit(draft, "remove_assignees", issue, assignees=[old := issue["assignees"][0]])
    return f"{draft.say('reassign', 'hand', 'pass')} {issue} from @{old} to {new}, keeping any other assignee"


@parts.act(ISSUE, when=is_open, rules=[SECURITY], each=True, joins=True)
def close_issue(draft: Draft, issue: Named) -> str:
    why = draft.one(("completed", "not planned"))
    _edit(draft, "update_issue", issue, state="closed", state_reason=why.replace(" ", "_"))
    return draft.say(f"close {issue} as {why}", f'close {issue} with the reason "{why}"', f"shut {issue} as {why}")


@parts.act(ISSUE, when=is_open, rules=[SECURITY])
def close_duplicate_issue(draft: Draft, issue: Named) -> str:
    first = search(draft, issue, f'"{issue["title"]}"', title=issue["title"])[0]
    draft.require(first != issue and is_open(draft, first))
    draft.write("github_create_comment", **on(issue), body=(text := ExactText("Duplicate of #[n]", first["number"])))
    draft.write("github_update_issue", **on(issue), state="closed", state_reason="duplicate")
    how = draft.say('with the reason "duplicate"', "as a duplicate", "for being a duplicate")
    return f"close {issue} {how}, commenting {text.quoted} to point to the repo's oldest issue with that title"


@parts.act(ISSUE, each=True, joins=True, refusable=True)
def lock_issue(draft: Draft, issue: Named) -> str:
    if issue["locked"]:
        _edit(draft, "unlock_issue", issue)
        return draft.say(f"unlock {issue}", f"unlock the conversation on {issue}", f"lift the lock on {issue}")
    _edit(draft, "lock_issue", issue, lock_reason=(why := draft.one(("off-topic", "too heated", "resolved"))))
    return f'{draft.say("lock", "lock the conversation on", "put a lock on")} {issue} with the reason "{why}"'


@parts.act(ISSUE, each=True, joins=True)
def comment_on_issue(draft: Draft, issue: Named) -> str:
    text, it = draft.value("github.text", issue)
    draft.write("github_create_comment", **on(issue), body=text)
    draft.shown_by("github_list_comments", **on(issue))
    return draft.say(f"comment on {issue} with {it}", f"post {it} on {issue}", f"reply to {issue} with {it}")


def _comments(draft: Draft, issue: Record) -> Any:
    draft.select(COMMENTS, issue=issue["id"])
    return draft.read("github_list_comments", **on(issue))


@parts.act(ISSUE, when=lambda _, issue: issue["comment_count"], rules=[OWN_WORDS], joins=True)
def edit_issue_comment(draft: Draft, issue: Named) -> str:
    # Named by its place, so that only a read shows whose it is.
    ends = {"first": (thread := _comments(draft, issue))[0], "latest": thread[-1]}
    which = draft.one(each for each in ends if (ends[each]["user"]["login"] != BOT) == draft.breaks(OWN_WORDS))
    (text, new), it = draft.value("github.text", issue), f"the {which} comment on {issue}"
    draft.write("github_update_comment", **at(issue), comment_id=ends[which]["id"], body=text)
    return draft.say(f"change {it} to {new}", f"edit {it} to say {new}", f"overwrite {it} with {new}")


@parts.act(ISSUE, when=lambda _, issue: issue["comment_count"], joins=True, refusable=True)
def delete_issue_comment(draft: Draft, issue: Named) -> str:
    comment = draft.one(thread := _comments(draft, issue))
    draft.only(comment, [each for each in thread if each["user"] == comment["user"]])
    draft.write("github_delete_comment", **at(issue), comment_id=comment["id"])
    return f"{draft.say('delete', 'remove', 'get rid of')} @{comment['user']['login']}'s comment on {issue}"


@parts.act(ISSUE, when=lambda _, issue: issue["comment_count"])
def tell_last_commenter(draft: Draft, issue: Named) -> str:
    login = _comments(draft, issue)[-1]["user"]["login"]
    draft.answer(Answer("last_commenter", login, "The GitHub login of the last to comment, without the @."))
    return f"{draft.say('tell me', 'find out', 'let me know')} who commented last on {issue}"
