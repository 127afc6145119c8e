"""A server's settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from callgym.errors import CallgymError
from callgym.sim.api.arguments import Limits
from callgym.sim.api.service import Service
from callgym.sim.faults import FaultSpec
from callgym.sim.suite import Suite
from callgym.sim.tools.budget import ToolBudget
from callgym.tasks.catalogue import DataPaths


@dataclass(frozen=True, kw_only=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 0
    """0 picks a free port."""
    token: str | None = field(default=None, repr=False)
    """The bearer token of the control routes. With none, the server makes one: see `Server.token`."""
    public_url: str | None = None
    """The URL at which agents reach the server, if it differs from the trainer's."""
    data: DataPaths = None
    suites: Sequence[str | Suite] = ()
    """Extra suites, loaded or named as for `callgym.load`. A request refers to each by the suite's name."""
    services: Sequence[Service] = ()
    max_tools: int | None = None
    """With the next two, the default budget for tools, in place of each suite's own."""
    max_tool_tokens: int | None = None
    tool_search: bool = False
    faults: FaultSpec = None
    """The default faults, for episodes that do not set their own."""
    wait: bool = False
    """Whether to really sleep for a slow call or a time-out."""
    out: Path | None = None
    """The file to which each rollout is appended, whether the trainer finished it or the server had to."""
    max_episodes: int = 100_000
    idle_seconds: float = 3600.0
    max_body_bytes: int = 32_000_000
    limits: Limits | None = None
    """Limits that replace each suite's own."""

    @property
    def budget(self) -> ToolBudget:
        return ToolBudget(self.max_tools, self.max_tool_tokens, self.tool_search)

    def __post_init__(self) -> None:
        self.budget.checked()
        if not self.idle_seconds > 0:
            raise CallgymError(f"The idle time-out must be above 0 seconds, not {self.idle_seconds}.")
        if self.token is not None and not (self.token and all("!" <= each <= "~" for each in self.token)):
            raise CallgymError("The token must be one or more printable ASCII characters, with no spaces.")
        if self.public_url is not None and not _is_base_url(self.public_url):
            raise CallgymError(f"The public URL must look like https://gym.example.com, not {self.public_url!r}.")


def _is_base_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
    except ValueError:
        return False
    return text.isascii() and parts.scheme in ("http", "https") and bool(parts.hostname) and not {*"?# "} & {*text}
