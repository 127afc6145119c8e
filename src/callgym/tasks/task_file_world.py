"""The services that a task file names, and the world that they and its `records` make."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from callgym.openapi import is_spec
from callgym.sim.api.service import Service
from callgym.sim.state.collection import Records
from callgym.sim.state.world import World


def load_services(
    names: Sequence[str], records: Records, folder: Path, load: Callable[..., Service]
) -> tuple[list[Service], Records]:
    """The services, with each spec given its share of the records, and the records that no spec took."""
    if len(names) == 1 and is_spec(folder / names[0]):
        service = load(names[0], beside=folder, records=records)
        # A built-in name wins over a file of that name, and takes no records.
        return [service], {} if service.stored_form else records
    services = [load(name, beside=folder) for name in names]
    left = dict(records)
    for at, name in enumerate(names):
        if services[at].stored_form and is_spec(folder / name) and (own := _share(services[at], services, records)):
            services[at] = load(name, beside=folder, records=own)
            left = {key: given for key, given in left.items() if key not in own}
    return services, left


def starting_records(
    services: Sequence[Service], records: Records, now: int, store: Callable[[World, Records], Records]
) -> Records:
    """The services' own first records, with these added in the form that `store` gives them."""
    if not (initial := {name: held for each in services for name, held in each.initial_records.items()}):
        return records
    world = World([collection for each in services for collection in each.collections.values()], initial, now=now)
    return world.starting_with(store(world, records)).records()


def as_stored(services: Iterable[Service], world: World, records: Records) -> Records:
    """Records to add to a world. Those of a spec's service are written as its responses show them."""
    services, stored = list(services), dict(records)
    for service in services:
        if service.stored_form and (own := _share(service, services, records)):
            stored = {name: given for name, given in stored.items() if name not in own}
            stored |= service.stored_form(world, own)
    return stored


def _share(service: Service, services: Sequence[Service], records: Records) -> Records:
    """The records of one service's collections. A name that two services have is neither's."""
    names = [{name for full in _collections(each) for name in (full, full.partition(".")[2])} for each in services]
    own = names.pop(services.index(service)).difference(*names)
    return {name: given for name, given in records.items() if name in own}


def _collections(service: Service) -> list[str]:
    return [collection.name for collection in service.collections.values()]
