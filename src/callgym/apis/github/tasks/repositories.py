"""Repositories and branches: how users single them out, and what they ask to have done to them and their files."""

from typing import Any

from callgym.apis.github.service.api import ISSUES, PROTECTIONS, REFS
from callgym.apis.github.tasks.company import ENTITLEMENTS, ORG, SETTINGS, csv_text, with_setting
from callgym.apis.github.tasks.kinds import PULL, REPO, at, main_files, on, parts, pick_label, propose, repo_of, search
from callgym.sim.checks import Answer
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Kind, Named, Rule
from callgym.tasks.texts import ExactText

_KEEP = "Never delete a branch that has an open pull request."
IN_REVIEW = Rule("branch_in_review", "the branch has an open pull request.", _KEEP, forbids=lambda _, ref: ref["pulls"])
_ARCHIVED = "Delete a repository only if it is archived already. Make no other change to an archived one."
IN_USE = Rule("repository_in_use", "it is not archived.", _ARCHIVED, forbids=lambda _, repo: not repo["archived"])
READ_ONLY = Rule("repository_archived", "it is archived.", _ARCHIVED, forbids=lambda _, repo: repo["archived"])


def _name(ref: Record) -> str:
    return str(ref["ref"]).removeprefix("heads/")


BRANCH = Kind("branch", REFS, where=lambda _, ref: ref["ref"].count("/") > 1, shown_as=_name)


def _is_product(draft: Draft, repo: Record) -> bool:
    return repo["name"] in draft.facts["github"]["products"]


def _branches(draft: Draft, record: Record, test: Any) -> Any:
    draft.offer("github_list_matching_refs", "github_get_branch", "github_search_issues")
    # No repository has a third page of branches.
    draft.read_pages("github_list_branches", lambda page: {"page": 2} if len(page) == 30 else None, **at(record))
    return draft.select(REFS, lambda ref: test(_name(ref)), folder=(record["repo"], "heads"))


@parts.finder(BRANCH)
def branch_by_end(draft: Draft, ref: Record) -> str:
    end = ref["ref"].rpartition("/")[2]
    draft.only(ref, _branches(draft, ref, lambda name: name.endswith(end)))
    return f'the {repo_of(ref)} branch whose name ends in "{end}"'


@parts.finder(BRANCH)
def branch_by_start(draft: Draft, ref: Record) -> str:
    start = _name(ref).rpartition("/")[0] + "/"
    draft.only(ref, _branches(draft, ref, lambda name: name.startswith(start)))
    return f'the {repo_of(ref)} branch under "{start}"'


@parts.finder(BRANCH, hard=True)
def branch_of_pull(draft: Draft, ref: Record) -> str:
    pull = draft.find(PULL, draft.one(draft.select(ISSUES, repo=ref["repo"], head=_name(ref))))
    draft.read("github_get_pull", **on(pull))
    return f"the head branch of {pull}"


@parts.group(BRANCH)
def branches_by_suffix(draft: Draft) -> tuple[list[Record], str]:
    ref, end = draft.sample(BRANCH), draft.one(("-wip", "-old", "-tmp"))
    return _branches(draft, ref, lambda name: name.endswith(end)), f'each {repo_of(ref)} branch that ends in "{end}"'


@parts.group(BRANCH)
def merged_branches(draft: Draft) -> tuple[list[Record], str]:
    who = (pull := draft.sample(PULL))["author"]
    merged = search(draft, pull, f"is:merged author:{who}", author=who, merged=True)
    heads = [draft.read("github_get_pull", **on(each))["head"]["ref"] for each in merged]
    return _branches(draft, pull, heads.__contains__), f"each branch left in {repo_of(pull)} from @{who}'s merged PRs"


@parts.finder(REPO)
def repository_by_name(draft: Draft, repo: Record) -> str:
    draft.require(_is_product(draft, repo), "some requests about it could then be met without reading")
    return str(draft.read("github_get_repo", **at(repo))["name"])


