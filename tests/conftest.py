import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from callgym.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real tasks, rollouts, specs and recordings, which is not part of the project."""
    folder = Path(os.environ.get("CALLGYM_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        reason = f"No real data at {folder}. Set CALLGYM_TEST_DATA."
        pytest.fail(reason) if os.environ.get("CI") == "true" else pytest.skip(reason)
    return folder.resolve()


@pytest.fixture(autouse=True)
def nothing_from_the_environment(monkeypatch):
    for name in ("CALLGYM_DATA", "CALLGYM_TOKEN", "CALLGYM_USER_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr("callgym.runner.connection._FIRST_WAIT", 0.0)


@dataclass
class Printed:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs the command in this process: `cli("run", "airline", "--json").json`."""

    def invoke(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        return Printed(exit.value.code or 0, *capsys.readouterr())

    return invoke
