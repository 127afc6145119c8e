"""Ways to single out threads, channels and people, what to ask about one first, and the texts to send."""

from callgym.apis.slack.service import api
from callgym.apis.slack.tasks import kinds
from callgym.apis.slack.tasks.kinds import CHANNEL, PERSON, THREAD, about, having, parts, read_thread, search, threads
from callgym.apis.slack.tasks.workspace import PROBLEMS
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Named
from callgym.tasks.composer.dates import WEEKDAYS, date_of, spelled
from callgym.tasks.people import TEAMS
from callgym.tasks.texts import ExactText

_NOTICES = ("The review has moved to {}.", "Please send me your estimates by {}.", "No deploys on {}, please.")
_FIGURES = {
    "seats": ("Please invoice [number] seats.", "in digits, the final count in"),
    "day": ("We now ship on [weekday].", "the day last agreed in"),
    "yes": ("Please book for [number] people.", "in digits, how many said yes to"),
}


def _siblings(draft: Draft, thread: Record) -> tuple[list[Record], str]:
    """The channel's threads on the same subject, to which no request may add, and what to call one."""
    facts = about(draft, thread)
    search(draft, facts["subject"], facts["home"])
    draft.select(api.messages, lambda each: facts["subject"] in each["text"], timeline=thread["channel"])
    return threads(draft, home=facts["home"], subject=facts["subject"]), "#{home} thread on {subject}".format(**facts)


@parts.finder(THREAD)
def thread_by_key(draft: Draft, thread: Record) -> str:
    draft.read("slack_search_messages", query=about(draft, thread)["key"])
    return draft.say("the {key} thread in #{home}", "#{home} thread {key}").format(**about(draft, thread))


@parts.finder(THREAD)
def thread_by_topic(draft: Draft, thread: Record) -> str:
    _siblings(draft, thread)
    return "the {sort} in #{home} {about}".format(**about(draft, thread))


@parts.finder(THREAD)
def thread_by_date(draft: Draft, thread: Record) -> str:
    found, words = _siblings(draft, thread)
    day = date_of(float(thread["ts"]))
    draft.only(thread, (each for each in found if date_of(float(each["ts"])) == day))
    return f"the {words} {draft.say('from', 'that began on', 'dated')} {spelled(day)}"


@parts.finder(THREAD, hard=True)
def thread_by_age(draft: Draft, thread: Record) -> str:
    found, words = _siblings(draft, thread)
    older = sum(each["ts"] < thread["ts"] for each in found)
    draft.require(len(found) > 1 and older in (0, 1, len(found) - 1))
    return f"the {'newest' if older == len(found) - 1 else 'second-oldest' if older else 'oldest'} {words}"


@parts.finder(THREAD, hard=True)
def thread_by_owner(draft: Draft, thread: Record) -> str:
    draft.require(owner := about(draft, thread).get("owner"))
    found, words = _siblings(draft, thread)
    draft.only(thread, [each for each in found if read_thread(draft, each)["owner"] == owner])
    person = draft.find(PERSON, draft.world[api.users][owner])
    draft.require("owner" not in person.words)
    return f"the {words} that is now owned by {person}"


@parts.group(THREAD)
def threads_on_a_subject(draft: Draft) -> tuple[list[Record], str]:
    found, words = _siblings(draft, draft.sample(THREAD))
    return found, f"each {words}"


@parts.group(THREAD)
def threads_of_big_tickets(draft: Draft) -> tuple[list[Record], str]:
    search(draft, problem := draft.one(PROBLEMS), "support")
    least = draft.one(range(140, 190, 5))
    found = [each for each in threads(draft, problem=problem) if about(draft, each)["users"] > least]
    return found, f'each "{problem}" ticket in #support with more than {least} users affected'


@parts.condition(THREAD)
def thread_ends_well(draft: Draft, thread: Named) -> tuple[bool, str]:
    draft.require("is_fixed" in about(draft, thread))
    return read_thread(draft, thread)["is_fixed"], "the customer has confirmed the fix"


@parts.condition(THREAD)
def thread_was_started_by_team(draft: Draft, thread: Named) -> tuple[bool, str]:
    draft.require((author := kinds.read_user(draft, thread["user"]))["title"])
    team = draft.one((kinds.team_of(author), draft.one(TEAMS)))
    return team == kinds.team_of(author), f"it was started by someone on the {team} team"


