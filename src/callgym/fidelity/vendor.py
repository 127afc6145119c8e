"""What `verify` and `drift` need to know about one API. A built-in API defines `vendor` in `apis/<name>/fidelity`."""

import importlib
import importlib.util
import inspect
import pkgutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import msgspec

from callgym.errors import CallgymError
from callgym.fidelity.differences import Acceptance, Verdict, read_accepted
from callgym.fidelity.scenario import Scenario
from callgym.fidelity.traffic import Exchange
from callgym.openapi import Spec
from callgym.rollout import Call
from callgym.sim.api.http import Request, Response
from callgym.sim.api.service import Operation, Service
from callgym.sim.api.wire import HttpWire
from callgym.sim.state.collection import Records
from callgym.sim.state.world import World
from callgym.tasks.catalogue import SERVICES, load_service


class Skip(Exception):
    """Raised when a recorded exchange cannot be replayed. Equal reasons are counted together, so name no id."""


@dataclass
class ReplayState:
    """The state of one recording's replay."""

    exchanges: list[Exchange]
    """The recording's exchanges that can be replayed."""
    world: World
    position: int = 0
    ids: dict[str, str] = field(default_factory=dict)
    """The simulator's id for each recorded one."""
    seeded: set[str] = field(default_factory=set)
    """The `id`, `ts` or `url` of each recorded object that the world was given."""
    ignored: set[str] = field(default_factory=set)
    """Places to ignore in the current exchange, because they depend on state that the recording does not show."""
    notes: dict[str, Any] = field(default_factory=dict)
    """Anything that the vendor keeps between exchanges."""

    def seed(self, id: str) -> None:
        """Note that the world was given an object under its recorded id."""
        self.ids[id] = id
        self.seeded.add(id)


