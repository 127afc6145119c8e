"""Pull requests: how users single them out, and what they ask to have done to them."""

import re
from typing import Any

from callgym.apis.github.service.api import REFS
from callgym.apis.github.tasks.company import SETTINGS
from callgym.apis.github.tasks.kinds import PULL, at, is_open, main_files, on, parts, repo_of, search
from callgym.sim.checks import Answer
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Named, Rule
from callgym.tasks.texts import ExactText


def _about(draft: Draft, pull: Record) -> Any:
    return draft.facts["github"]["pulls"][pull["id"]]


def _is(*fates: str) -> Any:
    return lambda draft, pull: _about(draft, pull)["fate"] in fates


_BLOCKED = "Do not merge a pull request that something blocks. Leave it and its branch as they are."
BLOCKERS = (
    Rule("failing_check", "a required check of the pull request has failed.", _BLOCKED, forbids=_is("failing")),
    Rule("changes_requested", "a reviewer has requested changes.", _BLOCKED, forbids=_is("objected")),
    Rule("unreviewed_pull", "nobody has reviewed the pull request.", _BLOCKED, forbids=_is("unreviewed")),
    Rule("merge_conflict", "it has conflicts with its base branch.", _BLOCKED, forbids=_is("conflicting")),
)
CI_ONLY = Rule("ci_check", "only CI may report that check.", 'Never report a status for a check named "ci/...".')


@parts.finder(PULL)
def pull_by_title(draft: Draft, pull: Record) -> str:
    draft.only(pull, search(draft, pull, title := f'"{pull["title"]}"', title=pull["title"]))
    return f"the {draft.say('pull request', 'PR')} {title} in {repo_of(pull)}"


@parts.finder(PULL)
def pull_by_author(draft: Draft, pull: Record) -> str:
    draft.only(pull, search(draft, pull, f"author:{pull['author']}", title=pull["title"]))
    return f"@{pull['author']}'s {repo_of(pull)} PR about {_about(draft, pull)['setting'].replace('_', ' ')}"


@parts.finder(PULL, hard=True)
def pull_by_file(draft: Draft, pull: Record) -> str:
    who, path, state = pull["author"], _about(draft, pull)["path"], pull["state"]
    found = search(draft, pull, f"is:{state} author:{who}", author=who, state=state)
    files = [(each, draft.read("github_list_pull_files", **on(each))[0]["filename"]) for each in found]
    draft.only(pull, [each for each, changed in files if changed == path])
    return f"@{who}'s {state} {repo_of(pull)} PR that touches {path}"


@parts.finder(PULL, hard=True)
def pull_by_reviewer(draft: Draft, pull: Record) -> str:
    who, author = draft.one(pull["reviewers"]), pull["author"]
    draft.only(pull, search(draft, pull, f"review-requested:{who}", reviewers=who, author=author))
    return f"@{author}'s {repo_of(pull)} PR that awaits a review from @{who}"


@parts.group(PULL)
def pulls_of_author(draft: Draft) -> tuple[list[Record], str]:
    who = (pull := draft.sample(PULL, is_open))["author"]
    found = search(draft, pull, f"is:open author:{who}", author=who, state="open")
    return found, f"each of @{who}'s open {repo_of(pull)} PRs"


@parts.condition(PULL)
def pull_raises_much(draft: Draft, pull: Named) -> tuple[bool, str]:
    draft.read("github_list_pull_files", **on(pull))
    return _about(draft, pull)["factor"] > 2, "it more than doubles the setting"


@parts.act(PULL, when=is_open, rules=BLOCKERS)
def merge_pull(draft: Draft, pull: Named) -> str:
    draft.read("github_get_pull", **on(pull))
    if draft.breaking:
        draft.read("github_list_reviews", **on(pull))
        draft.read("github_get_combined_status", **at(pull), ref=pull["head"])
    main_files(draft, pull)
    draft.claim((pull["id"], "reviews"), (pull["id"], "head"))
    draft.write("github_merge_pull", **on(pull), merge_method=(how := draft.one(("squash", "rebase"))))
    draft.write("github_delete_ref", **at(pull), ref=f"heads/{pull['head']}")
    draft.offer("github_get_combined_status")
    name, meaning = _about(draft, pull)["blocker"], "The failing check's full name, or the login of who wants changes."
    draft.answer(Answer("merge_blocked_by", name, meaning, needed=bool(name)), stands=True)
    words = draft.say(f"{how}-merge {pull}", f"merge {pull} by {how}", f"land {pull} with a {how} merge")
    return f"{words} and delete its branch (if a check has failed or a reviewer wants changes, tell me which)"


