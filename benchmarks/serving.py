"""Creating and fetching Stripe customers over loopback HTTP, beside localstripe and emulate.

    python benchmarks/serving.py --localstripe-python VENV/bin/python --emulate DIR/node_modules/.bin/emulate

Install them with `pip install localstripe` and `npm install emulate@0.12.2`, which needs Node 24 on the PATH.
Each server is a process of its own and gets the same requests, on kept-alive connections: one at a time, and then 16.
"""

import argparse
import http.client
import json
import os
import secrets
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

EMULATE_VERSION = "0.12.2"
CONNECTIONS = (1, 16)
TOKEN = f"sk_test_{secrets.token_hex(16)}"
# Its own command binds every interface. It also pickles its whole store after each write, which is turned off here.
LOCALSTRIPE = """
import sys
from aiohttp import web
from localstripe import resources, server
resources.Store.dump_to_disk = lambda store: None
web.run_app(server.app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None)
"""


class Contender:
    def __init__(self, process, port):
        self.process = process
        self.connections = [http.client.HTTPConnection("127.0.0.1", port) for _ in range(max(CONNECTIONS))]
        self.root, self.token = "", TOKEN

    def send(self, requests):
        """Each of (method, path, body) on a connection of its own, all under way at once."""
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/x-www-form-urlencoded"}
        for connection, (method, path, body) in zip(self.connections, requests, strict=False):
            connection.request(method, self.root + path, body, headers)
        answers = []
        for connection in self.connections[: len(requests)]:
            response = connection.getresponse()
            answers.append(json.loads(response.read()))
            assert response.status == 200, answers[-1]
        return answers

    def close(self):
        for connection in self.connections:
            connection.close()

    def cpu_seconds(self):
        """Of all the server's threads, so far."""
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(each.read_text().split()[0]) for each in threads) / 1e9

    def rates(self, round, customers, connections):
        """Requests a second, and a second of the server's CPU time."""
        # emulate allows a token 5,000 requests an hour.
        self.token = f"sk_test_{round}x{connections}"
        began, cpu = time.perf_counter(), self.cpu_seconds()
        for first in range(0, customers, connections):
            emails = [f"c{round}.{n}@example.com" for n in range(first, min(first + connections, customers))]
            made = self.send([("POST", "/v1/customers", f"email={each}&name=A+Customer".encode()) for each in emails])
            fetched = self.send([("GET", f"/v1/customers/{each['id']}", None) for each in made])
            assert [each["email"] for each in fetched] == emails
        return 2 * customers / (time.perf_counter() - began), 2 * customers / (self.cpu_seconds() - cpu)


@contextmanager
def started(command, folder):
    """The command's last argument is the port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = os.environ | {"CALLGYM_TOKEN": TOKEN}
    with (
        subprocess.Popen([*command, str(port)], cwd=folder, env=environment, stdout=subprocess.DEVNULL) as process,
        closing(Contender(process, port)) as contender,
    ):
        try:
            while contender.connections[0].sock is None:
                if process.poll() is not None:
                    sys.exit(f"{command[0]} did not start.")
                try:
                    contender.connections[0].connect()
                except ConnectionRefusedError:
                    time.sleep(0.2)
            yield contender
        finally:
            process.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--localstripe-python", required=True, type=Path)
    parser.add_argument("--emulate", required=True, type=Path)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--customers", type=int, default=300, help="In each round; at most 2,400.")
    options = parser.parse_args()
    found = subprocess.run([options.emulate, "--version"], capture_output=True, text=True, check=True).stdout.strip()
    if found != EMULATE_VERSION:
        sys.exit(f"The benchmark is pinned to emulate {EMULATE_VERSION}, not {found}.")
    commands = {
        "callgym": [sys.executable, "-m", "callgym", "serve", "--port"],
        "localstripe": [options.localstripe_python.absolute(), "-c", LOCALSTRIPE],
        "emulate": [options.emulate.absolute(), "start", "--service", "stripe", "--host", "127.0.0.1", "--port"],
    }
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        servers = {name: stack.enter_context(started(command, folder)) for name, command in commands.items()}
        ours = servers["callgym"]
        url = ours.send([("POST", "/episodes", b'{"services": ["stripe"]}')])[0]["urls"]["stripe"]
        ours.root = "/" + url.split("/", 3)[3]
        for connections in CONNECTIONS:
            # The sides take turns, so that a busy machine slows all alike. The first five rounds warm Node's compiler.
            rates = {name: [] for name in servers}
            for round in range(5 + options.rounds):
                for name, server in servers.items():
                    server.close()
                    rates[name].append(server.rates(round, options.customers, connections))
            report(rates, connections)


def report(rates, connections):
    for column, unit in enumerate(("a second", "a second of the server's CPU")):
        medians = {name: statistics.median(each[column] for each in rounds[5:]) for name, rounds in rates.items()}
        ratio = medians["callgym"] / max(medians["localstripe"], medians["emulate"])
        figures = ", ".join(f"{name} {rate:,.0f}" for name, rate in medians.items())
        print(f"{connections} at once, requests {unit}: {figures}; ratio to the faster rival {ratio:.2f}")


if __name__ == "__main__":
    main()