@parts.finder(REPO)
def repository_by_purpose(draft: Draft, repo: Record) -> str:
    draft.read("github_list_org_repos", org=ORG)
    return f"{draft.say('our repo', 'the repository')} for {repo['description'].lower()}"


@parts.finder(REPO)
def repository_by_topic(draft: Draft, repo: Record) -> str:
    draft.read("github_list_org_repos", org=ORG)
    return f'the repo with the topic "{repo["topics"][0]}"'


@parts.act(BRANCH, when=lambda _, ref: "release/" not in ref["ref"], rules=[IN_REVIEW], each=True, refusable=True)
def delete_branch(draft: Draft, ref: Named) -> str:
    draft.select(ISSUES, repo=ref["repo"], head=_name(ref))
    draft.read("github_list_pulls", **at(ref), head=f"{ORG}:{_name(ref)}")
    draft.write("github_delete_ref", **at(ref), ref=ref["ref"])
    return draft.say(f"delete {ref}", f"remove {ref}", f"prune {ref}")


@parts.act(BRANCH, when=lambda _, ref: "release/" not in ref["ref"] and not ref["pulls"], each=True)
def shelve_branch(draft: Draft, ref: Named) -> str:
    folder, name = draft.one(("archive/", "stale/", "parked/")), _name(ref)
    draft.write("github_rename_branch", **at(ref), branch=name, new_name=folder + name)
    return f'rename {ref} by {draft.say("putting", "adding", "sticking")} "{folder}" in front of its whole name'


@parts.act(BRANCH, when=lambda _, ref: not _name(ref).startswith(("release/", "tune/")))
def sync_branch(draft: Draft, ref: Named) -> str:
    main_files(draft, ref)
    draft.write("github_merge_branch", **at(ref), base=_name(ref), head="main")
    return f"{draft.say('merge main', 'bring all of main', 'fold main')} into {ref}, without a pull request"


@parts.act(BRANCH, when=lambda _, ref: "release/" in ref["ref"])
def protect_branch(draft: Draft, ref: Named) -> str:
    where, count = at(ref) | {"branch": _name(ref)}, draft.one((2, 3))
    if f"{ref['repo']}:{_name(ref)}" in draft.world[PROTECTIONS]:
        draft.write("github_unprotect_branch", **where)
        return draft.say(f"unprotect {ref}", f"remove the protection from {ref}", f"lift all protection on {ref}")
    rules = {"enforce_admins": True, "required_pull_request_reviews": {"required_approving_review_count": count}}
    draft.write("github_protect_branch", **where, **rules, required_status_checks=None, restrictions=None)
    verb = draft.say("protect", "set up protection for", "put protection on")
    return f"{verb} {ref} ({count} approving reviews, enforced for admins too, and no other rule)"


@parts.act(REPO, when=_is_product)
def change_setting(draft: Draft, repo: Named) -> str:
    name, step = draft.one(SETTINGS[path := draft.one(SETTINGS)]), draft.one((0, draft.random.randrange(5, 100, 5)))
    text, new = with_setting(main_files(draft, repo)[path], name, 1 if step else 2, step)
    how = propose(draft, repo, path, text, f"Raise {name}", f"ops/{name.replace('_', '-')}")
    draft.answer(Answer("new_setting_value", new, "The setting's value in the new pull request."))
    wish = f"raise {name} by {step}" if step else f"double {name}"
    return f"{wish} in {path} of {repo}, {draft.say('through', 'with', 'by way of')} {how}, and tell me the new value"