class Vendor:
    """One API's conventions. The defaults suit a plain JSON API.

    A *place* is a dotted path into a response, without list positions.
    """

    scenarios: Sequence[Scenario] = ()
    """Scenarios that together make a successful request to every operation."""
    own_parameters: frozenset[str] = frozenset()
    """Parameters that the spec check skips, because one side sends them as a header or a file."""
    lists_every_field = False
    """Whether a response field that the spec lacks counts as a difference."""
    has_samples = False
    """Whether an archive among the recordings is taken as sample responses, for the spec level."""
    starts_empty = False
    """Whether a replay starts without `records`, since `prepare` seeds even the token's user."""
    volatile_fields = r"(^|\.)(\w+_at|url|\w+_url|message)$"
    """A regex for the places whose value no request determines. Only the type is compared."""
    ignored = r"(?!)"
    """A regex for the places that are not compared, because even their shape depends on the account."""
    version_header = ""
    """The header that names the API's version, if saved traffic must keep one."""
    secret_fields: frozenset[str] = frozenset()
    """Response fields that hold a secret although their names do not say so."""

    def __init__(self, service: Service) -> None:
        if not isinstance(service.wire, HttpWire):
            raise CallgymError(f"{service.name} has no HTTP form, so there is no API to check it against.")
        self.service, self.origin = service, service.wire.origin

    @property
    def records(self) -> Records:
        """The records that the simulator starts each scenario with."""
        return self.service.initial_records

    @property
    def accepted(self) -> list[Acceptance]:
        """The known differences from the real API, listed in the `accepted.toml` beside the vendor's class."""
        return read_accepted(Path(inspect.getfile(type(self))).parent.glob("accepted.toml"))

    @property
    def operations(self) -> Collection[str]:
        """The names under which evidence is counted."""
        return self.service.operations.keys()

    def operations_of(self, call: Call, exchange: Exchange) -> Iterable[str]:
        """The `operations` that a request to the simulator used."""
        return [call.tool] if call.tool in self.operations else []

    def request(self, method: str, path: str, fields: Mapping[str, Any]) -> Request:
        path, _, query = path.partition("?")
        if method == "GET" or not fields:
            return Request(method, path, query or urlencode(fields), self.credentials("any"))
        headers = {**self.credentials("any"), "content-type": "application/json"}
        return Request(method, path, query, headers, msgspec.json.encode(fields))

    def credentials(self, token: str) -> dict[str, str]:
        return {"authorization": f"Bearer {token}"}

    def succeeded(self, response: Response) -> bool:
        return response.status < 400

    def error_code(self, answer: Any) -> Any:
        """The code in an error's body."""
        return answer.get("code") if isinstance(answer, dict) else None

    # Specs

    def routes(self, operation: Operation) -> Iterable[str]:
        return operation.routes

    def payload(self, operation: str, exchange: Exchange) -> Any:
        """The part of an answer that the spec's response describes."""
        return exchange.answer

    def check_spec(self, specs: Sequence[Spec], exchanges: Mapping[str, list[Exchange]]) -> dict[str, Verdict] | None:
        """Each operation's verdict, from the simulator's exchanges with it. None asks for the usual OpenAPI check."""
        return None

    # Recordings

    def serves(self, host: str) -> bool:
        return not self.origin or host in ("", "localhost", "127.0.0.1", "::1", urlsplit(self.origin).hostname)

    def is_outdated(self, exchange: Exchange) -> bool:
        """Whether it was made on a version of the API whose shapes are not the simulator's."""
        return False

    def refuses_token(self, exchange: Exchange) -> bool:
        return exchange.response.status == 401

    def prepare(self, state: ReplayState, exchange: Exchange) -> Request:
        """Seed the state that a recorded exchange assumes, or raise `Skip`. Returns the request, with recorded ids."""
        return self.signed(exchange.request)

    def signed(self, request: Request, token: str = "any") -> Request:
        return msgspec.structs.replace(request, headers={**request.headers, **self.credentials(token)})

    def writes(self, exchange: Exchange) -> bool:
        return exchange.request.method not in ("GET", "HEAD", "OPTIONS")

    def changed_by(self, exchange: Exchange) -> set[str]:
        """Names for what a write changes. If it is skipped, so is each later exchange whose `shown_by` has one."""
        return set()

    def shown_by(self, exchange: Exchange) -> set[str]:
        return self.changed_by(exchange)

    def kind_of(self, value: Mapping[str, Any]) -> str | None:
        """An object's type, if it shows one. The places inside it start with that name."""
        return None

    def is_id(self, place: str, value: Any) -> bool:
        """Whether a value is an id that the service chose, and so is matched up to renaming."""
        return place.rpartition(".")[2] == "id" and isinstance(value, str)

    def agree(self, state: ReplayState, place: str, real: Any, simulated: Any) -> bool:
        """Whether two unequal values of one type mean the same."""
        return False

    def headers(self, response: Response) -> dict[str, Any]:
        """The values to compare from a response's headers."""
        return {}

    # Live services

    def check_token(self, token: str) -> None:
        """Raise `CallgymError` for a token that must never be used."""

    def check_answer(self, exchange: Exchange) -> None:
        """Raise `CallgymError` if the answer shows that this is not a test account."""

    def undo(self, exchange: Exchange) -> Request | None:
        """The request that deletes or archives what a successful request created."""
        return None


def find_vendor(name: str | Service) -> Vendor:
    """The vendor in a built-in API's folder, or else one that its wire's `vendor_class` names, or else the defaults."""
    service = name if isinstance(name, Service) else load_service(name)
    module = f"callgym.apis.{service.name}.fidelity"
    if service.name in SERVICES and importlib.util.find_spec(module):
        vendor: Vendor = importlib.import_module(module).vendor
        return vendor if vendor.service is service else type(vendor)(service)
    vendor_class: type[Vendor] = pkgutil.resolve_name(getattr(service.wire, "vendor_class", f"{__name__}:Vendor"))
    return vendor_class(service)
