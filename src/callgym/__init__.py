"""Forkable API simulators, rewards, per-turn credit and a reward audit for training tool-calling models.

The names in `__all__` are public, as are those of `callgym.credit`, `.rewards`, `.runner` and `.trainers.*`.
"""

import importlib
from typing import TYPE_CHECKING, Any

from callgym.errors import CallgymError, EpisodeOverError, UnavailableError
from callgym.rollout import Rollout
from callgym.sim.api.arguments import Limits
from callgym.sim.api.replies import ToolError
from callgym.sim.api.service import Service
from callgym.sim.checks import (
    Added,
    Allowed,
    Answer,
    Attempt,
    Called,
    Changed,
    Holds,
    Judged,
    LikeReference,
    NotCalled,
    Outcome,
    Reason,
    Refused,
    Removed,
    Said,
)
from callgym.sim.episode import Episode
from callgym.sim.existing.mcp_server import from_mcp
from callgym.sim.existing.wrap import wrap
from callgym.sim.patterns import Anything, Contains, OneOf
from callgym.sim.state.world import World
from callgym.sim.suite import Suite
from callgym.sim.task import Do, Propose, Say, Task
from callgym.sim.user import Consent, ScriptedUser
from callgym.tasks.catalogue import load
from callgym.tasks.composer import Composer, Draft, Kind, Named, Parts, Rule
from callgym.tasks.texts import ExactText

if TYPE_CHECKING:
    from callgym.apis.inferred.tasks import from_openapi
    from callgym.diagnose.calibrate import calibrate
    from callgym.diagnose.calibrate.result import Calibration
    from callgym.diagnose.check import CheckResult, check
    from callgym.diagnose.compare import Comparison, compare
    from callgym.diagnose.contract import check_contract
    from callgym.diagnose.finding import Finding
    from callgym.formats import read, write
    from callgym.report.audit import Audit, audit
    from callgym.rewards import score
    from callgym.runner import arun, run

__all__ = [
    "Added",
    "Allowed",
    "Answer",
    "Anything",
    "Attempt",
    "Audit",
    "Calibration",
    "Called",
    "CallgymError",
    "Changed",
    "CheckResult",
    "Comparison",
    "Composer",
    "Consent",
    "Contains",
    "Do",
    "Draft",
    "Episode",
    "EpisodeOverError",
    "ExactText",
    "Finding",
    "Holds",
    "Judged",
    "Kind",
    "LikeReference",
    "Limits",
    "Named",
    "NotCalled",
    "OneOf",
    "Outcome",
    "Parts",
    "Propose",
    "Reason",
    "Refused",
    "Removed",
    "Rollout",
    "Rule",
    "Said",
    "Say",
    "ScriptedUser",
    "Service",
    "Suite",
    "Task",
    "ToolError",
    "UnavailableError",
    "World",
    "arun",
    "audit",
    "calibrate",
    "check",
    "check_contract",
    "compare",
    "from_mcp",
    "from_openapi",
    "load",
    "read",
    "run",
    "score",
    "wrap",
    "write",
]

# These bring in NumPy or the OpenAI client, so they are imported when first used.
_LATER = {
    "Audit": "report.audit",
    "Calibration": "diagnose.calibrate.result",
    "CheckResult": "diagnose.check",
    "Comparison": "diagnose.compare",
    "Finding": "diagnose.finding",
    "arun": "runner",
    "audit": "report.audit",
    "calibrate": "diagnose.calibrate",
    "check": "diagnose.check",
    "check_contract": "diagnose.contract",
    "compare": "diagnose.compare",
    "from_openapi": "apis.inferred.tasks",
    "read": "formats",
    "run": "runner",
    "score": "rewards",
    "write": "formats",
}


def __getattr__(name: str) -> Any:
    if name in ("credit", "rewards", "runner", "trainers"):
        return importlib.import_module(f"callgym.{name}")
    if name not in _LATER:
        raise AttributeError(f"module 'callgym' has no attribute {name!r}")
    return getattr(importlib.import_module(f"callgym.{_LATER[name]}"), name)
