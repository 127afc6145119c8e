"""A run: its settings, the rollouts that they call for, and making those in this process."""

import asyncio
import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from callgym.errors import CallgymError
from callgym.files.imports import code_hash
from callgym.rollout import Rollout
from callgym.runner.clients import Clients, run_together
from callgym.runner.participants import Participants
from callgym.runner.session import Setup
from callgym.sim.episode import Episode
from callgym.sim.room import require_room
from callgym.sim.suite import Suite


class Group(NamedTuple):
    """A task, and those members of its group that are still to be played."""

    task: str
    members: Sequence[int]


@dataclass(frozen=True)
class RunConfig(Setup):
    """Everything but the suite that fixes a run's rollouts. It can be sent to another process."""

    participants: Participants
    _: KW_ONLY
    group: int = 1
    step: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.group < 1:
            raise CallgymError(f"The size of a group must be at least 1, not {self.group}.")
        if self.prose:
            self.participants.require_roles_for_prose()


class Run:
    """A config applied to a suite. A rollout depends only on these, its task and its place in the group."""

    def __init__(self, suite: Suite, config: RunConfig, concurrency: int | None = None) -> None:
        if concurrency is not None and concurrency < 1:
            raise CallgymError(f"The concurrency must be at least 1, not {concurrency}.")
        self.suite, self.config = suite, config
        self.concurrency = 1 if suite.wrapped else concurrency or config.participants.concurrency
        self.settings = {
            **config.participants.settings,
            "run_seed": config.seed,
            "max_turns": config.max_turns or suite.max_turns,
        }
        # The function first, which imports its module in a worker that has not yet.
        self.code_hash = code_hash([config.participants.function, config.participants.agent, *suite.code])
        self.settings |= {"prose": True} if config.prose else {}
        self.settings |= suite.budget.options

    @cached_property
    def identity(self) -> dict[str, Any]:
        """The fields that all rollouts of this run share, as JSON values."""
        suite, config = self.suite, self.config
        fields = {"suite": suite.name, "suite_version": suite.version, "data_hash": suite.data_hash}
        more = {
            "policy": config.participants.policy,
            "faults": config.faults,
            "compact": config.compact,
            "step": config.step,
        }
        return dict(msgspec.json.decode(msgspec.json.encode({**fields, **more, "settings": self.settings})))

    @cached_property
    def _tag(self) -> str:
        """A short hash of the run. It keeps the groups of different runs apart when their files are read together."""
        return hashlib.blake2b(msgspec.json.encode(self.identity, order="sorted"), digest_size=3).hexdigest()

    def rollout_id(self, task: str, member: int) -> str:
        return f"{task}.{self._tag}.{member}"

    def groups(self) -> list[Group]:
        require_room(self.suite)
        groups = []
        for task in self.suite.tasks:
            self.config.participants.require_a_user_for(task)
            groups.append(Group(task.id, range(self.config.group)))
        return groups

    def scripted(self, groups: Iterable[Group]) -> Iterator[Rollout]:
        """The scripted agent's rollouts, in order, with no event loop."""
        for task, member in _each_member(groups):
            rollout = self.config.participants.play_scripted(self._start(task), _seed(self.config.seed, task, member))
            yield self._placed(rollout, member)

    async def play_member(self, clients: Clients, task: str, member: int) -> Rollout:
        return self._placed(await clients.play(self._start(task), _seed(self.config.seed, task, member)), member)

    async def play(self, groups: Sequence[Group], deliver: Callable[[Rollout], object]) -> None:
        """Hand over each rollout as it is finished, with at most `concurrency` episodes live."""
        waiting = _each_member(groups)

        async def keep_playing(clients: Clients) -> None:
            for task, member in waiting:
                deliver(await self.play_member(clients, task, member))
                # An agent that never waits would otherwise keep Ctrl-C from being heard.
                await asyncio.sleep(0)

        count = min(self.concurrency, sum(len(group.members) for group in groups))
        async with aclosing(Clients(self.config.participants)) as clients:
            await run_together(keep_playing(clients) for _ in range(count))

    def _start(self, task: str) -> Episode:
        config = self.config
        return config.episode(self.suite, task, _seed(config.seed, task), has_user=config.participants.user is not None)

    def _placed(self, rollout: Rollout, member: int) -> Rollout:
        rollout.id, rollout.group = self.rollout_id(rollout.task_id, member), f"{rollout.task_id}.{self._tag}"
        rollout.settings, rollout.step = self.settings.copy(), self.config.step
        rollout.code_hash = self.code_hash or msgspec.UNSET
        return rollout


def _each_member(groups: Iterable[Group]) -> Iterator[tuple[str, int]]:
    return ((group.task, member) for group in groups for member in group.members)


def _seed(*parts: object) -> int:
    """A seed of 31 bits, which every server takes. Each task gets its own, or all would meet the same faults."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=4).digest()) >> 1
