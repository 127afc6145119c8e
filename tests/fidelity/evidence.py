"""Writes docs/evidence.md: `python -m tests.fidelity.evidence [DATA]`."""

import sys
from collections import Counter
from functools import cache
from pathlib import Path

from callgym.fidelity.recordings import read_recordings
from callgym.fidelity.replay import replay as replay_on
from callgym.fidelity.vendor import find_vendor
from callgym.fidelity.verification import verify
from callgym.tasks.catalogue import load_service
from tests.fidelity.inference import CAUSES, causes, replays
from tests.paths import ROOT

PAGE = ROOT / "docs" / "evidence.md"
# The title, the words on its sources, its specs and its recordings.
SOURCES = {
    "stripe": (
        "Stripe",
        "Spec: version 2026-08-26, from a third party's copy of `stripe/openapi`. "
        "Recordings: the test-mode cassettes of `pay-rails/pay`.",
        ["specs/stripe-spec3-2026-08-26.json.gz"],
        ["recordings/stripe-pay-rails.jsonl.gz"],
    ),
    "github": (
        "GitHub",
        "Spec: `@octokit/openapi` 23.0.2. Recordings: `@octokit/fixtures` 23.1.2, whose ids and dates are normalised.",
        ["specs/github-openapi-23.0.2.json.gz"],
        ["recordings/github-octokit-fixtures.json.gz"],
    ),
    "slack": (
        "Slack",
        "Slack's own spec is stale, so the response samples of `slackapi/java-slack-sdk` stand in for it. They show no "
        "parameters. Recordings: the cassettes of `slack-ruby/slack-ruby-client`, which have no `chat.*` method.",
        ["recordings/slack-java-sdk-samples.tar.gz"],
        ["recordings/slack-ruby-client.jsonl.gz"],
    ),
    "box": (
        "Box",
        "Spec: `box/box-openapi` of 2026-06-29, with its `v2025.0` file. There are no recordings.",
        ["specs/box-openapi-2026-06-29.json.gz", "specs/box-openapi-v2025.0-2026-06-29.json.gz"],
        [],
    ),
    "linear": (
        "Linear",
        "Spec: the GraphQL schema in `linear/linear` of 2026-07-22. There are no recordings.",
        ["specs/linear-schema-2026-07-22.graphql.gz"],
        [],
    ),
    "calendar": (
        "Google Calendar",
        "Spec: the discovery document in `google-api-python-client` 2.204.1. There are no recordings.",
        ["specs/gcal-discovery-v3-20261030.json.gz"],
        [],
    ),
}
LEVELS = ("recorded", "spec only", "assumed")
INTRODUCTION = """\
# The evidence for each operation

This page lists what each simulated operation was checked against. **Nothing was checked against a live service.**
The evidence is vendors' specs and other people's public recordings, compared by [`callgym verify`](fidelity.md).
`python -m tests.fidelity.evidence DATA` writes this page. It ends with the same test of
[services inferred from a spec](#inferred-services).

| Evidence | Meaning |
|---|---|
| recorded | The simulator gave the real response to at least one recorded request that succeeded |
| spec only | Its route, parameters and responses fit the spec. Nothing checks its rules. |
| assumed | Neither |
"""
INFERRED = ("stripe", "github")
INFERENCE = """\
## Inferred services

A service that is [inferred from a spec](openapi.md) stores what you send it. It knows none of the vendor's rules, so
few of its responses match the real ones in full. Here it meets the same recordings as the built-in service, with no
corrections or overrides. A match on seeded values shows little more than that a record is kept and updated.

{figures}
- *Usable* leaves out other hosts, older API versions, rate limits and rejected tokens. Anything else that is skipped,
  such as an operation that is not simulated, counts against either service. An accepted difference is no match.
- Both are compared by the built-in service's rules, and Stripe's on the recording's clock. Only the seeding differs:
  the inferred service's [knows no vendor](fidelity.md#your-own-service).
- A *sent value* is one that a write sent, and that its real response shows under the same name.
- **All of these figures are tuned on these recordings.** The built-in services were written against them, as was the
  inferred service's seeding. At first sight, with no seeding, no exchange of either API matched. With seeding, and
  before any fix to the inference, 42 of Stripe's and 11 of GitHub's did.

Each exchange that the inferred service fails to match counts under the first cause that applies:

{causes}
`callgym verify SPEC --recordings PATH` knows none of the built-in service's rules. It keeps older API versions, pairs
fewer ids and ignores no field. {own}
"""


