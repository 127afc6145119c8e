"""Any OpenAPI or Swagger spec as a stateful service."""

from callgym.apis.inferred.service.simulation import Simulation, SpecService

__all__ = ["Simulation", "SpecService"]
