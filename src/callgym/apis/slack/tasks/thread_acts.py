"""What people ask to have done with a thread, or told about one."""

from callgym.apis.slack.tasks import kinds
from callgym.apis.slack.tasks.kinds import THREAD, having, parts, post, read_thread
from callgym.apis.slack.tasks.workspace import ASSISTANT, PROBLEMS, VOTES
from callgym.sim.checks import Answer, Called
from callgym.tasks.composer import Draft, Named, Rule
from callgym.tasks.composer.dates import WEEKDAYS
from callgym.tasks.texts import ExactText

OWN_MESSAGE = Rule(
    "not_own_message",
    "someone else wrote the Slack message.",
    "You may edit or delete only your own Slack messages.",
    forbids=lambda draft, record: kinds.about(draft, record).get("author", record.get("user")) != ASSISTANT,
)
_READS = ("slack_search_messages", "slack_search_all", "slack_conversations_history", "slack_conversations_replies")


def _at(thread: Named) -> dict[str, str]:
    return {"channel": thread["channel"], "timestamp": thread["ts"]}


@parts.act(THREAD, each=True, joins=True, refusable=True)
def react_to_thread(draft: Draft, thread: Named) -> str:
    name = draft.one(("warning", "bookmark", "rotating_light", "memo"))
    draft.write("slack_reactions_add", **_at(thread), name=name)
    draft.shown_by("slack_reactions_get", **_at(thread))
    emoji = draft.given(f":{name}:", "my team's marker emoji")
    return draft.say(f"react with {emoji} to {thread}", f"put {emoji} on {thread}", f"flag {thread} with {emoji}")


@parts.act(THREAD, when=having("owner"), each=True, joins=True)
def swap_thread_reaction(draft: Draft, thread: Named) -> str:
    draft.write("slack_reactions_remove", **_at(thread), name="eyes")
    draft.write("slack_reactions_add", **_at(thread), name=(name := draft.one(("inbox_tray", "file_folder"))))
    return f"{draft.say('swap', 'trade', 'exchange')} your :eyes: on {thread} for :{name}:"


@parts.act(THREAD, each=True, joins=True, refusable=True)
def pin_thread(draft: Draft, thread: Named) -> str:
    draft.write("slack_pins_add", **_at(thread))
    draft.shown_by("slack_pins_list", channel=thread["channel"])
    return draft.say(f"pin {thread}", f"add {thread} to the channel's pins", f"get {thread} pinned")


@parts.act(THREAD, when=having("owner"), each=True, joins=True)
def nudge_thread_owner(draft: Draft, thread: Named) -> str:
    owner, day = read_thread(draft, thread)["owner"], draft.one(WEEKDAYS)
    draft.require("owned" not in thread.words)
    text = ExactText(f"[mention] please post an update by {day}.", f"<@{owner}>")
    post(draft, thread["channel"], text, thread_ts=thread["ts"])
    return f"{draft.say('reply', 'answer', 'write')} in {thread} with {text.quoted} (tagging its current owner)"


@parts.act(THREAD, when=having("day"), rules=[OWN_MESSAGE], each=True, joins=True)
def correct_release_day(draft: Draft, thread: Named) -> str:
    start, day = thread["text"].rpartition(" ")[0], read_thread(draft, thread)["day"]
    draft.write("slack_chat_update", channel=thread["channel"], ts=thread["ts"], text=ExactText(f"{start} {day}."))
    draft.shown_by("slack_conversations_replies", channel=thread["channel"], ts=thread["ts"])
    verb = draft.say("edit", "correct", "update")
    return f"{verb} the weekday in the first message of {thread} to the one last agreed, keeping its other words"


@parts.act(THREAD, when=having("yes"))
def message_poll_voters(draft: Draft, poll: Named) -> str:
    vote, text = draft.one(VOTES), ExactText(f"The outing will be on a {draft.one(WEEKDAYS)}.")
    group = draft.write("slack_conversations_open", users=",".join(read_thread(draft, poll)[vote]))
    draft.must(Called((*_READS, "slack_reactions_get", "slack_reactions_list")))
    post(draft, group.at("channel.id"), text)
    return f"{draft.say('send', 'write', 'start')} one group DM to all who said {vote} to {poll}, with {text.quoted}"


@parts.act(THREAD, when=having("owner"))
def open_channel_for_thread(draft: Draft, thread: Named) -> str:
    facts, access = read_thread(draft, thread), draft.one(("public", "private"))
    draft.claim(name := f"{draft.one(('review', 'war-room', 'follow-up'))}-{draft.random.randint(10, 99)}")
    channel = draft.write("slack_conversations_create", name=name, is_private=access == "private").at("channel.id")
    draft.write("slack_conversations_invite", channel=channel, users=",".join(dict.fromkeys(facts["people"])))
    draft.must(Called(_READS))
    verb, name = draft.say("create", "set up", "start"), draft.given(f"#{name}", "a word of my choosing")
    return f"{verb} a {access} channel with {name} as its name, and add all who wrote any message of {thread}"


@parts.act(THREAD, when=having("owner"))
def tell_thread_owner(draft: Draft, thread: Named) -> str:
    owner = kinds.read_user(draft, read_thread(draft, thread)["owner"])
    draft.require("owned" not in thread.words)
    draft.must(Called((*kinds.PERSON.tools, "slack_users_profile_get")))
    draft.answer(Answer("thread_owner_email", owner["email"], "The email address of the Slack thread's owner."))
    return f"{draft.say('tell me', 'find me', 'look up')} the Slack email address of whoever now owns {thread}"


@parts.act(hard=True)
def total_users_in_tickets(draft: Draft) -> str:
    kinds.search(draft, problem := draft.one(PROBLEMS), "support")
    total = sum(kinds.about(draft, each)["users"] for each in kinds.threads(draft, problem=problem))
    draft.must(Called(_READS))
    draft.answer(Answer("users_affected", total, "The sum of the users affected in those tickets."))
    draft.offer(*THREAD.tools)
    return f'{draft.say("add up", "total", "sum")} the users affected over all "{problem}" tickets in #support'