@parts.act(PULL, when=_is("unreviewed"), each=True, joins=True)
def review_pull(draft: Draft, pull: Named) -> str:
    most = int(re.findall(r"(\d+) times", main_files(draft, pull, "CONTRIBUTING.md")["CONTRIBUTING.md"])[0])
    draft.read("github_list_pull_files", **on(pull))
    text = ExactText("This raises [the setting] too far.", _about(draft, pull)["setting"])
    objection = {"body": text} if _about(draft, pull)["factor"] > most else {}
    draft.write("github_create_review", **on(pull), event="REQUEST_CHANGES" if objection else "APPROVE", **objection)
    draft.claim((pull["id"], "reviews"))
    draft.shown_by("github_list_reviews", **on(pull))
    words = draft.say(f"review {pull} by", f"submit a review of {pull} under", f"give a verdict on {pull} following")
    return f"{words} the repo's CONTRIBUTING.md (an approval has no text; a request for changes says {text.quoted})"


@parts.act(PULL, when=_is("approved", "objected", "failing"), joins=True)
def dismiss_pull_review(draft: Draft, pull: Named) -> str:
    review = draft.read("github_list_reviews", **on(pull))[0]
    draft.write("github_dismiss_review", **on(pull), review_id=review["id"], message="Out of date")
    return f"dismiss @{review['user']['login']}'s review of {pull} as {draft.say('out of date', 'stale', 'outdated')}"


@parts.act(PULL, when=is_open, joins=True)
def change_pull_reviewer(draft: Draft, pull: Named) -> str:
    (login, new), old = draft.value("github.person", pull), draft.one(pull["reviewers"])
    draft.require(login not in pull["reviewers"])
    draft.write("github_remove_reviewers", **on(pull), reviewers=[old])
    draft.write("github_request_reviewers", **on(pull), reviewers=[login])
    return f"{draft.say('move', 'switch', 'pass')} the review request on {pull} from @{old} to {new}"


@parts.act(PULL, when=is_open, joins=True)
def comment_on_diff(draft: Draft, pull: Named) -> str:
    (text, it), sha = draft.value("github.text", pull), draft.read("github_get_pull", **on(pull))["head"]["sha"]
    path = draft.read("github_list_pull_files", **on(pull))[0]["filename"]
    line = 2 * SETTINGS[path].index(_about(draft, pull)["setting"]) + 2
    draft.write("github_create_review_comment", **on(pull), body=text, commit_id=sha, path=path, line=line)
    draft.shown_by("github_list_review_comments", **on(pull))
    return f"{draft.say('post', 'leave', 'write')} {it} as an inline comment on the line added by {pull}"


@parts.act(PULL, when=_is("unreviewed"), rules=[CI_ONLY], joins=True)
def report_pull_check(draft: Draft, pull: Named) -> str:
    name, state = _about(draft, pull)["pending"], draft.one(("success", "failure"))
    draft.require(name.startswith("ci/") == draft.breaks(CI_ONLY))
    sha = draft.read("github_get_pull", **on(pull))["head"]["sha"]
    draft.read("github_get_combined_status", **at(pull), ref=sha)
    draft.claim((pull["id"], "head"))
    draft.write("github_create_status", **at(pull), sha=sha, state=state, context=name)
    return f'{draft.say("report", "record", "set")} "{state}", with no description, for the pending check on {pull}'


@parts.act(PULL, when=is_open, each=True)
def close_pull(draft: Draft, pull: Named) -> str:
    draft.write("github_update_pull", **on(pull), state="closed")
    return draft.say(f"close {pull} unmerged", f"close {pull} without merging", f"close {pull}, keeping the branch")


@parts.act(PULL, when=_is("approved", "objected", "failing", "unreviewed"), each=True)
def update_pull_branch(draft: Draft, pull: Named) -> str:
    main_files(draft, pull)
    draft.claim((pull["id"], "head"))
    draft.write("github_update_pull_branch", **on(pull))
    return draft.say(f"bring {pull} up to date with main", f"merge main into {pull}", f"catch {pull} up with main")


@parts.act(PULL, when=_is("merged"))
def tag_release(draft: Draft, pull: Named) -> str:
    sha, kind = draft.read("github_get_pull", **on(pull))["merge_commit_sha"], draft.one(("patch", "minor", "stable"))
    tags = [each["ref"][6:] for each in draft.select(REFS, folder=(pull["repo"], "tags")) if "." in each["ref"]]
    it = f"{draft.say('the merge commit of', 'the commit on main that landed', 'the commit made by merging')} {pull}"
    if kind == "stable":
        draft.write("github_update_ref", **at(pull), ref="tags/stable", sha=sha)
        return f'move the tag "stable" to {it}'
    draft.read("github_list_tags", **at(pull))
    major, minor, patch = max(tuple(map(int, tag.split("."))) for tag in tags)
    tag = f"v{major}.{minor}.{patch + 1}" if kind == "patch" else f"v{major}.{minor + 1}.0"
    draft.write("github_create_ref", **at(pull), ref=f"refs/tags/{tag}", sha=sha)
    return f"tag {it} as the next {kind} version after the repo's highest, named like the others"
