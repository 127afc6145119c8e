"""A suite from any OpenAPI spec: its service, seeded records, and composed tasks."""

import hashlib
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from callgym.apis.inferred.seeding.own import Fields, own_records, stored_form
from callgym.apis.inferred.seeding.worlds import seeded_world
from callgym.apis.inferred.service import Simulation
from callgym.apis.inferred.service.model import Resource
from callgym.apis.inferred.sources import Source, read_sources
from callgym.apis.inferred.tasks.suite import Definition, SpecSuite
from callgym.apis.inferred.trial import run_trial
from callgym.errors import CallgymError
from callgym.sim.state.collection import Records

__all__ = ["from_openapi"]


def from_openapi(
    spec: Source,
    *,
    name: str | None = None,
    records: Records | str | Path | None = None,
    overrides: Mapping[str, Callable[..., Any]] | None = None,
    corrections: Source | None = None,
) -> SpecSuite:
    """A spec as a stateful service, in a suite of composed tasks. `print(suite.inferred)` tells what is simulated.

    Args:
        spec: An OpenAPI 3 or Swagger 2 file, a mapping such as FastAPI's `app.openapi()`, or a corrections file.
        name: Of the suite and its service. By default the spec file's stem, or `api`.
        records: Starting records by resource, or a JSON or YAML file of them. Other resources get invented ones.
        overrides: Your own handlers, by operationId or by route, such as `POST /orders/{id}/cancel`.
        corrections: What you know better than the inference, as a mapping or a YAML file. See `callgym infer`.
    """
    sources = read_sources(spec, corrections, records)
    parsed = sources.spec
    simulation = Simulation(parsed, name or re.sub(r"[./]", "-", parsed.name), overrides or {}, sources.corrections)
    run_trial(simulation)
    given, place = dict[Resource, list[Fields]](), ""
    try:
        for place, own in sources.records:  # noqa: B007 (it is for the message)
            given |= own_records(simulation, own)
        world = seeded_world(simulation, given)
    except CallgymError as error:
        raise CallgymError(f"{place}{error}") from None
    simulation.service.initial_records = held = world.records()
    simulation.service.stored_form = partial(stored_form, simulation)
    made_from = msgspec.json.encode([parsed.document, held, sources.corrections.given])
    suite = SpecSuite(Definition(simulation, given, world, hashlib.blake2b(made_from, digest_size=8).hexdigest()))
    if isinstance(spec, str | Path) and (name, records, corrections) == (None, None, None) and not overrides:
        suite.source = {"name": str(Path(spec).expanduser().resolve())}
    return suite