@cache
def verified(service, data):
    _, _, specs, recordings = SOURCES[service]
    specs, recordings = ([data / each for each in paths] for paths in (specs, recordings))
    return verify(service, specs=specs, recordings=recordings)


def page(data):
    found = {service: verified(service, data) for service in SOURCES}
    rows = []
    for service, result in found.items():
        levels = Counter(each.level for each in result.evidence.values())
        rows.append([SOURCES[service][0], len(result.evidence), *(levels[each] for each in LEVELS)])
    summary = table(["Service", "Operations", *map(str.capitalize, LEVELS)], rows)
    return "\n".join([INTRODUCTION, summary, *(section(*each) for each in found.items())])


def inference(data):
    rows, reasons, own = [], [], []
    for service in INFERRED:
        title, _, [spec], [file] = SOURCES[service]
        recordings = list(read_recordings(data / file, {}))
        built_in = replay_on(find_vendor(service), recordings, [])
        inferred, plain = replays(service, load_service(str(data / spec)), recordings)
        assert [x.is_usable for x in built_in.outcomes] == [x.is_usable for x in inferred.outcomes]
        for kind, x in (("built in", built_in), ("inferred", inferred)):
            matches = [share(x.matched, x.usable), x.matched_on_seeded, share(x.same_status, x.usable)]
            sent = f"{x.sent_values_shown} of {x.sent_values} ({x.sent_values_shown / x.sent_values:.0%})"
            rows.append([f"{title}, {kind}", x.usable, *matches, sent])
        reasons.append(causes(inferred, recordings))
        assert sum(reasons[-1]) + inferred.matched == inferred.usable
        own.append(f"For {title}, {plain.matched} of {plain.usable} match.")
    headings = ["Service", "Usable exchanges", "Matched", "Of those, on seeded values", "Right status"]
    return INFERENCE.format(
        figures=table([*headings, "Sent values shown"], rows),
        causes=table(["Cause", *(SOURCES[each][0] for each in INFERRED)], zip(CAUSES, *reasons, strict=True)),
        own=" ".join(own),
    )


def share(part, whole):
    return f"{part} ({part / whole:.0%})"


def section(service, result):
    title, sources, _, _ = SOURCES[service]
    parts = [f"## {title}\n", f"{sources}\n"]
    if replay := result.recordings:
        rows = [
            ["Matched", replay.matched - replay.matched_on_seeded],
            ["Matched, mostly on seeded values", replay.matched_on_seeded],
            ["Different, and accepted", replay.accepted],
            ["Different", replay.different - replay.accepted],
            *([f"Skipped. {reason}", count] for reason, count in replay.skip_reasons.items()),
        ]
        parts.append(table([f"Of {replay.exchanges} exchanges", "Count"], rows))
        recorded = (
            [f"`{name}`", each.level, each.matched, each.matched_on_seeded, each.different]
            for name, each in result.evidence.items()
            if each.matched or each.different
        )
        parts.append(table(["Operation", "Evidence", "Matched", "Of those, on seeded values", "Different"], recorded))
    for level in LEVELS[1:]:
        names = [f"`{name}`" for name, x in result.evidence.items() if x.level == level and not x.matched + x.different]
        if names:
            parts.append(table(["Evidence", "Operations"], [[level, ", ".join(sorted(names))]]))
    if reasons := dict.fromkeys(each.reason for each in find_vendor(service).accepted):
        link = f"[Accepted differences](../src/callgym/apis/{service}/fidelity/accepted.toml):\n"
        parts += [link, "".join(f"- {reason}\n" for reason in reasons)]
    return "\n".join(parts)


def faults(result):
    """The operations that do not fit their spec, each with the reason, for a failing test to show."""
    found = {
        name: [x.detail for x in each.differences if not x.accepted] for name, each in result.spec.verdicts.items()
    }
    return {name: details for name, details in found.items() if details}


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else ROOT.parent / "shared" / "data"
    PAGE.write_text(f"{page(folder)}\n{inference(folder)}")
