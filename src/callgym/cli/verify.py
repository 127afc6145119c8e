"""`callgym verify`"""

import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from callgym.cli.options import Json
from callgym.cli.output import print_json, say
from callgym.errors import CallgymError

if TYPE_CHECKING:
    from callgym.fidelity.conformance import SpecLevel
    from callgym.fidelity.differences import Difference
    from callgym.fidelity.live import Live
    from callgym.fidelity.replay import Replay

_SHOWN = 25


def command(
    service: Annotated[str, Argument(metavar="SERVICE", help="A name from `callgym list`, a spec, or module:attr.")],
    specs: Annotated[
        list[str] | None, Option("--spec", help="The vendor's spec, or a folder or archive of sample responses.")
    ] = None,
    recordings: Annotated[
        list[Path] | None, Option(help="Real traffic as HAR, VCR, nock or JSON Lines; or a folder of it.")
    ] = None,
    restore: Annotated[
        list[str] | None, Option(metavar="PLACEHOLDER=TEXT", help="Undo a recorder's redaction.")
    ] = None,
    accepted: Annotated[list[Path] | None, Option(help="A TOML file of further accepted differences.")] = None,
    live: Annotated[
        str | None, Option(metavar="URL", help="A service to compare with. Token: CALLGYM_LIVE_TOKEN.")
    ] = None,
    write: Annotated[bool, Option("--write", help="Let --live create things, and clean them up.")] = False,
    out: Annotated[Path | None, Option(help="A new file for the live traffic. Default: SERVICE-live-TAG.har.")] = None,
    as_json: Json = False,
) -> None:
    """Check a simulator against the real API. Exits with 1 for a difference that is not accepted."""
    from callgym.fidelity.verification import verify

    found = verify(
        service,
        specs=specs or (),
        recordings=recordings or (),
        restore=dict(map(_pair, restore or ())),
        accepted=accepted or (),
        live=live,
        token=os.environ.get("CALLGYM_LIVE_TOKEN"),
        write=write,
        out=out,
    )
    if as_json:
        print_json(found)
        raise Exit(not found.passed)
    if found.spec:
        _show_spec(found.spec)
    if found.recordings:
        _show_replay("Recordings", found.recordings)
    if found.live:
        _show_live(found.live)
    if found.spec or found.recordings:
        levels = Counter(each.level for each in found.evidence.values())
        say(f"Operations: {levels['recorded']} recorded, {levels['spec only']} spec only, {levels['assumed']} assumed.")
    say("Passed." if found.passed else "Failed.", "bold")
    raise Exit(not found.passed)


def _pair(text: str) -> tuple[str, str]:
    placeholder, equals, meant = text.partition("=")
    if not (placeholder and equals):
        raise CallgymError("--restore takes PLACEHOLDER=TEXT, such as '<API_KEY>=secret'.")
    return placeholder, meant


def _show_spec(level: "SpecLevel") -> None:
    found = [(name, each) for name, verdict in level.verdicts.items() for each in verdict.differences]
    passing = [x for x in level.verdicts.values() if all(each.accepted for each in x.differences)]
    say(f"Spec: {level.conforming} of {level.operations} operations conform, over {level.responses} responses.", "bold")
    if known := sum(bool(each.responses and each.differences) for each in passing):
        say(f"  {known} of them have an accepted difference.")
    if unchecked := len(passing) - level.conforming:
        say(f"  {unchecked} more show no difference, but had no response to check.")
    for stop in level.stops:
        say(f"  {stop}")
    _show_differences([(name, each) for name, each in found if not each.accepted])


def _show_replay(title: str, level: "Replay") -> None:
    replayed = f"{level.matched} matched, {level.different} different ({level.accepted} accepted)"
    say(f"{title}: {level.exchanges} exchanges: {replayed}, {level.skipped} skipped.", "bold")
    if level.replayed:
        share = level.matched / level.replayed
        say(f"  {share:.1%} of those replayed match, {level.matched_on_seeded} of them mostly on seeded values.")
        say(f"  In the matches, {level.values:,} values agree, and {level.seeded_values:,} seeded ones besides.")
        say(f"  Of {level.usable} usable exchanges, simulated or not, {level.same_status} get the real status.")
        if level.sent_values:
            say(f"  Of {level.sent_values} values that writes sent and got back, {level.sent_values_shown} come back.")
    else:
        say("  Nothing could be replayed.")
    for reason, count in level.skip_reasons.items():
        say(f"  {count} skipped: {reason}")
    found = [(f"{x.recording} #{x.position}, {x.request}", each) for x in level.outcomes for each in x.differences]
    _show_differences(found)


def _show_live(level: "Live") -> None:
    _show_replay("Live", level.replay)
    for line in (*level.stops, *(f"Not cleaned up: {each}" for each in level.left_behind)):
        say(f"  {line}")
    if level.held_back:
        say(f"  Not played without --write: {', '.join(level.held_back)}.")
    say(f"  Cleaned up {level.cleaned_up} objects. The redacted traffic is in {level.saved}.")


def _show_differences(found: "list[tuple[str, Difference]]") -> None:
    """Print one example for each place, with those that are not accepted first."""
    by_place: dict[tuple[bool, str], list[tuple[str, Difference]]] = {}
    for where, each in found:
        key = each.place + each.detail * (each.place in ("status", "error"))
        by_place.setdefault((bool(each.accepted), key), []).append((where, each))
    for _, alike in sorted(by_place.items(), key=lambda entry: (entry[0][0], -len(entry[1])))[:_SHOWN]:
        where, each = alike[0]
        more = f", and {len(alike) - 1} more" if alike[1:] else ""
        say(f"  {each.place}: {each.detail}", "" if each.accepted else "red")
        say(f"    in {where}{more}" + (f"\n    Accepted: {each.accepted}" if each.accepted else ""))
    if len(by_place) > _SHOWN:
        say(f"  {len(by_place) - _SHOWN} more places differ. --json lists every difference.")
