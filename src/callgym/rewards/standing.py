"""Which calls are talk, faults, errors or duplicates. None of that depends on the reference."""

from collections.abc import Hashable, Sequence
from typing import Any

import msgspec

from callgym.rollout import Call

_sorted_json = msgspec.json.Encoder(order="sorted").encode


def standings(
    calls: Sequence[Call],
    arguments: Sequence[dict[str, Any] | None],
    took_effect: Sequence[bool],
    writes: Sequence[bool],
    talks: Sequence[bool],
) -> list[str | None]:
    """`talk`, `fault`, `error` or `duplicate` for each call that is one, and None for the others."""
    standing: list[str | None] = []
    read: set[Hashable] = set()
    written: dict[Hashable, int] = {}
    unacknowledged: set[Hashable] = set()
    for at, (call, effect) in enumerate(zip(calls, took_effect, strict=True)):
        key = call.tool, _sorted_json(arguments[at])
        if talks[at]:
            standing.append("talk" if effect else "error")
        elif call.failure in ("fault", "internal"):
            standing.append("fault")
            if effect:
                unacknowledged.add(key)
            # After a write that may or may not have happened, looking again is the right thing to do.
            if writes[at]:
                read.clear()
        elif key in unacknowledged and not call.changes:
            # A retry that does nothing, because the timed-out write went through, is the fault's doing.
            standing.append("fault")
            unacknowledged.remove(key)
        elif not effect:
            standing.append("error")
        elif writes[at]:
            standing.append("duplicate" if key in written and not _is_made_anew(calls[written[key] : at + 1]) else None)
            written[key] = at
            read.clear()
        else:
            standing.append("duplicate" if key in read else None)
            read.add(key)
    return standing


def _is_made_anew(calls: Sequence[Call]) -> bool:
    """Whether the last call, which repeats the first, changed a record that one between them had changed."""
    first, *between, last = calls
    records = {(change.collection, change.id) for call in (first, last) for change in call.changes or ()}
    since = ((change.collection, change.id) for call in between for change in call.changes or ())
    return bool(last.changes) and not records.isdisjoint(since)
