"""What Slack tasks are about: threads, project channels and colleagues, and the calls that many parts share."""

from typing import Any

from callgym.apis.slack.service import api
from callgym.apis.slack.tasks.workspace import ASSISTANT
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Kind, Parts
from callgym.tasks.composer.parts import Test
from callgym.tasks.texts import ExactText

parts = Parts()


def about(draft: Draft, record: Record) -> Any:
    """The facts about a thread or a project channel. Any other record has none."""
    facts = draft.facts["slack"]
    return facts["threads"].get(record["ts"]) if "ts" in record else facts["projects"].get(record["id"])


def having(fact: str) -> Test:
    return lambda draft, thread: fact in about(draft, thread)


_SEARCH = ("slack_search_messages", "slack_conversations_list", "slack_conversations_history")
_PEOPLE = ("slack_users_info", "slack_users_list", "slack_users_lookup_by_email")
_MEMBERS = ("slack_conversations_members", "slack_users_conversations", "slack_conversations_join")
THREAD = Kind("thread", api.messages, where=about, tools=(*_SEARCH, "slack_conversations_replies"), note="text")
CHANNEL = Kind("channel", api.channels, where=about, tools=(*_SEARCH, *_MEMBERS), note="purpose")
PERSON = Kind("person", api.users, where=lambda _, user: user["title"], tools=_PEOPLE)


def threads(draft: Draft, **facts: Any) -> list[Record]:
    """The threads with these facts, which no act changes."""
    known = draft.facts["slack"]["threads"].items()
    return [draft.world[api.messages][ts] for ts, each in known if facts.items() <= each.items()]


def search(draft: Draft, phrase: str, channel: str) -> None:
    def following(result: Any) -> dict[str, int] | None:
        paging = result["messages"]["paging"]
        return {"page": paging["page"] + 1} if paging["page"] < paging["pages"] else None

    draft.read_pages("slack_search_messages", following, query=f'"{phrase}" in:#{channel}')


def read_thread(draft: Draft, thread: Record) -> Any:
    """Read a thread's replies and reactions, and return the facts about it."""
    draft.read("slack_conversations_replies", channel=thread["channel"], ts=thread["ts"])
    return about(draft, thread)


def read_user(draft: Draft, id: str) -> Record:
    draft.offer(*_PEOPLE)
    draft.read("slack_users_info", user=id)
    return draft.world[api.users][id]


def team_of(user: Record) -> str:
    return str(user["title"]).split()[-2]


def projects_of(draft: Draft, user: Record) -> list[Record]:
    """The project channels that someone is in, apart from archived ones."""
    draft.offer(*CHANNEL.tools)
    draft.read("slack_users_conversations", user=user["id"], exclude_archived=True)
    own = draft.select(api.members, lambda each: each["channel"] in draft.facts["slack"]["projects"], user=user["id"])
    return [each for each in (draft.get(api.channels, member["channel"]) for member in own) if not each["is_archived"]]


def enter(draft: Draft, channel: Record) -> str:
    """Join a channel if need be, and return its id."""
    if not draft.select(api.members, channel=channel["id"], user=ASSISTANT):
        draft.require(not draft.breaking, "an agent might fairly join before it finds that the act is forbidden")
        draft.write("slack_conversations_join", channel=channel["id"])
    return str(channel["id"])


def post(draft: Draft, where: str, text: ExactText, **fields: str) -> None:
    draft.claim((where, fields.get("thread_ts"), text.template))
    draft.offer(*_SEARCH)
    draft.write("slack_chat_post_message", channel=where, text=text, **fields)
    draft.shown_by("slack_search_messages", query="from:me after:2026-01-14")
