"""The `train_data_step<N>.jsonl` and `val_data_step<N>.jsonl` files that NeMo RL logs."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from callgym.chat.text import has_markup
from callgym.errors import CallgymError
from callgym.formats.base import LogFormat
from callgym.formats.columns import Row, as_number
from callgym.formats.conversations import hold_out, one_advantage, opens_a_reply, rollout_of, templated_messages
from callgym.rollout import Message, Rollout

_NAME = re.compile(r"(train|val)_data_step(\d+)")


class NemoRlFormat(LogFormat):
    """A row is a batch of one, so each value is in a list. Training logs each message's text, but not its role."""

    name = "NeMo RL"

    def recognises(self, row: Row) -> bool:
        return "idx" in row and isinstance(row.get("rewards"), list) and ("content" in row or "input_lengths" in row)

    def rollouts(self, row: Row) -> Iterator[Rollout]:
        row = {key: value[0] if isinstance(value, list) and len(value) == 1 else value for key, value in row.items()}
        made = rollout_of(self.file, _conversation(row.get("content") or []))
        if not made.turns:
            raise CallgymError(
                "NeMo RL logged no text of this rollout. With NeMo Gym, give the rollouts that it saves."
            )
        # With dynamic sampling, `rewards` are those of the batch before it was filtered.
        made.reward = as_number(row.get("filtered_rewards", row["rewards"]), "rewards")
        made.advantage = one_advantage(row.get("advantages"), row.get("token_loss_mask"))
        named = _NAME.match(self.file.path.name)
        made.step = int(named[2]) if named else None
        made = self.finished(made, {"eval_step": made.step, **row})
        if named and named[1] == "val":
            hold_out(self.file, made, self._is_beside_training)
        yield made

    @functools.cached_property
    def _is_beside_training(self) -> bool:
        return any(self.file.path.parent.glob("train_data_step*"))


def _conversation(logged: list[Any]) -> list[Message]:
    """The prompt ends where its template opens the reply. After that, the policy and the environment take turns."""
    texts = [each["content"] if isinstance(each, dict) else each for each in logged]
    if all(isinstance(each, dict) for each in logged):
        replies = [each["role"] == "assistant" for each in logged]
    else:
        start = next((at for at, text in enumerate(texts) if opens_a_reply(text)), 0) + 1
        replies = [at >= start and (at - start) % 2 == 0 for at in range(len(texts))]
    chat: list[Message] = []
    for text, is_reply in zip(texts, replies, strict=True):
        if is_reply:
            chat += templated_messages(text, "assistant")[:1]
            continue
        answers_a_call = chat and chat[-1]["role"] == "assistant" and has_markup(chat[-1]["content"])
        said = templated_messages(text, "tool" if answers_a_call and "<tool_response>" not in text else "user")
        # A template may start the reply itself, as with an empty thought.
        chat += [message for message in said if message["role"] != "assistant"]
    return chat
