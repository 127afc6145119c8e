"""The recordings level: send each recorded request to the simulator, and compare the two responses."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Literal
from urllib.parse import quote, unquote, unquote_plus

import msgspec
from msgspec import Struct

from callgym.fidelity.comparison import Comparison, echoes_in, id_mapping
from callgym.fidelity.differences import Acceptance, Difference, with_reasons
from callgym.fidelity.simulator import Simulator
from callgym.fidelity.traffic import Exchange, Recording, replaced, replaced_bytes
from callgym.fidelity.vendor import ReplayState, Skip, Vendor
from callgym.sim.api.http import Request
from callgym.sim.api.replies import ToolError
from callgym.values.walk import leaves, objects

_PLACEHOLDER = re.compile(r"<[A-Z][A-Z0-9_]{3,}>")


class ExchangeResult(Struct):
    recording: str
    position: int
    """Its position in the recording, from 1."""
    request: str
    verdict: Literal["matched", "different", "skipped"] = "skipped"
    reason: str | None = None
    """Why it was skipped."""
    operations: list[str] = []
    succeeded: bool = False
    is_usable: bool = False
    """Whether it shows what the API does. If not, it is skipped whatever the simulator."""
    same_status: bool = False
    values: int = 0
    seeded_values: int = 0
    sent_values: int = 0
    """The values that a write sent, and that the real response shows."""
    sent_values_shown: int = 0
    """Those of them that the simulator shows in the same place."""
    differences: list[Difference] = []

    @property
    def is_on_seeded(self) -> bool:
        return self.seeded_values >= max(self.values, 1)

    @property
    def fails(self) -> bool:
        return not all(each.accepted for each in self.differences)


class Replay(Struct):
    passed: bool
    """Whether something was replayed, and every difference is an accepted one."""
    exchanges: int
    replayed: int
    matched: int
    matched_on_seeded: int
    """The matched exchanges in which half or more of the agreeing values are in seeded objects."""
    different: int
    accepted: int
    """The different exchanges whose differences are all accepted."""
    skipped: int
    usable: int
    """The exchanges that show what the API does, even those that are skipped as not simulated."""
    same_status: int
    sent_values: int
    """The values that usable writes sent, and that their real responses show."""
    sent_values_shown: int
    values: int
    """The values of matched exchanges that agree outside seeded objects. Ids and volatile values do not count."""
    seeded_values: int
    skip_reasons: dict[str, int]
    extra_fields: list[str]
    outcomes: list[ExchangeResult]


def replay(vendor: Vendor, recordings: Iterable[Recording], accepted: Sequence[Acceptance]) -> Replay:
    outcomes: list[ExchangeResult] = []
    extra_fields: set[str] = set()
    for recording in recordings:
        outcomes += _Replayer(vendor, recording, accepted, extra_fields).outcomes()
    matched, different = ([each for each in outcomes if each.verdict == x] for x in ("matched", "different"))
    reasons = Counter(each.reason for each in outcomes if each.reason)
    return Replay(
        passed=bool(matched or different) and not any(each.fails for each in different),
        exchanges=len(outcomes),
        replayed=len(matched) + len(different),
        matched=len(matched),
        matched_on_seeded=sum(each.is_on_seeded for each in matched),
        different=len(different),
        accepted=sum(not each.fails for each in different),
        skipped=reasons.total(),
        usable=sum(each.is_usable for each in outcomes),
        same_status=sum(each.same_status for each in outcomes),
        sent_values=sum(each.sent_values for each in outcomes),
        sent_values_shown=sum(each.sent_values_shown for each in outcomes),
        values=sum(each.values for each in matched),
        seeded_values=sum(each.seeded_values for each in matched),
        skip_reasons=dict(reasons.most_common()),
        extra_fields=sorted(extra_fields),
        outcomes=outcomes,
    )


class _Replayer:
    def __init__(
        self, vendor: Vendor, recording: Recording, accepted: Sequence[Acceptance], extra_fields: set[str]
    ) -> None:
        self._vendor, self._recording, self._accepted, self._extra_fields = vendor, recording, accepted, extra_fields
        self._simulator = Simulator(vendor, {} if vendor.starts_empty else vendor.records)
        usable = [each for each in recording.exchanges if not self._skip_reason(each)]
        self._state = ReplayState(usable, self._simulator.world)
        self._skipped_subjects: set[str] = set()
        """What skipped writes have changed."""

    def outcomes(self) -> list[ExchangeResult]:
        vendor, found = self._vendor, []
        for position, exchange in enumerate(self._recording.exchanges, 1):
            found.append(outcome := ExchangeResult(self._recording.name, position, exchange.title))
            outcome.succeeded = vendor.succeeded(exchange.response)
            try:
                self._play(exchange, outcome)
            except Skip as skip:
                outcome.reason = str(skip)
                if outcome.succeeded and vendor.writes(exchange) and vendor.serves(exchange.host):
                    self._skipped_subjects |= vendor.changed_by(exchange)
        return found

    def _skip_reason(self, exchange: Exchange) -> str | None:
        status = exchange.response.status
        if not self._vendor.serves(exchange.host):
            return "It is with another host."
        if status < 200 or exchange.request.method == "OPTIONS":
            return "It has no response, or is a browser's preflight."
        if self._vendor.is_outdated(exchange):
            return "It is on an older version of the API."
        if status == 429 or status >= 500 or self._vendor.refuses_token(exchange):
            return "It met a rate limit, an outage or a check of its credentials."
        if status == 304:
            return "It was answered from the client's cache."
        return None

    def _play(self, real: Exchange, outcome: ExchangeResult) -> None:
        vendor, state = self._vendor, self._state
        if reason := self._skip_reason(real):
            raise Skip(reason)
        echoes = echoes_in(real) if outcome.succeeded and vendor.writes(real) else {}
        outcome.is_usable, outcome.sent_values = True, len(echoes)
        if placeholder := _placeholder_in_a_name(real):
            raise Skip(f"The placeholder {placeholder} hides part of a name. --restore says what it stands for.")
        if self._skipped_subjects and not self._skipped_subjects.isdisjoint(vendor.shown_by(real)):
            raise Skip("It shows something that a skipped exchange changed.")
        request = self._renamed(self._prepared(real))
        simulated = Exchange(request, self._simulator(request))
        comparison = Comparison(vendor, state, real, simulated)
        differences = comparison.differences
        if self._simulator.crash:
            differences = [Difference("status", f"The simulator crashed: {self._simulator.crash}")]
        elif differences and not vendor.succeeded(simulated.response) and b"not simulated" in simulated.response.body:
            is_route = self._simulator.calls[-1].failure == "unknown_tool" or simulated.response.status == 501
            raise Skip(f"Its {'operation' if is_route else 'parameter or value'} is not simulated.")
        outcome.operations = list(vendor.operations_of(self._simulator.calls[-1], simulated))
        accepted = [each for each in self._accepted if fnmatchcase(self._recording.name, each.recording)]
        outcome.differences = with_reasons(differences, "recordings", ",".join(outcome.operations), accepted)
        outcome.verdict = "different" if differences else "matched"
        outcome.same_status = real.response.status == simulated.response.status
        ours = dict(leaves(simulated.answer)) if echoes and outcome.same_status else {}
        outcome.sent_values_shown = sum(ours.get(at) in (x, state.ids.get(str(x), x)) for at, x in echoes.items())
        outcome.values, outcome.seeded_values = comparison.values, comparison.seeded_values
        self._extra_fields |= comparison.extra_fields

    def _prepared(self, real: Exchange) -> Request:
        state = self._state
        state.position = state.exchanges.index(real, state.position)
        state.ignored.clear()
        try:
            return self._vendor.prepare(state, real)
        except (LookupError, TypeError, AttributeError, ValueError, ToolError):
            raise Skip("What it takes for granted is in a form that cannot be seeded.") from None
        finally:
            state.world.commit()

    def _renamed(self, request: Request) -> Request:
        text = f"{request.path} {request.query} {request.body.decode(errors='replace')}"
        ids, long = self._state.ids, id_mapping(self._state, f"{text} {unquote(text)}")
        spellings = {quote(real, safe=""): quote(ours, safe="") for real, ours in long.items()} | long
        path = "/".join(ids.get(part) or replaced(part, spellings) for part in request.path.split("/"))
        query, body = replaced(request.query, spellings), replaced_bytes(request.body, spellings)
        return msgspec.structs.replace(request, path=path, query=query, body=body)


def _placeholder_in_a_name(exchange: Exchange) -> str | None:
    """A placeholder inside a field's name. A recorder that hides a secret such as `test` hides it everywhere."""
    names = " ".join(name for each in objects(exchange.answer) for name in each)
    sent = unquote_plus(f"{exchange.request.query} {exchange.request.body.decode(errors='replace')}")
    found = _PLACEHOLDER.search(names) or re.search(rf"(?<=[a-z]_){_PLACEHOLDER.pattern}", sent)
    return found[0] if found else None
