"""Inspect's logs: a `.json` document, or an `.eval` archive with a member for each sample and epoch."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from callgym.errors import CallgymError
from callgym.formats import archives, files
from callgym.formats.base import NotALogError
from callgym.formats.columns import Row, as_number, plain_chat, sampling_settings
from callgym.formats.conversations import text_of
from callgym.formats.options import WholeLogError
from callgym.formats.producers.harness import Conversation, HarnessFormat, inside, name_in
from callgym.formats.tools import chat_tools
from callgym.rollout import Rollout, Stop
from callgym.values.walk import map_leaves

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "no": 0.0}
_STOPS: dict[str | None, Stop] = {
    **dict.fromkeys(("message", "turn", "time", "working", "cost", "custom"), "turn_cap"),
    **dict.fromkeys(("token", "context", "max_tokens", "model_length", "length"), "length"),
}
_HEADERS = ("header.json", "_journal/start.json")
_SAMPLE = re.compile(r"(samples/.*_epoch_\d+)(?:\.json|/sample\.json|/(metadata)\.json|/(\w+)/\d+\.json)", re.DOTALL)
_SEQUENCES = ("messages", "events", "attachments")
_REFERENCES = ("attachment://", "tc://")
_UNPARSED = ("Error parsing the following tool call arguments:\n\n", "\n\nError details: ")


class InspectFormat(HarnessFormat):
    """A task is one sample of the dataset, and each epoch is a rollout of it. Every score is a component."""

    name, has_plain_chats = "Inspect", True

    def recognises(self, row: Row) -> bool:
        if "eval" in row and not plain_chat(row):
            return isinstance(row["eval"], dict) and {"task", "model", "created"} <= row["eval"].keys()
        # One sample, as in an archive that was unpacked.
        return "epoch" in row and {"id", "input", "target", "messages", "output", "store"} <= row.keys()

    def rollouts(self, row: Row) -> Iterator[Rollout]:
        if "eval" not in row:
            return self._sample({}, row)
        self._check(row, bool(row.get("samples")))
        return self.file.each(row["samples"], "sample", lambda sample: self._sample(row, sample))

    def from_file(self) -> Iterator[Rollout] | None:
        return self._archive() if archives.is_zip(self.file.path) else None

    def _archive(self) -> Iterator[Rollout]:
        with archives.opened(self.file.path) as archive:
            name = next(filter(archive.members.__contains__, _HEADERS), None)
            if name is None:
                raise NotALogError("this zip archive is not an Inspect log. Unpack it, and give the folder.")
            header = _member(archive, name)
            samples: dict[str, list[re.Match[str]]] = {}
            for found in filter(None, map(_SAMPLE.fullmatch, sorted(archive.members, key=files.in_number_order))):
                samples.setdefault(found[1], []).append(found)
            self._check(header, bool(samples))
            yield from self.file.each(
                samples.values(), "sample", lambda parts: self._sample(header, _joined(archive, parts))
            )

    def _check(self, header: Row, has_samples: bool) -> None:
        if not has_samples:
            raise NotALogError("this Inspect log has no samples: the run ended before the first, or did not log them.")
        if header.get("status") != "success":
            self.file.warn(f"{self.file.path}: the run did not finish, so samples may be missing.")

    def _sample(self, header: Row, sample: Row) -> Iterator[Rollout]:
        # The first logs kept events and attachments under `transcript`.
        events = sample.get("events") or inside(sample, "transcript", "events") or []
        attachments = sample.get("attachments") or inside(sample, "transcript", "content") or {}
        generated = [event for event in events if event.get("event") == "model"]
        chat = _conversation(_resolved(sample["messages"], attachments), generated)
        values = _scores(header, sample)
        components = {name: _number(value) for name, value in values.items()}
        main = self._main(header, values)
        task = name_in(header, "eval", "task")
        made = chat.rollout(
            f"{task}/{sample['id']}" if task else sample["id"],
            _stop(header, sample),
            policy=name_in(header, "eval", "model") or name_in(sample, "output", "model"),
            settings=sampling_settings(inside(generated, 0, "config") or inside(header, "plan", "config")),
            tools=chat_tools(_resolved(_tools(generated), attachments)) or None,
            reward=components.get(main),
            components=components or None,
            **({"error": "The sample was marked invalid."} if sample.get("invalidation") else {}),
        )
        grade = values.get(main)
        is_grade = isinstance(grade, bool) or (isinstance(grade, str) and grade in _GRADES)
        yield self.finished(made, sample, (main, made.reward == 1) if is_grade else None)

    def _main(self, header: Row, values: Row) -> str:
        """The score that Inspect leads with: the one that the task declares, or else the first scorer's."""
        declared = inside(header, "eval", "headline_metric")
        names = (name_in(declared, "scorer"), name_in(declared, "score"))
        first = name_in(header, "results", "scores", 0, "scorer") or name_in(header, "eval", "scorers", 0, "name")
        scorer = names[0] or first or next(iter(values), "")
        main = next(filter(values.__contains__, (f"{scorer}.{names[1]}", names[0] or names[1] or scorer)), "")
        if not main and len(values) == 1 and inside(header, "eval", "scorers", 1) is None:
            [main] = values
        if main and len(values) > 1 and not {"reward", "success"} & self.file.columns.named.keys():
            self.file.warn(
                f"Of Inspect's scores ({', '.join([*values][:10])}), {main} is taken as the reward. "
                "Name another with `reward_key=` and `success_key=`."
            )
        return main


