"""What GitHub tasks are about, the calls that many parts share, and the ways to give a person, a label or a text."""

import re
from typing import Any

from callgym.apis.github.service.api import ISSUES, LABELS, REFS, REPOS
from callgym.apis.github.tasks.company import MEANINGS, ORG
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Kind, Parts
from callgym.tasks.texts import ExactText, SameFile

parts = Parts()

_NUMBERED: dict[str, Any] = {"shown_as": '"number":{number},"title":"{title}"'.format_map, "note": "body"}
_ISSUE_TOOLS = ("github_search_issues", "github_list_issues", "github_get_issue", "github_list_comments")
_PULL_TOOLS = ("github_search_issues", "github_list_pulls", "github_get_pull", "github_list_reviews")
ISSUE = Kind("issue", ISSUES, where=lambda _, each: "head" not in each, tools=_ISSUE_TOOLS, **_NUMBERED)
PULL = Kind("pull request", ISSUES, where=lambda _, each: "head" in each, tools=_PULL_TOOLS, **_NUMBERED)
REPO = Kind("repository", REPOS, tools=("github_get_repo",))
_TEXTS = ("Let's go over this on Monday.", "Is this still needed?", "On hold until the freeze ends.", "Any news?")


def is_open(draft: Draft, record: Record) -> bool:
    return bool(record["state"] == "open")


def repo_of(record: Record) -> str:
    """The name of a repository, or of the one that a record is in."""
    return str(record.get("repo") or record["id"]).removeprefix(f"{ORG}/")


def at(record: Record) -> dict[str, Any]:
    return {"owner": ORG, "repo": repo_of(record)}


def on(issue: Record) -> dict[str, Any]:
    return at(issue) | {"pull_number" if "head" in issue else "issue_number": issue["number"]}


def search(draft: Draft, record: Record, query: str, test: Any = bool, **fields: Any) -> Any:
    """Search a repository for what its `record` is, an issue or a pull request. Returns those that fit."""
    repo, is_pull = record["repo"], "head" in record
    draft.read("github_search_issues", q=f"repo:{repo} is:{'pr' if is_pull else 'issue'} {query}")
    return draft.select(ISSUES, lambda each: ("head" in each) == is_pull and test(each), repo=repo, **fields)


def main_files(draft: Draft, record: Record, read: str = "") -> Any:
    """The files on main, which no other request of the task will then change. The reference may `read` one."""
    if read:
        draft.read("github_get_contents", **at(record), path=read)
    return draft.get(REFS, f"{ORG}/{repo_of(record)}:heads/main")["files"]


def propose(draft: Draft, repo: Record, path: str, text: str | None, title: str, branch: str) -> str:
    """Give a file a new text, or delete it, through a pull request. Returns the words for the pull request."""
    change = {**at(repo), "path": path, "message": title, "branch": branch}
    if path in main_files(draft, repo):
        change["sha"] = draft.read("github_get_contents", **at(repo), path=path)["sha"]
    main = draft.read("github_get_ref", **at(repo), ref="heads/main")
    draft.claim((repo["id"], branch), (repo["id"], path))
    draft.write("github_create_ref", **at(repo), ref=f"refs/heads/{branch}", sha=main["object"]["sha"])
    if text is None:
        draft.write("github_delete_file", **change)
    else:
        draft.write("github_put_file", **change, content=text)
        draft.accept(REFS, {"ref": f"heads/{branch}", "files": {path: SameFile(path, text)}})
    draft.write("github_create_pull", **at(repo), title=ExactText(title), head=branch, base="main")
    draft.shown_by("github_list_pulls", **at(repo), head=f"{ORG}:{branch}")
    draft.offer("github_get_branch", "github_list_pulls")
    return f'a pull request titled "{title}" from a new branch called {branch}'


def pick_label(draft: Draft, record: Record) -> tuple[Record, str]:
    """One of a repository's own labels, other than `security` and the priorities, named by its description."""
    draft.read("github_list_labels", **at(record))
    label = draft.select(LABELS, repo=f"{ORG}/{repo_of(record)}", description=(meaning := draft.one(MEANINGS)))[0]
    return label, f'the label {draft.say("described as", "that means")} "{meaning}"'


@parts.value("github.person")
def person_by_login(draft: Draft, record: Record) -> tuple[str, str]:
    login = draft.one(draft.facts["github"]["staff"]).login
    return login, draft.given(f"@{login}", "the colleague I have in mind")


@parts.value("github.person", hard=True)
def namesake_on_github(draft: Draft, record: Record) -> tuple[str, str]:
    person = draft.one(draft.facts["github"]["staff"][:6] + draft.facts["github"]["staff"][-6:])
    draft.read("github_list_org_members", org=ORG, per_page=100)
    return draft.read("github_get_user", username=person.login)["login"], f"{person.name} of the {person.team} team"


@parts.value("github.person", hard=True)
def owner_of_the_area(draft: Draft, record: Record) -> tuple[str, str]:
    owners = re.findall(rf"- {record['title'].split()[0]}: @(\S+)", main_files(draft, record, "OWNERS.md")["OWNERS.md"])
    return draft.one(owners), "the area's owner (see the repo's OWNERS.md)"


@parts.value("github.text")
def dictated_remark(draft: Draft, record: Record) -> tuple[ExactText, str]:
    text = ExactText(draft.one(_TEXTS))
    return text, draft.given(text.quoted, "the wording that I have prepared")


@parts.value("github.text", hard=True)
def remark_about_a_pull(draft: Draft, record: Record) -> tuple[ExactText, str]:
    pull = draft.pick(PULL, lambda _, each: each["repo"] == record["repo"] and each["id"] != record["id"])
    text = ExactText(draft.one(("See also #[n]", "Related to #[n]")), pull["number"])
    return text, f"{text.quoted} (n is the number of {pull})"
