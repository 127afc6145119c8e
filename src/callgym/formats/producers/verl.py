"""The `<step>.jsonl` files that verl writes to `rollout_data_dir`: conversations as text with no special tokens."""

import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from callgym.chat.decoded import listed_tools, split_messages
from callgym.errors import CallgymError
from callgym.formats.chat import ChatFormat, as_context
from callgym.formats.columns import USUAL_KEYS, Row, numbers_in
from callgym.formats.tools import reference_calls
from callgym.rollout import Rollout

_UID = re.compile(r"((.+)_\d+)_\d+")
_NOT_REWARDS = {"input", "output", "gts", "uid", "request_id", "score", "advantage"}
_NOT_REWARDS |= {key for role in ("task", "group", "step") for key in USUAL_KEYS[role]}


class VerlFormat(ChatFormat):
    """A rollout may span several rows, whose `uid` differs in its last part, so each is held until the next begins."""

    name, has_plain_chats = "verl", False
    _held: Rollout | None = None

    def recognises(self, row: Row) -> bool:
        has_texts = isinstance(row.get("input"), str) and isinstance(row.get("output"), str)
        return has_texts and "score" in row and self.file.columns.key(row, "messages") is None

    def rollouts(self, row: Row) -> Iterator[Rollout]:
        if not row["input"].strip() and not row["output"].strip():
            # verl pads a batch with rows of special tokens alone.
            return
        uid = _UID.fullmatch(str(row.get("uid")))
        if not (uid and self._held and self._held.id == uid[1]):
            yield from self.remaining()
            prompt = split_messages(row["input"], "user")
            # Some templates end the prompt with the first tokens of the reply, such as an empty thought.
            self._chat = as_context(prompt[:-1] if prompt and prompt[-1]["role"] == "assistant" else prompt)
        self._chat += split_messages(row["output"], "assistant")
        skipped = _NOT_REWARDS | {self.file.columns.named.get(role) for role in ("task", "group", "step")}
        extras = numbers_in({key: value for key, value in row.items() if key not in skipped})
        known: Row = {"components": extras, "tools": listed_tools(row["input"])}
        known |= {"id": uid[1], "group": uid[2]} if uid else {"group": row.get("uid")}
        self._held = self.rollout(known | row, self._chat)
        # The ground truth may be anything. Only a list of calls is a reference.
        with suppress(CallgymError, ValueError):
            truth = row.get("gts")
            self._held.reference = reference_calls(msgspec.json.decode(truth) if isinstance(truth, str) else truth)

    def remaining(self) -> Iterator[Rollout]:
        held, self._held = self._held, None
        if held is not None:
            yield held