@parts.finder(CHANNEL)
def channel_by_name(draft: Draft, channel: Record) -> str:
    draft.read("slack_conversations_list")
    return f"#{channel['name']}"


@parts.finder(CHANNEL)
def channel_by_purpose(draft: Draft, channel: Record) -> str:
    draft.read("slack_conversations_list")
    return draft.say("the project channel for {}", "the channel that is about {}").format(channel["purpose"].lower())


@parts.finder(CHANNEL)
def channel_by_old_name(draft: Draft, channel: Record) -> str:
    draft.read("slack_conversations_list")
    return f"the channel {draft.say('that used to be', 'once called', 'formerly')} #{channel['previous_names'][0]}"


@parts.finder(CHANNEL, hard=True)
def channel_by_lead(draft: Draft, channel: Record) -> str:
    draft.only(channel, draft.select(api.channels, topic=channel["topic"]))
    lead = draft.find(PERSON, draft.world[api.users][about(draft, channel)["lead"]])
    draft.require("lead" not in lead.words)
    draft.read("slack_conversations_list")
    return f"the project channel whose lead is {lead}"


@parts.finder(CHANNEL, hard=True)
def channel_by_two_members(draft: Draft, channel: Record) -> str:
    ids = [each["user"] for each in draft.world[api.members].where("channel", channel["id"])[:4]]
    one, other = (draft.find(PERSON, draft.world[api.users][id]) for id in draft.random.sample(ids, 2))
    theirs = kinds.projects_of(draft, other)
    draft.only(channel, [each for each in kinds.projects_of(draft, one) if each in theirs])
    draft.require(len(words := f"the unarchived project channel shared by {one} and {other}") < 150)
    return words


@parts.group(CHANNEL)
def channels_of_a_person(draft: Draft) -> tuple[list[Record], str]:
    person = draft.pick(PERSON)
    return kinds.projects_of(draft, person), f"each unarchived project channel that {person} is in"


@parts.condition(CHANNEL)
def channel_is_large(draft: Draft, channel: Named) -> tuple[bool, str]:
    draft.read("slack_conversations_members", channel=channel["id"])
    size = len(draft.select(api.members, channel=channel["id"]))
    limit = size + draft.one((-3, -2, 0, 1))  # The answer is the same whether or not the bot is counted.
    return size > limit, f"it has more than {limit} members"


@parts.finder(PERSON)
def slack_user_by_email(draft: Draft, user: Record) -> str:
    draft.read("slack_users_lookup_by_email", email=user["email"])
    return draft.say(user["email"], f"{user['real_name']} ({user['email']})", f"{user['real_name']} <{user['email']}>")


@parts.finder(PERSON)
def slack_user_by_team(draft: Draft, user: Record) -> str:
    draft.read("slack_users_list")
    return f"{user['real_name']} {draft.say('of', 'from', 'on')} the {kinds.team_of(user)} team"


@parts.finder(PERSON, hard=True)
def slack_user_by_thread(draft: Draft, user: Record) -> str:
    thread = draft.find(THREAD, draft.one(threads(draft, owner=user["id"])))
    draft.require("owned" not in thread.words and read_thread(draft, thread))
    return f"the current owner of {thread}"


@parts.finder(PERSON, hard=True)
def slack_user_by_project(draft: Draft, user: Record) -> str:
    channel = draft.pick(CHANNEL, lambda _, each: about(draft, each)["lead"] == user["id"])
    draft.require("lead" not in channel.words and "shared" not in channel.words)
    return f"the lead of {channel}"


@parts.value("slack.text")
def slack_notice(draft: Draft) -> tuple[ExactText, str]:
    text = ExactText(draft.one(_NOTICES).format(draft.one(WEEKDAYS)))
    return text, draft.given(text.quoted, "the notice that I have drafted")


@parts.value("slack.text")
def slack_figure_in_a_thread(draft: Draft) -> tuple[ExactText, str]:
    fact, (form, source) = draft.one(_FIGURES.items())
    thread = draft.pick(THREAD, having(fact))
    value = read_thread(draft, thread)[fact]
    text = ExactText(form, len(value) if isinstance(value, list) else value)
    return text, f"{text.quoted} ({source} {thread})"