def _member(archive: archives.Archive, name: str) -> Any:
    try:
        return files.decoded(archive.read(name))
    except files.BrokenJsonError as error:
        raise WholeLogError(str(error)) from None


def _joined(archive: archives.Archive, parts: list[re.Match[str]]) -> Row:
    """A sample, from its one member or from a shell and the chunks of its sequences."""
    archives.check_whole("the sample", sum(archive.members[part[0]].file_size for part in parts))
    sample: Row = {}
    chunks: dict[str, list[Any]] = {name: [] for name in _SEQUENCES}
    for part in parts:
        if part[2]:
            sample["metadata"] = _member(archive, part[0])
        elif part[3] in chunks:
            chunks[part[3]] += _member(archive, part[0])
        elif not part[3]:
            sample |= _member(archive, part[0])
    if "message_refs" in sample:
        sample["messages"] = _pooled(chunks["messages"], sample["message_refs"])
        sample["attachments"] = {str(at): text for at, text in enumerate(chunks["attachments"])}
        sample["events"] = chunks["events"]
    return sample


def _pooled(pool: list[Row], ranges: list[list[int]]) -> list[Row]:
    """The messages at ranges of a pool. Ranges may repeat, so they can unpack as an archive does."""
    sizes = [len(msgspec.json.encode(message)) for message in pool]
    messages, size = [], 0
    for start, end in ranges:
        size += sum(sizes[start:end])
        archives.check_whole("the sample", size)
        messages += pool[start:end]
    return messages


def _resolved(value: Any, attachments: Row) -> Any:
    """The value with each reference to an attachment replaced by its text."""
    size = 0

    def resolve(leaf: Any) -> Any:
        nonlocal size
        if not isinstance(leaf, str) or not leaf.startswith(_REFERENCES):
            return leaf
        text = attachments.get(leaf.partition("://")[2], leaf)
        # Images are never copied into the conversation.
        size += 0 if text.startswith("data:") else len(text)
        archives.check_whole("the sample", size)
        return text

    return map_leaves(value, resolve) if attachments else value


def _conversation(messages: list[Row], generated: list[Row]) -> Conversation:
    tokens = {
        inside(event, "output", "choices", 0, "message", "id"): inside(event, "output", "usage", "output_tokens")
        for event in generated
    }
    chat, in_prompt = Conversation(), True
    for message in messages:
        role = message["role"]
        if in_prompt and role == "assistant" and message.get("source") != "input":
            chat.end_prompt()
            in_prompt = False
        if role == "assistant":
            _add_turn(chat, message, tokens.get(message["id"]) if message.get("id") else None)
        elif role == "tool":
            error = inside(message, "error", "message") or message.get("tool_error")
            failed = bool(message.get("error") or error)
            chat.result(message.get("tool_call_id"), error or text_of(message["content"]), failed)
        else:
            chat.say(role, text_of(message["content"]))
    if in_prompt:
        chat.end_prompt()
    return chat


def _add_turn(chat: Conversation, message: Row, tokens: Any) -> None:
    content = message["content"]
    blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
    thoughts = [
        block.get("summary") if block.get("redacted") else block["reasoning"]
        for block in blocks
        if block["type"] == "reasoning"
    ]
    said = [block for block in blocks if block["type"] not in ("reasoning", "tool_use", "data")]
    chat.turn(text_of(said), "\n".join(filter(None, thoughts)) or message.get("reasoning"), tokens)
    for block in blocks:
        # The provider ran this tool itself, such as a web search.
        if block["type"] == "tool_use":
            id = chat.call(block["id"], block["name"], block["arguments"])
            chat.result(id, block.get("error") or block["result"], bool(block.get("error")))
    for call in message.get("tool_calls") or ():
        # Arguments that Inspect could not parse are kept only inside its message about them.
        unparsed = (call.get("parse_error") or "").removeprefix(_UNPARSED[0]).rpartition(_UNPARSED[1])[0]
        chat.call(call["id"], call["function"], unparsed or call.get("parse_error") or call["arguments"])


def _tools(generated: list[Row]) -> list[Row]:
    return [*{tool["name"]: tool for event in generated for tool in event.get("tools") or ()}.values()]


def _scores(header: Row, sample: Row) -> Row:
    """The value of each score. One that is an object gives a value for each key, named `scorer.key`."""
    only = name_in(header, "results", "scorer", "name") or "score"
    scores = sample.get("scores") or ({only: sample["score"]} if sample.get("score") else {})
    values: Row = {}
    for name, score in scores.items():
        value = score.get("value")
        values |= {f"{name}.{key}": each for key, each in value.items()} if isinstance(value, dict) else {name: value}
    return values


def _number(value: Any) -> float | None:
    """A score as Inspect's metrics count it, but None where they would warn and count zero."""
    if isinstance(value, str) and (known := _GRADES.get(value, _WORDS.get(value.lower()))) is not None:
        return known
    with suppress(CallgymError):
        return as_number(value, "value")
    return None


def _stop(header: Row, sample: Row) -> Stop | None:
    if sample.get("error") or sample.get("invalidation"):
        return "error"
    # Older logs do not say that a sample reached its limit.
    most = inside(header, "eval", "config", "max_messages") or inside(header, "eval", "config", "message_limit")
    last = inside(sample, "messages", -1) or {}
    is_cut_short = last.get("role") == "tool" or last.get("tool_calls")
    if not sample.get("limit") and most and len(sample["messages"]) >= most and is_cut_short:
        return "turn_cap"
    return _STOPS.get(name_in(sample, "limit", "type") or name_in(sample, "output", "choices", 0, "stop_reason"))
