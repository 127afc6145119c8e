"""A user's own services, and the command as a process of its own."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from itertools import takewhile
from pathlib import Path

import callgym
from callgym.cli import main
from tests.paths import ROOT
from tests.sdk import Client


def counter(work):
    """A service whose tool `count` does `work`, and gives how many times it has been called."""
    service = callgym.Service("counter")
    counts = service.collection("counts")

    @service.write
    def count(world):
        """Count one more."""
        number = len(world[counts]) + 1
        work()
        return world[counts].add({"id": str(number)})["id"]

    return service


def shell_suite():
    """Wrapped functions that act as a user's may: on a connection of this thread, the environment, or for ever."""
    database = sqlite3.connect(":memory:")

    def query():
        return database.execute("select 1").fetchone()

    def environment():
        return dict(os.environ)

    def hang(mark: str):
        Path(mark).touch()
        time.sleep(600)

    return callgym.Suite("shell", callgym.wrap("shell", [query, environment, hang], reset=lambda: None, snapshot=dict))


def serve_into(connection, options):
    """The command, for `multiprocessing` to run. It prints to the socket."""
    os.environ.pop("CALLGYM_TOKEN", None)
    for stream in (1, 2):
        os.dup2(connection.fileno(), stream)
    main(["serve", "--port", "0", "--json", *options])


@contextmanager
def served(*options, **environment):
    """The process and a client. It is killed at the end of the block."""
    command = [sys.executable, "-m", "callgym", "serve", "--port", "0", "--json", *map(str, options)]
    inherited = {name: value for name, value in os.environ.items() if name != "CALLGYM_TOKEN"}
    with subprocess.Popen(
        command,
        cwd=ROOT,
        env=inherited | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # Under nohup the tests ignore it, and so would their child.
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        try:
            lines = b"".join(takewhile(lambda line: line != b"}\n", process.stdout))
            assert lines, process.stderr.read()
            printed = json.loads(lines + b"}")
            assert ("token" in printed) != ("CALLGYM_TOKEN" in environment)
            with closing(Client(printed["url"], printed.get("token") or environment["CALLGYM_TOKEN"])) as client:
                yield process, client
        finally:
            process.kill()
