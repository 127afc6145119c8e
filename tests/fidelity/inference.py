"""Replaying the real recordings on the service that is inferred from a built-in API's spec."""

from collections import Counter

from callgym.apis.stripe.fidelity.seeding import set_clock
from callgym.fidelity.replay import replay
from callgym.fidelity.vendor import find_vendor
from callgym.values.walk import leaves

CAUSES = (
    "Not simulated",
    "Wrong status, after an earlier difference: it names something that the simulator never made",
    "Wrong status, otherwise",
    "Right status, but fields are missing or null",
    "Right status, but a value differs, such as one that the service works out",
)


def judged_as_built_in(name, inferred):
    """The built-in service's comparison, with the inferred service and its own seeding."""
    own, built_in = find_vendor(inferred), type(find_vendor(name))

    class Judge(built_in):
        records, starts_empty = own.records, own.starts_empty

        def prepare(self, state, exchange):
            if name == "stripe":
                # Its comparison wants times on the recording's clock.
                set_clock(state, exchange)
            return own.prepare(state, exchange)

        def changed_by(self, exchange):
            return set()

        def agree(self, state, place, real, simulated):
            # A new record takes its recorded number, for later requests. That does not make the two agree.
            own.agree(state, place, real, simulated)
            return super().agree(state, place, real, simulated)

    return Judge(inferred)


def replays(name, inferred, recordings):
    """The replay by the built-in service's comparison, and the one that `callgym verify SPEC` prints."""
    return [replay(each, recordings, []) for each in (judged_as_built_in(name, inferred), find_vendor(inferred))]


def causes(found, recordings):
    """How many of the usable exchanges fail to match for each of the `CAUSES`. The first that applies counts."""
    counts, outcomes = Counter(), iter(found.outcomes)
    for recording in recordings:
        unmade, known = set(), set()
        for exchange, outcome in zip(recording.exchanges, outcomes, strict=False):
            path, sent = set(exchange.request.path.split("/")), _texts(exchange.sent)
            if outcome.is_usable and outcome.verdict != "matched":
                counts[_cause(outcome, not unmade.isdisjoint(path | sent))] += 1
            known |= path
            if outcome.same_status:
                known |= sent | _texts(exchange.answer.get("id") if isinstance(exchange.answer, dict) else None)
            if outcome.verdict != "matched":
                unmade |= _texts(exchange.answer) - known
    return [counts[each] for each in CAUSES]


def _cause(outcome, names_something_unmade):
    if outcome.verdict == "skipped":
        assert "not simulated" in outcome.reason, outcome
        return CAUSES[0]
    if not outcome.same_status:
        return CAUSES[1 if names_something_unmade else 2]
    only_gaps = all(each.detail.endswith(("simulated: absent", "simulated: null")) for each in outcome.differences)
    return CAUSES[3 if only_gaps else 4]


def _texts(value):
    return {each for _, each in leaves(value) if each and isinstance(each, str)}
