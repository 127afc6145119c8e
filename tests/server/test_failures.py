"""Seeded failures at each step of `callgym serve`, with restarts: no rollout is lost, doubled or wrongly scored.

`CALLGYM_FAILURE_EPISODES` sets how many episodes are played, and `-s` shows the counts.
"""

import json
import multiprocessing
import os
import random
import resource
import socket
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from urllib.parse import urlsplit

import pytest

import callgym
from tests.runner.processes import SHOP, wait_until
from tests.sdk import Client
from tests.server.own import serve_into
from tests.shop import shop_suite
from tests.trainers.turns import BROKEN, ENDINGS, RIGHT

EPISODES = int(os.environ.get("CALLGYM_FAILURE_EPISODES", 150))
SCRIPTS = [[BROKEN, *RIGHT], *(script for script, _ in ENDINGS)]
STOPS = ("kill", "kill and cut", "SIGTERM", "SIGTERM on a full disk")
AT_ONCE = 4
EPISODES_A_FILE = 2000


@cache
def in_process(script, turns, error):
    episode = shop_suite().start("cancel")
    for turn in SCRIPTS[script][:turns]:
        episode.step(turn)
    return json.loads(episode.finish(error=error).to_json())


@dataclass(eq=False)
class Play:
    script: int
    id: str | None = None
    turns: int = 0
    """Those that the server is known to have taken."""
    must_be_saved: bool = False
    answer: dict | None = None

    @property
    def next_step(self):
        return "start" if self.id is None else "step" if self.turns < len(SCRIPTS[self.script]) else "finish"

    def request(self):
        if self.next_step == "start":
            return "/episodes", {"suite": shop_suite().name, "task": "cancel"}
        body = {"message": SCRIPTS[self.script][self.turns]} if self.next_step == "step" else {}
        return f"/episodes/{self.id}/{self.next_step}", body


class Life:
    """One server process, from its start to the failure that ends it."""

    def __init__(self, out, chance, counts, is_impatient):
        self.out, self.chance, self.counts, self.is_impatient = out, chance, counts, is_impatient
        self.plays, self.live = [], []
        self.open = ExitStack()
        # A process forked from one that has done the imports starts in a tenth of the time.
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["pytest", "callgym.server", "callgym.cli.serve", "tests.server.own"])
        ours, theirs = socket.socketpair()
        options = ["--suite", SHOP, "--out", str(out), "--idle-timeout", "0.05" if is_impatient else "3600"]
        with ours, theirs:
            self.process = context.Process(target=serve_into, args=(theirs, options))
            self.process.start()
            self.open.callback(self.process.join)
            self.open.callback(self.process.kill)
            self.printed = self.open.enter_context(ours.makefile("rb"))

    def connect(self):
        printed = json.loads(b"".join(takewhile(lambda line: line != b"}\n", self.printed)) + b"}")
        self.client = self.open.enter_context(closing(Client(printed["url"], printed["token"])))
        self.vouched_bytes = self.out.stat().st_size

    def close(self):
        self.open.close()

    def play(self, episodes, stop, stop_at):
        while True:
            while len(self.live) < AT_ONCE:
                self.live.append(Play(self.chance.randrange(len(SCRIPTS))))
            play = self.chance.choice(self.live)
            if len(self.plays) >= episodes and play.next_step == stop_at:
                self.counts[f"{stop} at {stop_at}"] += 1
                return self.stop(play, stop)
            draw = self.chance.random()
            if draw < 0.1:
                self.drop_connection(play)
            elif draw < 0.2 and not self.is_impatient:
                self.fill_disk(play)
            elif draw > 0.97 and self.is_impatient:
                self.time_out(play)
            else:
                self.advance(play)

    def advance(self, play):
        self.take(play, self.client.send("POST", *play.request()))

    def take(self, play, answer):
        if answer.status == 409 and self.is_impatient and play.next_step == "step":
            answer = self.client.send("POST", f"/episodes/{play.id}/finish")
            assert "no request" in answer.json["error"]
        assert answer.status == 200, answer.body
        given = answer.json
        if play.id is None:
            play.id = given["id"]
            self.plays.append(play)
        elif "format" not in given:
            play.turns += 1
        else:
            assert given["error"] is None or self.is_impatient
            play.answer, play.must_be_saved, self.vouched_bytes = given, True, self.out.stat().st_size
            self.live.remove(play)

    def sent_blind(self, play, *, whole=True):
        """A connection on which the request has gone out."""
        (path, body), address = play.request(), urlsplit(self.client.url)
        body = json.dumps(body)
        head = f"POST {path} HTTP/1.1\r\nAuthorization: Bearer {self.client.token}\r\nContent-Length: {len(body)}"
        sent = f"{head}\r\n\r\n{body}".encode()
        connection = socket.create_connection((address.hostname, address.port), timeout=30)
        connection.sendall(sent if whole else sent[: self.chance.randrange(1, len(sent))])
        return connection

    def drop_connection(self, play):
        """In the request, or in the answer. A `/finish` is also dropped at once, and then races with its repeat."""
        self.counts[f"dropped connection at {play.next_step}"] += 1
        whole = self.chance.random() < 0.7
        with self.sent_blind(play, whole=whole) as connection:
            if whole and (play.next_step != "finish" or self.chance.random() < 0.5):
                was_taken = connection.recv(12).endswith(b"200")
                play.turns += was_taken and play.next_step == "step"

    def limit_disk(self, room):
        limit = resource.RLIM_INFINITY if room is None else self.out.stat().st_size + room
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))

    def fill_disk(self, play):
        """With room for part of a line, so that the write is cut short."""
        self.counts[f"full disk at {play.next_step}"] += 1
        self.limit_disk(self.chance.randrange(1000))
        answer = self.client.send("POST", *play.request())
        if answer.status == 507:
            self.counts["answer 507"] += 1
        else:
            self.take(play, answer)
        self.limit_disk(None)

    def time_out(self, play):
        self.counts[f"time-out at {play.next_step}"] += 1
        wait_until(lambda: not self.client.send("GET", "/health").json["episodes"])
        self.vouch_for_all()

    def vouch_for_all(self):
        self.vouched_bytes = self.out.stat().st_size
        for play in self.plays:
            play.must_be_saved = True

    def stop(self, play, how):
        if how == "SIGTERM on a full disk":
            self.limit_disk(self.chance.randrange(1000))
        with self.sent_blind(play):
            time.sleep(self.chance.random() * 0.002)
            self.process.terminate() if how.startswith("SIGTERM") else self.process.kill()
            self.process.join(60)
        said = self.printed.read()
        if how == "kill and cut":
            self.cut()
        elif how.startswith("SIGTERM") and self.process.exitcode == 0:
            self.vouch_for_all()
        elif how != "kill":
            assert (how, self.process.exitcode, b"were lost" in said) == ("SIGTERM on a full disk", 2, True), said
            self.counts["exit 2"] += 1

    def cut(self):
        """A kill seldom lands inside a write, so the file is cut as if it had, past all that answers vouched for."""
        if self.out.stat().st_size == self.vouched_bytes:
            with self.out.open("ab") as file:
                file.write(json.dumps(in_process(0, 1, None), separators=(",", ":")).encode()[:-1])
        os.truncate(self.out, self.chance.randrange(self.vouched_bytes, self.out.stat().st_size))


