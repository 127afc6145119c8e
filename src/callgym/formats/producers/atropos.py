"""The groups that Atropos saves, with a conversation and a score for each rollout."""

from collections.abc import Iterator
from typing import Any

from callgym.chat.decoded import split_messages
from callgym.chat.text import has_markup
from callgym.errors import CallgymError
from callgym.formats.base import LogFormat
from callgym.formats.columns import Row, as_number, sampling_settings
from callgym.formats.conversations import digest, one_advantage, rollout_of, templated_messages
from callgym.rollout import Rollout

_NOT_TRAINED = -100


class AtroposFormat(LogFormat):
    name = "Atropos"
    _groups = 0

    def recognises(self, row: Row) -> bool:
        if not isinstance(row.get("scores"), list):
            return False
        chats = row.get("messages")
        is_nested = isinstance(chats, list) and bool(chats) and isinstance(chats[0], list | str)
        return is_nested or ("tokens" in row and "masks" in row)

    def rollouts(self, row: Row) -> Iterator[Rollout]:
        size, chats = len(row["scores"]), row.get("messages")
        if size and not chats:
            raise CallgymError(
                "Atropos saved this group as tokens, with no text. Set `include_messages` to true in the "
                "environment's config, or add `messages` with each rollout's decoded tokens."
            )
        if len(chats or ()) != size:
            raise CallgymError(f"the group has {size} scores for {len(chats or ())} conversations.")
        # The number alone would come round again in the next file.
        self._groups += 1
        group = f"{self._groups}-{digest(chats)}"
        return self.file.each(range(size), "rollout", lambda at: [self._rollout(row, at, group)])

    def _rollout(self, row: Row, at: int, group: str) -> Rollout:
        size = len(row["scores"])
        own = {
            key: value[at] if isinstance(value, list) and len(value) == size else value for key, value in row.items()
        }
        made = rollout_of(self.file, _conversation(own["messages"]))
        if not made.turns:
            raise CallgymError(
                "its text does not show where the model's turns start. Have the environment put each rollout's "
                "messages, with their roles, in the group's `messages`."
            )
        made.group, made.reward = group, as_number(own["scores"], "scores")
        made.settings = sampling_settings(row.get("generation_params"))
        if own.get("advantages") is not None:
            made.advantage = one_advantage(own["advantages"], [each != _NOT_TRAINED for each in own.get("masks") or ()])
        return self.finished(made, own)


def _conversation(logged: Any) -> list[Any]:
    """Unless the environment gives messages, Atropos saves the decoded tokens: as text, or as one user message."""
    if isinstance(logged, list) and len(logged) == 1 and logged[0]["role"] == "user":
        logged = logged[0]["content"]
    if isinstance(logged, str):
        chat = templated_messages(logged)
        return chat if len(chat) > 1 else split_messages(logged, "user")
    chat = []
    for message in logged:
        role = "assistant" if message["role"] == "agent" else message["role"]
        if role == "environment":
            answers_a_call = chat and chat[-1]["role"] == "assistant" and has_markup(str(chat[-1].get("content")))
            role = "tool" if answers_a_call else "user"
        chat.append({**message, "role": role})
    return chat