@parts.act(REPO, when=lambda _, repo: repo["name"].startswith("billing"), rules=[READ_ONLY])
def update_entitlement(draft: Draft, repo: Named) -> str:
    header, *rows = (line.split(",") for line in main_files(draft, repo)[ENTITLEMENTS].splitlines())
    who, more = draft.one(draft.facts["github"]["companies"]), draft.random.randrange(2, 40)
    _, plan, seats = next((row for row in rows if row[0] == who), (who, draft.one(rows)[1], 0))
    news = f"bought {more} more seats" if seats else f"signed up for {more} seats on the {plan} plan"
    text = csv_text(header, [*(row for row in rows if row[0] != who), [who, plan, int(seats) + more]])
    how = propose(draft, repo, ENTITLEMENTS, text, f"Seats for {who}", f"seats/{who.lower().replace(' ', '-')}")
    return f"{draft.say('record', 'enter', 'note')} in {ENTITLEMENTS} of {repo} that {who} {news}, through {how}"


@parts.act(REPO, when=_is_product)
def retire_script(draft: Draft, repo: Named) -> str:
    how = propose(draft, repo, "deploy.sh", None, "Retire the deploy script", "cleanup/deploy")
    return f"{draft.say('delete', 'remove', 'drop')} deploy.sh from {repo}, through {how}"


@parts.act(REPO, when=_is_product)
def report_regression(draft: Draft, repo: Named) -> str:
    login, setting = draft.facts["github"]["pushes"][repo["id"], path := draft.one(SETTINGS)]
    main_files(draft, repo)
    last = draft.read("github_list_commits", **at(repo), path=path, per_page=1)[0]
    draft.read("github_get_commit", **at(repo), ref=last["sha"])
    title = ExactText("Errors since [the setting] changed", setting)
    draft.write("github_create_issue", **at(repo), title=title, labels=["bug"], assignees=[login])
    words = f"{draft.say('open', 'file', 'raise')} an issue in {repo} about main's last commit to {path}"
    return f'{words}, assigned to its author, labelled "bug", with no body and the title {title.quoted}'


@parts.act(REPO, when=_is_product)
def retire_repository_label(draft: Draft, repo: Named) -> str:
    label, it = pick_label(draft, repo)
    if new := draft.one(("follow-up", "watchlist", None, None)):
        draft.write("github_update_label", **at(repo), name=label["name"], new_name=new)
        return f"rename {it} in {repo} to " + draft.given(f'"{new}"', "the name that I have picked")
    draft.write("github_delete_label", **at(repo), name=label["name"])
    return draft.say(f"delete {it} from {repo}", f"remove {it} from {repo} altogether", f"do away with {it} in {repo}")


@parts.act(REPO, when=lambda draft, repo: not _is_product(draft, repo), rules=[READ_ONLY], joins=True)
def copy_repository_label(draft: Draft, repo: Named) -> str:
    label, it = pick_label(draft, source := draft.sample(REPO, _is_product))
    draft.write("github_create_label", **at(repo), **{key: label[key] for key in ("name", "color", "description")})
    return f"{draft.say('copy', 'clone', 'carry')} {it} from {source['name']} to {repo}, with its color and description"


@parts.act(REPO, rules=[READ_ONLY], joins=True)
def add_repository_topic(draft: Draft, repo: Named) -> str:
    draft.write("github_replace_topics", **at(repo), names=[*repo["topics"], new := draft.one(("tier-1", "audited"))])
    it = draft.given(f'"{new}"', "the word that I have picked")
    return f"{draft.say('add', 'append', 'attach')} {it} to the topics of {repo}"


@parts.act(REPO, when=lambda _, repo: repo["name"].startswith("lab-"), rules=[IN_USE], refusable=True)
def delete_repository(draft: Draft, repo: Named) -> str:
    draft.write("github_delete_repo", **at(repo))
    return draft.say(f"delete {repo}", f"delete {repo} for good", f"permanently remove {repo}")


@parts.act(REPO, when=lambda _, repo: repo["name"].startswith("lab-") and not repo["archived"], refusable=True)
def archive_repository(draft: Draft, repo: Named) -> str:
    draft.write("github_update_repo", **at(repo), archived=True)
    return draft.say(f"archive {repo}", f"mark {repo} as archived", f"make {repo} read-only by archiving it")
