"""The vendors' own clients, unmodified, on one episode."""

import github
import pytest
import slack_sdk
import stripe
from slack_sdk.errors import SlackApiError

import callgym
from callgym.apis.github.tasks.company import CONFIG, ORG
from tests.composed import task_with


def sdks(episode, retries=0):
    urls, pauses = episode["urls"], {"seconds_between_requests": 0, "seconds_between_writes": 0}
    return (
        stripe.StripeClient("sk_test_any", base_addresses={"api": urls["stripe"]}, max_network_retries=retries).v1,
        slack_sdk.WebClient("xoxb-any", base_url=urls["slack"] + "/api/"),
        github.Github(base_url=urls["github"], auth=github.Auth.Token("any"), **pauses),
    )


@pytest.mark.parametrize(
    "faults", [[], [{"kind": "timeout_after_write", "tools": "stripe_*", "attempt": 1}]], ids=["calm", "time-out"]
)
def test_three_sdks_take_a_payment_post_and_open_a_pull_request(client, faults):
    suite, task = task_with("workflows", "act:sell_service", level=2)
    payment, post, branch, change, pull = (
        each for each in suite.solution(task).calls if suite.operations[each.tool].writes
    )
    episode = client.start(suite="workflows", task=task.id, faults=faults)
    payments, chat, hub = sdks(episode, retries=1)

    assert payments.payment_intents.create(dict(payment.arguments)).status == "succeeded"
    chat.chat_postMessage(**post.arguments)
    repo = hub.get_repo(f"{ORG}/{CONFIG}")
    repo.create_git_ref(branch.arguments["ref"], repo.get_branch("main").commit.sha)
    path, text, head = (change.arguments[name] for name in ("path", "content", "branch"))
    repo.update_file(path, "Add a booking", text, repo.get_contents(path).sha, branch=head)
    opened = repo.create_pull("main", head, title=pull.arguments["title"])
    assert [file.filename for file in opened.get_files()] == [path]
    hub.close()

    rollout = client.finish(episode, report={"outcome": "done"})
    assert rollout["success"] is True
    assert sum(call["tool"] == payment.tool for call in rollout["calls"]) == 1 + len(faults)


def test_the_sdks_page_by_themselves_and_raise_their_own_errors(client):
    world = callgym.load("workflows").world
    payments, chat, hub = sdks(client.start(suite="workflows"))

    customers = [each.id for each in payments.customers.list({"limit": 100}).auto_paging_iter()]
    assert customers == [each["id"] for each in world["stripe.customers"]][::-1]
    members = [user["id"] for page in chat.users_list(limit=25) for user in page["members"]]
    assert sorted(members) == sorted(each["id"] for each in world["slack.users"])
    repo = max(world["github.repos"], key=lambda each: len(world["github.issues"].where("repo", each["id"])))["id"]
    issues = [each.number for each in hub.get_repo(repo).get_issues(state="all")]
    assert issues == list(range(len(world["github.issues"].where("repo", repo)), 0, -1))
    assert len(issues) > 30

    with pytest.raises(stripe.CardError) as declined:
        payments.payment_intents.create(
            {"amount": 500, "currency": "usd", "payment_method": "pm_card_chargeDeclined", "confirm": True}
        )
    assert declined.value.code == "card_declined"
    with pytest.raises(SlackApiError, match="is_archived"):
        chat.chat_postMessage(channel="#support-archive", text="Hello")
    with pytest.raises(github.UnknownObjectException):
        hub.get_repo(f"{ORG}/none")
    hub.close()