def check(out, plays, counts):
    saved = [json.loads(line) for line in out.read_bytes().splitlines()]
    by_id = {each["id"]: each for each in saved}
    assert len(by_id) == len(saved) == len(list(callgym.read(out)))
    for play in plays:
        if (rollout := by_id.pop(play.id, None)) is None:
            assert not play.must_be_saved
            counts["live at a kill or a last full disk"] += 1
            continue
        turns, error = len(rollout["turns"]), rollout["error"]
        assert play.answer in (None, rollout)
        assert rollout == in_process(play.script, turns, error) | {"id": play.id}
        if error is None:
            assert turns == len(SCRIPTS[play.script])
        else:
            assert turns >= play.turns and ("no request" in error or "server stopped" in error)
        counts["saved scored" if error is None else "saved unscored"] += 1
    # The answers to these starts were dropped.
    assert all(each["success"] is None and not each["calls"] for each in by_id.values())


@pytest.mark.skipif(sys.platform != "linux", reason="It sets the limits of another process.")
@pytest.mark.slow
def test_no_failure_loses_doubles_or_misjudges_a_rollout(tmp_path):
    chance, counts, out = random.Random(0), Counter(), tmp_path / "served.jsonl"
    endings = [(stop, step) for step in ("finish", "step", "start") for stop in STOPS]
    episodes_a_life, plays = min(EPISODES // len(endings), 100), []
    while counts["episodes"] < EPISODES or counts["starts of the server"] < len(endings):
        lives = counts["starts of the server"]
        with closing(Life(out, chance, counts, is_impatient=lives % 5 == 4)) as life:
            life.connect()
            life.play(episodes_a_life, *endings[lives % len(endings)])
        plays += life.plays
        counts.update({"episodes": len(life.plays), "starts of the server": 1})
        is_last = counts["episodes"] >= EPISODES and lives + 1 >= len(endings)
        if is_last or len(plays) >= EPISODES_A_FILE:
            with closing(Life(out, chance, counts, is_impatient=False)) as mending:
                mending.connect()
            check(out, plays, counts)
            out.unlink()
            plays = []
    print("", *(f"{count:>9,} {name}" for name, count in sorted(counts.items())), sep="\n")
    assert all(counts[name] for name in ("answer 507", "exit 2", "saved scored", "saved unscored"))
