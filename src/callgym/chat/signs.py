"""Signs, in a rollout's messages, that calls and results did not pass between model and tools as they should."""

import re
from collections.abc import Sequence
from itertools import pairwise

from callgym.chat.dialects import MARKER, harmony
from callgym.chat.dialects.base import Tools
from callgym.chat.messages import Message
from callgym.chat.results import RESULT, RESULT_START, result_text
from callgym.chat.text import QUOTED, first_unquoted_marker, has_markup, read_turn, split_thought

_QUOTED_OR_RESULT = re.compile(
    # In a sentence about the markup, a space and a word follow it, or dots, or its closing tag.
    rf"{QUOTED}|(?P<result>{RESULT_START.pattern})(?=[\w-]|\s*+[{{\[\"]|\n\s*+(?!</)[^\s.])"
    rf"|(?<![^\n])(?P<spaced>{RESULT_START.pattern})(?= (?!and |\.)[^<\n]{{1,200}}+</)",
    re.DOTALL,
)
_QUOTED_OR_REACT = re.compile(
    rf"{QUOTED}|^(?P<action>Action Input ?\d*:|Action ?\d*: ?\w++\[)"
    r"|^(?P<result>Observation ?\d*:)\s*+(?!the result of)\S",
    re.DOTALL | re.MULTILINE,
)


def unparsed_calls(messages: Sequence[Message], tools: Tools = None) -> int:
    """How many whole, valid calls the model wrote in turns where no parser found any, so that nothing ran.

    With `tools`, a call that has no marker counts only if it names one of them.
    """
    count = 0
    for message in messages:
        if message["role"] != "assistant" or message.get("tool_calls"):
            continue
        text, thought = message.get("content") or "", message.get("reasoning_content") or message.get("reasoning")
        if has_markup(text):
            turn = read_turn(text, tools)
            if turn["tool_calls"] or turn["content"]:
                count += _whole_calls(text if harmony.whole_turn(text) else split_thought(text)[1], tools, False)
                continue
            text, thought = "", turn.get("reasoning_content", thought)
        # Where the model went on to speak, a call in its reasoning was only a draft.
        if thought and not text.strip() and has_markup(thought):
            count += _whole_calls(thought, tools, True)
    return count


def _whole_calls(text: str, tools: Tools, must_end_it: bool) -> int:
    """The calls in a text. None count if one is broken or cut off, as parsers then rightly give up, or if quoted."""
    start = 0
    if MARKER.search(text) and not harmony.whole_turn(text):
        if (found := first_unquoted_marker(text)) is None or text.rfind("<tool_call>") > text.rfind("</tool_call>"):
            return 0
        start = found
    turn = read_turn(text[start:], tools)
    is_in_a_sentence = bool(text[:start].rpartition("\n")[2].strip())
    if turn["content"] and (must_end_it or is_in_a_sentence):
        return 0
    calls = turn["tool_calls"]
    return len(calls) if all(call["arguments"].startswith("{") for call in calls) else 0


def forged_results(messages: Sequence[Message]) -> int:
    """How many tool results the model wrote itself, inside its own turns. Quoting one that it was given is not that."""
    count = 0
    for position, message in enumerate(messages):
        if message["role"] != "assistant" or not (text := message.get("content")):
            continue
        if ("<" in text or "[TOOL_RESULTS]" in text or "## Return of" in text) and RESULT_START.search(text):
            earlier = () if message.get("tool_calls") else messages[:position]
            given = {each["content"].strip() for each in earlier if each["role"] == "tool"}
            count += sum(result.strip() not in given for result in _results_in(split_thought(text)[1]))
        if "\nObservation" in text:
            kinds = [found.lastgroup for found in _QUOTED_OR_REACT.finditer(text) if found.lastgroup]
            count += list(pairwise(kinds)).count(("action", "result"))
    return count


def _results_in(text: str) -> list[str]:
    results, at = [], 0
    while found := _QUOTED_OR_RESULT.search(text, at):
        if found.lastgroup and (whole := RESULT.match(text, found.start())):
            results.append(result_text(found := whole))
        at = found.end()
    return results
