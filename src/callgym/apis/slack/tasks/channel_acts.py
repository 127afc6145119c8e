"""What people ask to have done in a project channel, or for a colleague."""

from callgym.apis.slack.service import api
from callgym.apis.slack.tasks import kinds
from callgym.apis.slack.tasks.kinds import CHANNEL, PERSON, about, enter, parts, post, projects_of
from callgym.apis.slack.tasks.thread_acts import OWN_MESSAGE
from callgym.apis.slack.tasks.workspace import ASSISTANT
from callgym.sim.checks import Called
from callgym.sim.state.frozen import Record
from callgym.sim.state.world import DEFAULT_NOW
from callgym.tasks.composer import Draft, Named, Rule
from callgym.tasks.composer.dates import DAY, WEEKDAYS
from callgym.tasks.composer.draft import Planned
from callgym.tasks.texts import ExactText

ACTIVE = Rule(
    "channel_archived",
    "the Slack channel is archived.",
    "Nothing may be posted or changed in an archived channel. Unarchive one only if you are told to.",
    forbids=lambda _, channel: channel["is_archived"],
)
CREATOR = Rule("not_channel_creator", "someone else created the channel.", "Rename only channels that you created.")
LEAD = Rule("channel_lead", "that person leads the channel.", "Never remove a channel's lead (see its topic) from it.")


def _is_readable(draft: Draft, channel: Record) -> bool:
    return not channel["is_archived"] and about(draft, channel)["is_joined"]


def _text(draft: Draft, channel: Named) -> tuple[ExactText, str]:
    text, words = draft.value("slack.text")
    draft.require(draft.entries(Planned) or channel.words[0] != "#", "a post to a #name would need no read")
    return text, words


def _member(draft: Draft, channel: Named, *, is_member: bool = True, is_lead: bool = False) -> Named:
    def suits(_: Draft, user: Record) -> bool:
        is_inside = f"{channel['id']}:{user['id']}" in draft.world[api.members]
        return is_inside == is_member and (user["id"] == about(draft, channel)["lead"]) == is_lead

    person = draft.pick(PERSON, suits)
    draft.require(person.words.partition(" (")[0] not in channel.words)
    return person


@parts.act(CHANNEL, rules=[ACTIVE], each=True, joins=True)
def post_in_channel(draft: Draft, channel: Named) -> str:
    text, words = _text(draft, channel)
    post(draft, enter(draft, channel), text)
    return f"{draft.say('post', 'write', 'announce')} {words} in {channel}"


@parts.act(CHANNEL, rules=[ACTIVE], each=True, joins=True)
def schedule_in_channel(draft: Draft, channel: Named) -> str:
    (text, words), day, hour = _text(draft, channel), draft.one(range(5)), draft.one(range(8, 18))
    at = DEFAULT_NOW + (4 + day) * DAY + (hour - 9) * 3600
    draft.write("slack_chat_schedule_message", channel=enter(draft, channel), post_at=at, text=text)
    draft.shown_by("slack_chat_scheduled_messages_list", channel=channel["id"])
    when = draft.given(f"{hour}:00 on {WEEKDAYS[day]} of next week", "the time that I have in mind")
    return f"{draft.say('schedule', 'queue', 'line up')} {words} to go out in {channel} at {when}"


@parts.act(CHANNEL, when=_is_readable, joins=True, refusable=True)
def cancel_or_delay_scheduled(draft: Draft, channel: Named) -> str:
    draft.read("slack_chat_scheduled_messages_list", channel=enter(draft, channel))
    message, days = draft.one(draft.select(api.scheduled_messages, channel=channel["id"])), draft.one((0, 0, 2, 3, 7))
    draft.write("slack_chat_delete_scheduled_message", channel=channel["id"], scheduled_message_id=message["id"])
    words = f"the scheduled message about {message['text'][14:-1]} in {channel}"
    if not days:
        return f"{draft.say('cancel', 'drop', 'call off')} {words}"
    again = {"post_at": message["post_at"] + days * DAY, "text": ExactText(message["text"])}
    draft.write("slack_chat_schedule_message", channel=channel["id"], **again)
    return f"{draft.say('delay', 'postpone', 'put off')} {words} by {days} days, to the same time of day"


@parts.act(CHANNEL, rules=[ACTIVE], each=True, joins=True)
def describe_channel(draft: Draft, channel: Named) -> str:
    field = draft.one(("topic", "purpose"))
    text = ExactText(f"{draft.one(('Launch prep', 'Bug fixes only', 'Design review'))} until {draft.one(WEEKDAYS)}")
    draft.write(f"slack_conversations_set_{field}", channel=enter(draft, channel), **{field: text})
    words = draft.given(text.quoted, "the line that I have drafted")
    return f"{draft.say('set', 'change', 'switch')} the {field} of {channel} to {words}"


@parts.act(CHANNEL, rules=[ACTIVE, CREATOR], refusable=True)
def rename_channel(draft: Draft, channel: Named) -> str:
    draft.require((channel["creator"] != ASSISTANT) == draft.breaks(CREATOR))
    draft.claim(name := f"proj-{draft.one(('quill', 'ridge', 'summit', 'tundra'))}-{draft.one(('core', 'next'))}")
    draft.write("slack_conversations_rename", channel=enter(draft, channel), name=name)
    words = draft.given(name, "a name of my choosing")
    return f"{draft.say('rename', 'change the name of', 'retitle')} {channel} to {words}"


