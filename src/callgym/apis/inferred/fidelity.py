"""A service made from an OpenAPI spec, for `verify` and `drift`."""

import re
from typing import Any, cast

from callgym.apis.inferred.history import History
from callgym.apis.inferred.service.simulation import SpecService
from callgym.apis.inferred.service.wire import PLACEHOLDER_ORIGIN
from callgym.fidelity.traffic import Exchange
from callgym.fidelity.vendor import ReplayState, Vendor
from callgym.sim.api.http import Request
from callgym.sim.api.service import Service


class InferredVendor(Vendor):
    """A vendor that knows of its API only what was inferred. It accepts any host if the spec names none."""

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._simulation = cast(SpecService, service).simulation
        times = {name for each in self._simulation.resources for name in (*each.timestamps, *each.stamps)}
        self.volatile_fields += "".join(rf"|(^|\.){re.escape(name)}$" for name in sorted(times))

    def serves(self, host: str) -> bool:
        return self.origin == PLACEHOLDER_ORIGIN or super().serves(host)

    def prepare(self, state: ReplayState, exchange: Exchange) -> Request:
        state.notes.setdefault("history", History(self._simulation, state)).seed(exchange)
        return self.signed(exchange.request)

    def agree(self, state: ReplayState, place: str, real: Any, simulated: Any) -> bool:
        """Give a new record its recorded number. Such keys repeat across resources, so they cannot be paired."""
        name, world = place.rpartition(".")[2], state.world
        numbered = state.notes.setdefault("numbered", set())
        if type(real) is not int or (name, simulated) in numbered:
            return False
        for resource, collection in self._simulation.records.collections.items():
            if name not in (resource.key, "id") or name not in resource.fields:
                continue
            table = world[collection]
            for record in [each for each in table.scan() if each.get(name) == simulated]:
                id, renumbered = resource.id_of(record), {**record, name: real}
                if id in world.minted() and (name != resource.key or resource.id_of(renumbered) not in table):
                    table.remove(id)
                    table.add(renumbered, minted=True)
                    world.commit()
                    numbered.add((name, real))
                    return True
        return False
