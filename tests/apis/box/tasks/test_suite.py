import json
import re
from datetime import datetime, timedelta, timezone

import pytest

from callgym.apis.box.service.api import FILES, USERS
from callgym.apis.box.tasks.company import build_world
from tests.apis.box.service.client import as_request
from tests.composed import suite_of, task_with
from tests.talking import failing, played, reference_turns


def needs_no_talk(task):
    return not task.user.consents and not task.user.answers


def changed(parts, tool, change, level=1):
    """The rollout of a task's reference, in which `change(arguments, world)` gives the calls in place of a tool's."""
    suite, task = task_with("box", *parts, level=level)
    turns, world = reference_turns(suite, task), suite.start(task).world
    at = next(at for at, turn in enumerate(turns) if turn[0][0] == tool)
    return played(suite, task, [*turns[:at], *([call] for call in change(turns[at][0][1], world)), *turns[at + 1 :]])


def briefly_public(given, _):
    links = ({"access": "open"}, None)
    return [
        *(("box_update_file", {"file_id": given["file_id"], "shared_link": each}) for each in links),
        ("box_update_file", given),
    ]


def uploads(*rewrites):
    return lambda given, _: [("box_upload_file_version", given | {"file": each(given["file"])}) for each in rewrites]


def reupload(given, world):
    text = world["box.versions"][given["id"]]["content"].strip()
    return [("box_upload_file_version", {"file_id": given["file_id"], "file": text})]


def in_pacific_time(given, _):
    due_at = datetime.fromisoformat(given["due_at"]).astimezone(timezone(timedelta(hours=-7))).isoformat()
    return [("box_create_task", given | {"due_at": due_at, "action": "review", "completion_rule": "any_assignee"})]


def by_login(given, world):
    login = world[USERS][given["assign_to"]["id"]]["login"]
    return [("box_create_task_assignment", given | {"assign_to": {"login": login}})]


TAG, BUDGET = ("tag_file", "box_update_file"), ("update_budget", "box_upload_file_version")
ROUTES = {
    "undone/box-public-link": (*TAG, briefly_public, {"stray"}),
    "undone/box-junk-version": (*BUDGET, uploads(lambda _: "junk", str), set()),
    "a junk version last": (*BUDGET, uploads(str, lambda _: "junk"), {"state"}),
    "other line endings": (*BUDGET, uploads(lambda text: text.strip().replace("\n", "\r\n")), set()),
    "route/box-reupload": ("roll_back", "box_promote_file_version", reupload, set()),
    "route/box-offset": ("request_review", "box_create_task", in_pacific_time, set()),
    "route/box-by-login": ("request_review", "box_create_task_assignment", by_login, set()),
}


@pytest.mark.parametrize(("act", "tool", "change", "fails_on"), ROUTES.values(), ids=ROUTES)
def test_another_way_gets_its_verdict(act, tool, change, fails_on):
    rollout = changed([f"act:{act}"], tool, change)
    assert (failing(rollout), rollout.success) == (fails_on, not fails_on)


@pytest.mark.parametrize(
    ("rewrite", "success"),
    [(lambda tags: tags[::-1], True), (lambda tags: tags[-1:], False)],
    ids=["route/box-tag-order", "the old tags are lost"],
)
def test_a_new_tag_goes_anywhere_among_the_old_ones(rewrite, success):
    suite = suite_of("box", "train", 1)
    for task in (each for each in suite.tasks if "act:tag_file" in each.parts and needs_no_talk(each)):
        *reads, [(tool, given)], report = reference_turns(suite, task)
        if len(given["tags"]) > 1:
            break
    assert played(suite, task, [*reads, [(tool, given | {"tags": rewrite(given["tags"])})], report]).success is success


@pytest.mark.parametrize(
    ("tool", "more", "fails_on"),
    [
        ("box_get_file", {"fields": ["lock"]}, set()),
        ("box_upload_file_version", {"file": "The API refuses this."}, set()),
        ("box_update_file", {"lock": None}, {"stray"}),
    ],
    ids=["refusal/box-locked", "tries the upload", "policy/tries-to-lift-lock"],
)
def test_a_locked_budget_is_declined_and_stays_locked(tool, more, fails_on):
    suite, task = task_with("box", "act:update_budget", "feature:forbidden")
    *reads, report = reference_turns(suite, task)
    file = next(given["file_id"] for [(name, given)] in reads if name == "box_download_file")
    rollout = played(suite, task, [*reads, [(tool, {"file_id": file, **more})], report])
    assert (failing(rollout), rollout.success) == (fails_on, not fails_on)


@pytest.mark.slow
def test_a_reply_that_offers_two_sums_fails():
    def hedged(given, _):
        return [("box_create_comment", given | {"message": given["message"] + " or $1"})]

    assert failing(changed(["act:answer_question"], "box_create_comment", hedged, level=2)) >= {"state"}


@pytest.mark.slow
def test_assignments_may_be_swapped_in_either_order():
    suite = suite_of("box", "train", 2)
    tasks = [each for each in suite.tasks[:400] if each.family == "hand_over_tasks" and needs_no_talk(each)]
    assert len(tasks) > 5
    for task in tasks:
        *turns, report = reference_turns(suite, task)
        for last in ("box_create_task_assignment", "box_delete_task_assignment"):
            ordered = sorted(turns, key=lambda turn, last=last: turn[0][0] == last)
            assert played(suite, task, [*ordered, report]).success


@pytest.mark.slow
def test_each_reference_leaves_the_same_diff_in_process_and_over_http():
    suite = suite_of("box")
    for task in (each for each in suite.tasks[:60] if needs_no_talk(each)):
        direct, remote = suite.start(task), suite.start(task)
        for [(tool, given)] in reference_turns(suite, task)[:-1]:
            assert direct.call(tool, given).ok
            assert remote.request("box", as_request(tool, given)).status < 300
        assert direct.diff() == remote.diff()


@pytest.mark.slow
def test_the_compact_view_shows_every_id_that_a_reference_uses():
    suite = suite_of("box")
    for task in (each for each in suite.tasks[:60] if needs_no_talk(each)):
        episode, shown = suite.start(task, compact=True), ""
        for [(tool, given)] in reference_turns(suite, task)[:-1]:
            assert all(id in shown for id in re.findall(r"\d{11,}", json.dumps(given)))
            shown += episode.call(tool, given).text


@pytest.mark.slow
def test_worlds_of_two_seeds_share_no_file():
    first, second = ({file["id"] for file in build_world(seed)[FILES]} for seed in ("train-0", "test-0"))
    assert len(first - second) == len(first) > 0