@parts.act(CHANNEL, rules=[ACTIVE], each=True, joins=True, refusable=True)
def invite_to_channel(draft: Draft, channel: Named) -> str:
    person = _member(draft, channel, is_member=False)
    draft.write("slack_conversations_invite", channel=enter(draft, channel), users=person["id"])
    draft.shown_by("slack_conversations_members", channel=channel["id"])
    return draft.say(f"add {person} to {channel}", f"invite {person} to {channel}", f"get {person} into {channel}")


@parts.act(CHANNEL, rules=[ACTIVE, LEAD], joins=True, refusable=True)
def remove_from_channel(draft: Draft, channel: Named) -> str:
    draft.get(api.channels, channel["id"])  # Its topic names the lead.
    person = _member(draft, channel, is_lead=draft.breaks(LEAD))
    draft.read("slack_conversations_list")
    draft.write("slack_conversations_kick", channel=enter(draft, channel), user=person["id"])
    return f"{draft.say('remove', 'drop', 'kick')} {person} from {channel}"


@parts.act(CHANNEL, each=True, refusable=True)
def archive_or_revive_channel(draft: Draft, channel: Named) -> str:
    verb = "unarchive" if channel["is_archived"] else "archive"
    draft.write(f"slack_conversations_{verb}", channel=enter(draft, channel))
    return draft.say(f"{verb} {channel}", f"have {channel} {verb}d", f"get {channel} {verb}d")


@parts.act(CHANNEL, when=lambda _, channel: not channel["is_archived"], hard=True, each=True)
def wind_down_channel(draft: Draft, channel: Named) -> str:
    draft.read("slack_conversations_list")
    name = f"team-{kinds.team_of(kinds.read_user(draft, about(draft, channel)['lead']))}"
    id = draft.facts["slack"]["ids"][name]
    text = ExactText("Please take questions to [channel].", (f"#{name}", name, f"<#{id}>", f"<#{id}|{name}>"))
    post(draft, enter(draft, channel), text)
    draft.write("slack_conversations_archive", channel=channel["id"])
    verb = draft.say("posting", "writing", "saying")
    return f"archive {channel} after {verb} there {text.quoted} (the team- channel of its lead's team)"


@parts.act(CHANNEL, when=_is_readable, each=True, refusable=True)
def leave_channel(draft: Draft, channel: Named) -> str:
    draft.write("slack_conversations_leave", channel=channel["id"])
    return f"{draft.say('leave', 'take yourself out of', 'remove yourself from')} {channel}"


@parts.act(CHANNEL, when=_is_readable, each=True, joins=True)
def refresh_pinned_plan(draft: Draft, channel: Named) -> str:
    old, *_, new = (ts for state, ts in about(draft, channel)["plans"] if state == "approved")
    draft.read("slack_conversations_history", channel=enter(draft, channel))
    draft.offer("slack_pins_list")
    draft.write("slack_pins_remove", channel=channel["id"], timestamp=old)
    draft.write("slack_pins_add", channel=channel["id"], timestamp=new)
    return f"{draft.say('replace', 'swap', 'update')} the plan pinned in {channel} with the latest approved revision"


@parts.act(CHANNEL, when=_is_readable, rules=[OWN_MESSAGE], each=True, joins=True, refusable=True)
def delete_repeated_reminder(draft: Draft, channel: Named) -> str:
    draft.read("slack_conversations_history", channel=enter(draft, channel))
    draft.must(Called(("slack_conversations_history", "slack_search_messages", "slack_search_all")))
    draft.write("slack_chat_delete", channel=channel["id"], ts=about(draft, channel)["spare"])
    return f"{draft.say('delete', 'remove', 'clear away')} the unanswered copy of the doubled reminder in {channel}"


@parts.act(PERSON)
def send_direct_message(draft: Draft, person: Named) -> str:
    text, words = draft.value("slack.text")
    draft.offer("slack_conversations_open")
    post(draft, person["id"], text)
    return f"{draft.say('send', 'write', 'drop')} {person} a Slack DM saying {words}"


@parts.act(PERSON, hard=True)
def shadow_in_channels(draft: Draft, person: Named) -> str:
    mentor, present = draft.pick(PERSON, lambda _, each: each != person), projects_of(draft, person)
    for channel in [each for each in projects_of(draft, mentor) if each not in present]:
        draft.write("slack_conversations_invite", channel=enter(draft, channel), users=person["id"])
    return f"{draft.say('add', 'invite', 'bring')} {person} to each unarchived project channel that {mentor} is in"


@parts.act(PERSON, hard=True)
def leave_other_channels(draft: Draft, person: Named) -> str:
    kept = draft.one(channels := projects_of(draft, person))
    for channel in (each for each in channels if each != kept):
        draft.require(about(draft, channel)["lead"] != person["id"])
        draft.write("slack_conversations_kick", channel=enter(draft, channel), user=person["id"])
    return f"{draft.say('remove', 'drop', 'kick')} {person} from all unarchived project channels except #{kept['name']}"
