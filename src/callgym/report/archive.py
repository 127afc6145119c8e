"""How a report stores rollouts: each text once, compressed, in blocks that the page unpacks when it needs them."""

import base64
import json
import zlib
from collections.abc import Mapping
from typing import Any

_BLOCK_CHARACTERS = 500_000
_SHORTEST_SHARED = 40
_BYTES_FOR_A_BLOCK, _BYTES_FOR_A_ROLLOUT = 80, 12
"""What each adds to the page beside its content: a block's tags, and a rollout's line in the table of contents."""
_WORST_GROWTH = 6
"""More bytes than a character can take up, once it is packed."""


class Archive:
    """Numbered entries, each a rollout's document or a text. A document gives a longer text as `{"$": entry}`."""

    def __init__(self, room: int) -> None:
        self.blocks: list[str] = []
        self.starts: list[int] = []
        """The number of each block's first entry."""
        self.entries: dict[int, int] = {}
        """The entry of each rollout that is held, by its position in the log."""
        self.lost = 0
        """How many rollouts were chosen for it, but are no longer in their files."""
        self._room = room
        self._texts: dict[str, int] = {}
        self._open: list[str] = []
        self._closed = self._open_characters = 0

    def add(self, documents: Mapping[int, Any]) -> bool:
        """Add all of these rollouts or, if there is no room, none. It says which."""
        before = len(self._open), self._open_characters, len(self._texts)
        added = {position: self._append(self._shared(each)) for position, each in documents.items()}
        room = self._room - _BYTES_FOR_A_BLOCK - _BYTES_FOR_A_ROLLOUT * (len(self.entries) + len(added))
        if _WORST_GROWTH * self._open_characters > room and len(self._block()) > room:
            del self._open[before[0] :]
            self._open_characters = before[1]
            while len(self._texts) > before[2]:
                self._texts.popitem()
            return False
        self.entries |= added
        if self._open_characters > _BLOCK_CHARACTERS:
            self.close_block()
        return True

    def close_block(self) -> None:
        if self._open:
            self.starts.append(self._closed)
            self.blocks.append(self._block())
            self._room -= len(self.blocks[-1]) + _BYTES_FOR_A_BLOCK
            self._closed += len(self._open)
            self._open, self._open_characters = [], 0

    def _block(self) -> str:
        return _compressed(f"[{','.join(self._open)}]")

    def _shared(self, value: Any) -> Any:
        if isinstance(value, str):
            if len(value) < _SHORTEST_SHARED:
                return value
            if value not in self._texts:
                self._texts[value] = self._append(value)
            return {"$": self._texts[value]}
        if isinstance(value, dict):
            return {name: self._shared(item) for name, item in value.items()}
        return [self._shared(item) for item in value] if isinstance(value, list | tuple) else value

    def _append(self, entry: Any) -> int:
        self._open.append(_encoded(entry))
        self._open_characters += len(self._open[-1]) + 1
        return self._closed + len(self._open) - 1


def packed(value: Any) -> str:
    """A value as JSON, deflated, in Base64, which no text of a log can break out of."""
    return _compressed(_encoded(value))


def _encoded(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _compressed(text: str) -> str:
    return base64.b64encode(zlib.compress(text.encode(errors="replace"))).decode()
