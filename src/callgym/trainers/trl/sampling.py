"""Playing a batch of episodes with a model that takes and gives token ids."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from callgym.errors import CallgymError
from callgym.rollout import Rollout
from callgym.runner.session import Session
from callgym.sim.suite import Suite
from callgym.trainers.setup import TrainingSetup
from callgym.trainers.trl.chat import ChatFormat, MisalignedError


class Sample(NamedTuple):
    """One turn. vLLM also gives each token's log-probability, and the candidates from which it was drawn."""

    ids: list[int]
    logprobs: list[float] | None = None
    candidates: list[list[int]] | None = None


@dataclass
class Tokens:
    """A conversation as the model saw it. All but `prompt` run in step."""

    prompt: list[int]
    completion: list[int] = field(default_factory=list)
    mask: list[int] = field(default_factory=list)
    """1 where the model wrote the token."""
    logprobs: list[float] = field(default_factory=list)
    candidates: list[list[int]] = field(default_factory=list)

    def add_turn(self, sample: Sample, limit: int | None = None) -> list[int]:
        ids = sample.ids[:limit]
        self.completion += ids
        self.mask += [1] * len(ids)
        self.logprobs += (sample.logprobs or [])[:limit]
        self.candidates += (sample.candidates or [])[:limit]
        return ids

    def add_replies(self, ids: list[int]) -> None:
        self.completion += ids
        self.mask += [0] * len(ids)
        self.logprobs += [0.0] * len(ids) if self.logprobs else []
        self.candidates += [[token] for token in ids] if self.candidates else []


class Played(NamedTuple):
    """A finished episode, and the tokens to train on."""

    rollout: Rollout
    tokens: Tokens


def demonstrated(chat: ChatFormat, rollout: Rollout) -> Tokens:
    """The tokens that `Sampler` would hold, had a model written this rollout's turns."""
    messages, starts = rollout.messages, [turn.message for turn in rollout.turns]
    tokens = Tokens(chat.prompt_ids(messages[: starts[0]], rollout.tools or ()))
    for start, following in zip(starts, [*starts[1:], None], strict=True):
        tokens.add_turn(Sample(chat.turn_ids(messages[start])))
        if following is not None:
            tokens.add_replies(chat.reply_ids(messages[start], messages[start + 1 : following]))
    return tokens


@dataclass
class _Live:
    """A session in a batch, with its tokens so far."""

    session: Session
    tokens: Tokens
    limit: int

    @property
    def room(self) -> int:
        return self.limit - len(self.tokens.completion)


@dataclass(frozen=True)
class Sampler:
    """Plays sessions in step, so that the model generates a turn for all of them at once."""

    chat: ChatFormat
    setup: TrainingSetup
    generate: Callable[[list[list[int]], int], list[Sample]]
    """From contexts, and the most tokens that any of them has room for, to a turn for each."""
    max_completion_length: int
    """For all turns and results together. An episode that needs more fails."""
    context_length: int | None = None
    anyone: Callable[[bool], bool] = bool
    """Whether any process is still playing, for back ends that generate for all of them at once."""

    def play(self, suite: Suite, tasks: Sequence[str], draw: int = 0, *, batch_size: int | None = None) -> list[Played]:
        """One rollout for each of `tasks`, in order."""
        size, played = 1 if suite.wrapped else batch_size or len(tasks) or 1, list[Played]()
        for first in range(0, len(tasks), size):
            sessions = [self.setup.start(suite, task, draw) for task in tasks[first : first + size]]
            self.setup.serve(*sessions)
            batch = list(map(self._begin, sessions))
            while self.anyone(bool(playing := [live for live in batch if live.session.waiting_for == "agent"])):
                room = max((live.room for live in playing), default=1)
                samples = self.generate([live.tokens.prompt + live.tokens.completion for live in playing], room)
                if len(samples) != len(playing) or not all(sample.ids for sample in samples):
                    raise MisalignedError(f"Generation did not give a turn to each of {len(playing)} conversations.")
                for live, sample in zip(playing, samples, strict=True):
                    self._add_turn(live, sample)
                # The judge waits for the end of the batch, so that generation does not wait for it.
                self.setup.serve(*(each for each in sessions if each.waiting_for == "user"))
                for live in playing:
                    self._add_replies(live)
            self.setup.serve(*sessions)
            played += [Played(self.setup.finish(live.session), live.tokens) for live in batch]
        return played

    def _begin(self, session: Session) -> _Live:
        episode, limit = session.episode, self.max_completion_length
        if session.waiting_for != "agent":
            # The user's model gave no opening. TRL needs a token in each part of a row, and neither is trained on.
            end = min(self.chat.stop_ids)
            return _Live(session, Tokens([end], [end], [0]), limit)
        prompt = self.chat.prompt_ids(episode.messages, episode.tools)
        if self.context_length is not None:
            if len(prompt) >= self.context_length:
                raise CallgymError(
                    f"The prompt of task {episode.task.id} has {len(prompt):,} tokens, and the model takes "
                    f"{self.context_length:,}. Offer fewer tools, or use a model with a longer context."
                )
            limit = min(limit, self.context_length - len(prompt))
        return _Live(session, Tokens(prompt), limit)

    def _add_turn(self, live: _Live, sample: Sample) -> None:
        context = live.tokens.prompt + live.tokens.completion
        ids = live.tokens.add_turn(sample, live.room)
        turn = self.chat.parse(ids, context, live.session.episode.tools)
        live.session.agent_turn(turn, tokens=len(ids), cut_off=ids[-1] not in self.chat.stop_ids, read_tags=False)

    def _add_replies(self, live: _Live) -> None:
        session = live.session
        if session.waiting_for == "agent":
            replies = session.replies
            ids = self.chat.reply_ids(session.episode.messages[-len(replies) - 1], replies)
            # The calls have been made, so the rollout keeps them and their results even if the model has no room.
            session.stop("length") if len(ids) >= live.room else live.tokens.add_replies(ids)
