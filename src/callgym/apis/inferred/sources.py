"""Reading what a user gives for an inferred service: the spec, corrections to it, and records."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from callgym.apis.inferred.service.corrections import Corrections
from callgym.errors import CallgymError
from callgym.files.documents import read_document
from callgym.openapi import Spec, is_corrections, read_spec
from callgym.sim.state.collection import Records

Source = str | Path | Mapping[str, Any]


class Sources(NamedTuple):
    spec: Spec
    corrections: Corrections
    records: list[tuple[str, Records]]
    """Each with the start of a message about them. The later ones win."""
    named: dict[str, Any]
    """The `spec` and `records` that a corrections file names, with each file as a path."""


def read_sources(spec: Source, corrections: Source | None, records: Records | str | Path | None) -> Sources:
    """`spec` may be a corrections file that names its spec."""
    given: Source | None = spec
    if isinstance(spec, str | Path) and is_corrections(Path(spec).expanduser()):
        if corrections is not None:
            raise CallgymError(f"{spec} holds corrections already, so it takes no `corrections=`.")
        given, corrections = None, spec
    file = None if isinstance(corrections, Mapping | None) else Path(corrections).expanduser()
    entries = (read_document(file) if file else corrections) or {}
    if not isinstance(entries, Mapping):
        raise CallgymError(f"{file}: corrections are a mapping from paths and operations to what is said of each.")
    named = {key: entries[key] for key in ("spec", "records") if entries.get(key) is not None}
    named = {
        key: (file.parent if file else Path()) / Path(x).expanduser() if isinstance(x, str) else x
        for key, x in named.items()
    }
    if given is None and not (isinstance(named.get("spec"), Path) and named["spec"].is_file()):
        raise CallgymError(
            f"{file}: `spec` must name the spec's file, from this file's folder, and {entries.get('spec')!r} is none."
        )
    parsed = read_spec(named["spec"] if given is None else given)
    entries = {key: entry for key, entry in entries.items() if key not in ("spec", "records")}
    own = [_records(each, place) for each, place in ((named.get("records"), file), (records, None)) if each is not None]
    return Sources(parsed, Corrections(parsed, entries, str(file or "The corrections")), own, named)


def _records(given: Any, holder: Path | None) -> tuple[str, Records]:
    is_file = isinstance(given, str | Path)
    place = f"{given}: " if is_file else f"{holder}: " if holder else ""
    records = read_document(given) if is_file else given
    if not isinstance(records, Mapping):
        raise CallgymError(f"{place}Records are a mapping from each resource's name to a list of its records.")
    return place, records
