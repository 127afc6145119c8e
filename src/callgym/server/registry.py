"""The suites, services and faults that a request may name. A name from a request is never a path or an import."""

import threading
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

from callgym.errors import CallgymError, suggestion
from callgym.server.hosted import MCP
from callgym.server.settings import Settings
from callgym.sim.api.service import Service
from callgym.sim.faults import PRESETS, Faults, load_faults
from callgym.sim.suite import Suite
from callgym.sim.task import Task
from callgym.sim.tools.budget import ToolBudget
from callgym.tasks import catalogue

MAX_FAULTS = 100


class Registry:
    """The server's suites, services and faults, by name. Built-in ones are loaded on first use."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._faults = load_faults(settings.faults)
        # Requests come on many threads, and a group's first ones would each build the same world.
        self._loading = threading.Lock()
        self._sandbox = lru_cache(maxsize=256)(self._make_sandbox)
        self._loaded: dict[tuple[str, str | None], Suite] = {}
        suites = (*catalogue.GENERATED, *catalogue.BENCHMARKS, *catalogue.installed("suite"))
        self._sources = {name: name for name in suites}
        services = (*catalogue.SERVICES, *catalogue.installed("service"))
        self._services: dict[str, str | Service] = {name: name for name in services}
        for given in dict.fromkeys(settings.suites):
            self._add(self._load(given, None) if isinstance(given, str) else self._prepared(given))
        added = [service.name for service in settings.services]
        for service in settings.services:
            if added.count(service.name) > 1:
                raise CallgymError(f"Two of the server's services are called {service.name!r}.")
            self._services[service.name] = service
            if (service.name, None) not in self._loaded:
                self._loaded[service.name, None] = self._sandbox((service.name,))

    def _add(self, suite: Suite) -> None:
        source = suite.source["name"] if suite.source else None
        if (suite.name, None) in self._loaded:
            raise CallgymError(f"{source or suite.name}: another of the server's suites is also called {suite.name!r}.")
        self._loaded[suite.name, None] = suite
        self._sources.pop(suite.name, None)
        if source:
            self._sources[suite.name] = source
        # Whoever serves a spec called stripe.yaml means that one, and not the built-in service.
        self._services = self._services | suite.services if suite.inferred else suite.services | self._services

    def suite(self, name: str, split: str | None = None) -> Suite:
        if (name, split) not in self._loaded:
            known = sorted({*self._sources, *(each for each, _ in list(self._loaded))})
            _require_known(name, known, "suite", "--suite")
            if name not in self._sources:
                raise CallgymError(f"{name} has no tasks, and so no splits.")
            with self._loading:
                if (name, split) not in self._loaded:
                    self._loaded[name, split] = self._load(self._sources[name], split)
        return self._loaded[name, split]

    def tasks(self, name: str, split: str | None, levels: Sequence[int] | None) -> Sequence[Task]:
        """The tasks that `callgym.load` gives for a split and some levels. Each can be started from `suite(name)`."""
        suite = self.suite(name, split)
        if levels is None or name not in self._sources:
            return catalogue.at_levels(suite, levels).tasks
        with self._loading:
            chosen = catalogue.load(self._sources[name], data=self._settings.data, split=split, level=levels)
        return chosen.tasks

    def sandbox(self, services: Sequence[str]) -> Suite:
        for name in services:
            _require_known(name, self._services, "service", "--openapi or --suite")
        return self._sandbox(tuple(dict.fromkeys(services)))

    def faults(self, spec: str | Mapping[str, Any] | Sequence[Mapping[str, Any]] | None) -> Faults | None:
        if spec is None:
            return self._faults
        if isinstance(spec, str):
            _require_known(spec, ["none", *PRESETS], "preset of faults", "--faults")
        faults = load_faults(spec)
        if faults is not None and len(faults.faults) > MAX_FAULTS:
            raise CallgymError(f"An episode takes at most {MAX_FAULTS} faults.")
        return faults

    def budget(self, suite: Suite, stated: Mapping[str, Any]) -> ToolBudget:
        """The server's budget for tools, or else the suite's, with the settings that a request states."""
        return (self._settings.budget if self._settings.budget.options else suite.budget)._replace(**stated)

    def _load(self, source: str, split: str | None) -> Suite:
        return self._prepared(catalogue.load(source, data=self._settings.data, split=split))

    def _make_sandbox(self, names: tuple[str, ...]) -> Suite:
        with self._loading:
            return self._prepared(catalogue.sandbox([self._services[name] for name in names]))

    def _prepared(self, suite: Suite) -> Suite:
        if MCP in suite.services:
            raise CallgymError(f"A service cannot be served as {MCP!r}, which names the MCP endpoint. Rename it.")
        suite.limits = self._settings.limits or suite.limits
        return suite


def _require_known(name: str, known: Collection[str], kind: str, option: str) -> None:
    if name not in known:
        raise CallgymError(
            f"This server has no {kind} {name[:100]!r}.{suggestion(name, known)} "
            f"Your own are given to `callgym serve` with {option}."
        )
