"""The suite of a spec."""

from typing import NamedTuple

from callgym.apis.inferred.seeding.own import Fields
from callgym.apis.inferred.service import Simulation
from callgym.apis.inferred.service.model import Resource
from callgym.sim.state.world import World
from callgym.sim.suite import Suite


class Definition(NamedTuple):
    simulation: Simulation
    given: dict[Resource, list[Fields]]
    """The user's own records, which every world has."""
    world: World
    """The world of a sandbox."""
    data_hash: str


class SpecSuite(Suite):
    def __init__(self, definition: Definition) -> None:
        service = definition.simulation.service
        super().__init__(service.name, service, (), records=definition.world, data_hash=definition.data_hash)
        self.service = service
        self.inferred = definition.simulation.summary()
