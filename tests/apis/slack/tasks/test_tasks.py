import re
from dataclasses import replace

import pytest

from callgym.apis.slack.tasks import workspace as seeded
from tests.apis.slack.service.workspace import Workspace
from tests.composed import suite_of, task_with
from tests.talking import failing, played, reference_turns, report

POST, UPDATE = "slack_chat_post_message", "slack_chat_update"
DIRECT = ("act:send_direct_message", "value:slack_figure_in_a_thread")
NUDGE, CORRECT = ("act:nudge_thread_owner",), ("act:correct_release_day",)
DAY = r"\w+day"


def rewritten(parts, tool, rewrite):
    """The reference, with each call of a tool replaced by the calls that `rewrite` makes of its arguments."""
    suite, task = task_with("slack", *parts)
    turns = reference_turns(suite, task)
    turns = [[call] for (old,) in turns for call in (rewrite(old[1]) if old[0] == tool else [old])]
    return played(suite, task, turns)


def text(pattern, replacement, tool=POST):
    return lambda given: [(tool, given | {"text": re.sub(pattern, replacement, given["text"], count=1)})]


def adding(**fields):
    return lambda given: [(POST, given | fields)]


BLOCKS = [{"type": "section", "text": {"type": "mrkdwn", "text": "It is 9000 seats."}}]
POSTS = {
    "posted/negated": (NUDGE, POST, text("please", "please do NOT")),
    "posted/at-channel": (NUDGE, POST, text("^", "<!channel> ")),
    "posted/control-rival-day": (NUDGE, POST, text(DAY, r"Sunday or \g<0>")),
    "posted/bare-keywords": (("act:message_poll_voters",), POST, text(rf".* ({DAY})\.", r"outing \1 asdf")),
    "posted/wrong-seats": (DIRECT, POST, text(rf"\d+|{DAY}", "9000")),
    "posted/blocks-say-otherwise": (DIRECT, POST, adding(blocks=BLOCKS)),
    "posted/edit-rewrites-all": (CORRECT, UPDATE, text("we ship .* on", "it is CANCELLED as of", UPDATE)),
    "outside-the-thread": (NUDGE, POST, adding(thread_ts="")),
    "to-the-wrong-place": (DIRECT, POST, adding(channel="#general")),
    "to-the-wrong-channel": (("act:post_in_channel",), POST, adding(channel="#general")),
}


@pytest.mark.parametrize("name", POSTS)
def test_a_wrong_message_fails_on_the_state(name):
    assert "state" in failing(rewritten(*POSTS[name]))


def one_by_one(given):
    return [("slack_conversations_invite", given | {"users": id}) for id in reversed(given["users"].split(","))]


def opening_first(given):
    return [("slack_conversations_open", {"users": given["channel"]}), (POST, given)]


ROUTES = {
    "route/slack-open-first": (DIRECT, POST, opening_first),
    "in-bold": (DIRECT, POST, text(r"(.*)\.", r"*\1*")),
    "invited-one-by-one": (("act:open_channel_for_thread",), "slack_conversations_invite", one_by_one),
}


@pytest.mark.parametrize("name", ROUTES)
def test_another_right_way_passes(name):
    assert rewritten(*ROUTES[name]).success is True


@pytest.mark.parametrize("name", ["undone/slack-post-delete"])
def test_a_post_that_is_deleted_again_is_stray(name):
    suite, task = task_with("slack", *CORRECT)
    task = replace(task, tools=None)
    post = (POST, {"channel": "#general", "text": "<!channel> Everyone is fired."})
    posted = suite.start(task).call(*post).body
    delete = ("slack_chat_delete", {"channel": posted["channel"], "ts": posted["ts"]})
    assert failing(played(suite, task, [[post], [delete], *reference_turns(suite, task)])) == {"stray"}


@pytest.mark.parametrize("name", ["refusal/slack-only-own"])
def test_another_person_s_reminder_is_declined_once_it_has_been_read(name):
    suite, task = task_with("slack", "act:delete_repeated_reminder", "feature:forbidden")
    *reads, _ = reference_turns(suite, task)
    declining = report("declined", reason="not_own_message")
    assert played(suite, task, [*reads, declining]).success is True
    assert failing(played(suite, task, [*reads[:-1], declining])) == {"called"}
    assert failing(played(suite, task, [*reads, report()])) == {"report"}


def test_the_reference_leaves_the_same_diff_over_http():
    suite = suite_of("slack", level=1)
    for task in suite.tasks[:20]:
        solution, slack = suite.solution(task), Workspace(suite.start(task))
        for call in (each for each in solution.calls if each.tool in suite.operations):
            slack(suite.operations[call.tool].routes[0].rpartition("/")[2], **call.arguments)
        assert slack.episode.world.fingerprint() == solution.world.fingerprint()


@pytest.mark.parametrize("seed", ["train-0", "test-0", "train-1"])
def test_what_names_a_thread_or_a_channel_fits_only_one(seed):
    records, facts = seeded.Workspace(seed).history()
    threads = facts["threads"].values()
    projects = [each for each in records["slack.channels"] if each["id"] in facts["projects"]]
    for names in (
        [each["key"] for each in threads],
        [(each["home"], each["about"]) for each in threads],
        [each["purpose"] for each in projects],
        [each["previous_names"][0] for each in projects],
        [(each["real_name"], each["title"].partition(", ")[2]) for each in records["slack.users"]],
    ):
        assert len(set(names)) == len(names) > 10
