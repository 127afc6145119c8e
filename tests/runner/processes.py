"""Running the command as a process of its own, and an agent that lets a test choose when that process is killed."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

SHOP = "tests.shop:shop_suite"


@contextmanager
def started(*arguments, **environment):
    command = [sys.executable, "-m", "callgym", "run", *map(str, arguments)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    # A shell's background job ignores Ctrl-C, and so would any child of tests that run as one.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], env=os.environ | environment, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def finished(*arguments, **environment):
    with started(*arguments, "--json", **environment) as process:
        out, err = process.communicate(timeout=300)
    assert process.returncode == 0, err
    return json.loads(out)


def offline_ray(home):
    """An environment in which Ray stays on this machine.

    Even with usage statistics off, a new cluster asks the clouds' metadata addresses where it is running, unless it
    finds a launcher's file in the home folder. callgym sees to that too, but no test that starts Ray relies on it.
    """
    Path(home, "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    off = dict.fromkeys(("RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"), "0")
    return {"HOME": str(home), "RAY_ADDRESS": "local", **off}


def wait_until(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def lines(path):
    return path.read_bytes().splitlines() if path.exists() else []


_turns_taken = 0


def stalling_agent(messages, tools):
    """After ten turns in a process it leaves its process id in the folder `GATE`, and waits for a file `open` there."""
    global _turns_taken
    _turns_taken += 1
    if _turns_taken > 10 and (gate := os.environ.get("GATE")):
        Path(gate, f"{os.getpid()}.pid").touch()
        wait_until(Path(gate, "open").exists)
    if any(tool["function"]["name"] == "final_report" for tool in tools):
        return {"tool_calls": [{"name": "final_report", "arguments": {"outcome": "failed"}}]}
    return "I will not."


def stalled(gate):
    return [int(path.stem) for path in gate.glob("*.pid")]
