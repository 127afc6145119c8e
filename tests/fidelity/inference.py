"""The part of docs/evidence.md on the services that are inferred from Stripe's and GitHub's specs."""

from collections import Counter

from callgym.apis.stripe.fidelity.seeding import set_clock
from callgym.fidelity.replay import replay
from callgym.fidelity.vendor import find_vendor
from callgym.values.walk import leaves

CAUSES = (
    "Not simulated",
    "Wrong status, on something that an earlier write showed and the simulator never made",
    "Wrong status, otherwise",
    "Right status, and only fields that are missing or null",
    "Right status, and a value that differs",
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
        shown, named = set(), set()
        for exchange, outcome in zip(recording.exchanges, outcomes, strict=False):
            asked = {*exchange.request.path.split("/"), *(str(x) for _, x in leaves(exchange.sent))}
            if outcome.is_usable and outcome.verdict != "matched":
                counts[_cause(outcome, not shown.isdisjoint(asked))] += 1
            named |= asked
            if exchange.request.method != "GET":
                own = exchange.answer.get("id") if isinstance(exchange.answer, dict) and outcome.same_status else None
                shown |= {x for _, x in leaves(exchange.answer) if isinstance(x, str) and x and x != own} - named
    return [counts[each] for each in CAUSES]


def _cause(outcome, names_something_unmade):
    if outcome.verdict == "skipped":
        assert "not simulated" in outcome.reason, outcome
        return CAUSES[0]
    if not outcome.same_status:
        return CAUSES[1 if names_something_unmade else 2]
    only_gaps = all(each.detail.endswith(("simulated: absent", "simulated: null")) for each in outcome.differences)
    return CAUSES[3 if only_gaps else 4]
