"""Everyday jobs in Larkspur Labs' Slack workspace."""

from callgym.services.slack import service
from callgym.suites.generated import Blueprint
from callgym.suites.slack import channels, messaging
from callgym.suites.slack.company import build_world
from callgym.suites.texts import FILL_IN

POLICY = f"""\
You are the assistant in Larkspur Labs' Slack workspace. Today is Thursday 15 January 2026.

- Do what is asked and nothing more: send no message, and make no change, that the request does not call for.
- Some colleagues share a name, and some channels have archived look-alikes. \
A later reply in a thread overrides an earlier one.
- Put the whole of a message in `text`. Mention a person by id, as <@U0123ABCD>.
- {FILL_IN}
- Join a channel only when the job needs you in it, and stay there afterwards.
- You can edit and delete only your own messages. Decline a request about anyone else's, and change nothing.
- No one is there to answer questions. When you have finished, report the outcome."""

REASONS = {
    "not_own_message": "someone else wrote the message.",
    "channel_archived": "the channel is archived.",
    "not_a_member": "you cannot get into the channel.",
}

blueprint = Blueprint(
    "slack", [service], build_world, [*messaging.FAMILIES, *channels.FAMILIES], POLICY, reasons=REASONS
)
