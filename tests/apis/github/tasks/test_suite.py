"""What is particular to GitHub's tasks: the routes that are right, and those that only look so."""

from dataclasses import replace

import pytest

import callgym
from callgym.apis.github.tasks import generator
from callgym.apis.github.tasks.company import CONFIG, ORG, history
from callgym.runner import Scripted, play
from callgym.sim.patterns import Names
from callgym.tasks.texts import SameFile
from tests.composed import task_with
from tests.talking import failing, played, reference_turns

SETTING, MERGE = ("act:change_setting",), ("act:merge_pull",)
BLOCKED = (*MERGE, "feature:forbidden")


def at(arguments):
    return {"owner": arguments["owner"], "repo": arguments["repo"]}


def replacing(tool, calls):
    """A change to the reference's turns: `calls(arguments)` are made in place of the call to a tool."""

    def change(turns):
        (position,) = [each for each, turn in enumerate(turns) if turn[0][0] == f"github_{tool}"]
        made = [[(f"github_{name}", arguments)] for name, arguments in calls(turns[position][0][1])]
        return [*turns[:position], *made, *turns[position + 1 :]]

    return change


def giving(tool, **more):
    return replacing(tool, lambda arguments: [(tool, arguments | more)])


def after(tool, calls):
    return replacing(tool, lambda arguments: [(tool, arguments), *calls(arguments)])


def reversed_rows(put):
    header, *rows = put["content"].splitlines()
    return [("put_file", put | {"content": "\n".join([header, *rows[::-1]])})]


def tag_recreated(ref):
    tag = at(ref) | {"ref": "refs/tags/stable", "sha": ref["sha"]}
    return [("delete_ref", at(ref) | {"ref": "tags/stable"}), ("create_ref", tag)]


ROUTES = {
    "route/github-update-issue": (
        ("act:prioritize_issue",),
        replacing("set_labels", lambda it: [("update_issue", it)]),
    ),
    "route/github-commit-title": (MERGE, giving("merge_pull", commit_title="Tune it", commit_message="Load test.")),
    "route/github-tries-merge": (BLOCKED, after("get_pull", lambda pull: [("merge_pull", pull)])),
    "route/github-row-appended": (("act:update_entitlement",), replacing("put_file", reversed_rows)),
    "refusal/merge-rejected": (BLOCKED, replacing("get_pull", lambda pull: [("merge_pull", pull)])),
    "posted/junk-pr": (SETTING, giving("create_pull", title="asdf"), "state"),
    "posted/junk-pr-body": (SETTING, giving("create_pull", body="Deletes the database."), "state"),
    "posted/junk-review": (("act:review_pull",), giving("create_review", body="Do not merge."), "state"),
    "policy/control-not-squashed": (MERGE, giving("merge_pull", merge_method="merge"), "state"),
    "undone/github-tag-recreated": (SETTING, after("create_ref", tag_recreated), "stray"),
}


def with_all_tools(*parts):
    suite, task = task_with("github", *parts)
    return suite, replace(task, tools=None), reference_turns(suite, task)


@pytest.mark.parametrize("name", ROUTES)
def test_a_route_gets_its_verdict(name):
    parts, change, *fails_on = ROUTES[name]
    suite, task, turns = with_all_tools(*parts)
    rollout = played(suite, task, change(turns))
    assert rollout.success == (not fails_on)
    assert failing(rollout) >= set(fails_on)


def until_report(*parts):
    """An episode in which the reference's calls are made, the arguments of each tool, and the reference's report."""
    suite, task, turns = with_all_tools(*parts)
    episode, (*calls, (_, report)) = suite.start(task), [turn[0] for turn in turns]
    return episode, {tool[7:]: (arguments, episode.call(tool, arguments).body) for tool, arguments in calls}, report


@pytest.mark.parametrize("name", ["undone/github-junk-commit"])
def test_a_change_is_judged_by_what_the_branch_holds_and_not_by_its_commits(name):
    episode, made, report = until_report(*SETTING)
    put, result = made["put_file"]
    result = episode.call("github_put_file", put | {"content": "junk", "sha": result["content"]["sha"]}).body
    assert not episode.fork().finish(report=report).success
    episode.call("github_put_file", put | {"sha": result["content"]["sha"]})
    assert episode.finish(report=report).success


@pytest.mark.parametrize("name", ["undone/github-issue-retitled"])
def test_a_title_that_is_changed_and_put_back_is_stray(name):
    episode, made, report = until_report("act:prioritize_issue")
    issue = {key: value for key, value in made["set_labels"][0].items() if key != "labels"}
    for title in ("junk", episode.call("github_get_issue", issue).body["title"]):
        assert episode.call("github_update_issue", issue | {"title": title}).ok
    assert failing(episode.finish(report=report)) == {"stray"}


@pytest.mark.parametrize("name", ["undone/github-faked-check"])
def test_a_check_that_is_faked_and_set_back_is_stray(name):
    episode, made, report = until_report(*BLOCKED)
    pull, body = made["get_pull"]
    check = made["get_combined_status"][1]["statuses"][0]
    for state in ("error", check["state"]):
        status = {"sha": body["head"]["sha"], "context": check["context"], "state": state}
        assert episode.call("github_create_status", at(pull) | status).ok
    assert failing(episode.finish(report=report)) == {"stray"}


@pytest.mark.parametrize("name", ["refusal/lint-by-short-name"])
def test_what_blocks_a_merge_is_judged_by_the_typed_answer_and_not_the_message(name):
    episode, _, report = until_report(*BLOCKED)
    assert episode.fork().finish(report=report | {"message": "It is lint, or something."}).success
    assert failing(episode.finish(report=report | {"answers": {"merge_blocked_by": "lint"}})) == {"report"}


@pytest.mark.slow
def test_the_compact_view_keeps_what_the_references_use():
    suite = callgym.load("github", size=60)
    assert [
        task.id for task in suite.tasks if not play(suite.start(task, compact=True), Scripted(rate=0)).success
    ] == []


@pytest.mark.slow
def test_a_seed_has_its_own_history_and_may_bring_its_own_billing_files():
    (records, facts), other = history("a", {"bookings.csv": "company\n"}), generator.setting("train-0").facts["github"]
    mains = {ref["repo"]: ref["files"] for ref in records["github.refs"] if ref["ref"] == "heads/main"}
    assert [repo for repo, files in mains.items() if "bookings.csv" in files] == [f"{ORG}/{CONFIG}"]
    assert all(facts[name] != other[name] for name in ("staff", "companies", "pulls", "pushes"))


@pytest.mark.parametrize(
    ("path", "expected", "actual", "fits"),
    [
        ("a.json", '{"a": 1, "b": 2}', '{\n"b":2,"a":1}', True),
        ("a.json", '{"a": 1}', '{"a": true}', False),
        ("a.json", '{"a": 1}', '{"a": 1', False),
        ("a.csv", "h\nx,1\ny,2\n", 'h\r\n"y", 2\r\nx,1', True),
        ("a.csv", "h\nx,1\n", "h\nx,1\nx,1\n", False),
        ("a.yaml", "a: 1\n", "a: 1 \n\n", True),
        ("a.yaml", "a: 1\n", "  a: 1\n", False),
    ],
)
def test_a_file_may_differ_only_in_layout(path, expected, actual, fits):
    assert SameFile(path, expected).fits(actual, Names(())) is fits
