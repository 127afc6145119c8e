"""Signs, in a rollout's messages, that calls and results did not pass between model and tools as they should."""

import re
from collections.abc import Sequence

from callgym.chat.messages import Message
from callgym.chat.text import has_markup, read_turn
from callgym.chat.transcript import is_malformed

_QUOTED = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_RESULT = re.compile(r"<tool_response>\s*[^\s<]")


def unparsed_calls(messages: Sequence[Message]) -> int:
    """How many whole, valid calls the model wrote in turns where no parser found any, so that nothing ran."""
    count = 0
    for message in messages:
        if message["role"] == "assistant" and not message.get("tool_calls"):
            text = message.get("content") or message.get("reasoning_content") or ""
            if has_markup(text):
                count += sum(not is_malformed(call) for call in read_turn(_QUOTED.sub("", text))["tool_calls"])
    return count


def forged_results(messages: Sequence[Message]) -> int:
    """How many tool results the model wrote itself, inside its own turns."""
    texts = (message.get("content") or "" for message in messages if message["role"] == "assistant")
    return sum(len(_RESULT.findall(_QUOTED.sub("", text))) for text in texts if "<tool_response>" in text)
