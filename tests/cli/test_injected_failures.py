"""`run`, `score` and `calibrate` under seeded kills, full disks and failing servers.

For a long run, set CALLGYM_FAILURE_EPISODES and give pytest -s.
"""

import io
import multiprocessing
import os
import random
import resource
import signal
import sys
from collections import Counter

import pytest

import callgym
from callgym.cli import main
from callgym.formats.native import from_line
from callgym.runner import Endpoint, connection
from tests import office
from tests.runner import answers
from tests.runner.mock_endpoint import completion, mock_endpoint, turns_taken
from tests.runner.processes import lines
from tests.talking import ask, report

EPISODES = int(os.environ.get("CALLGYM_FAILURE_EPISODES", "96"))
A_ROUND = min(EPISODES, 1000)
TASKS = 8
SUITE = f"{__name__}:suite"

CLOSE, STRAY = ("close_account", {"id": "acct_100"}), ("post", {"text": "Oops"})
PLAYS = [
    [completion(calls=turn) for turn in turns]
    for turns in (
        *[[ask(CLOSE), [CLOSE], report()]] * 3,
        [[("functions.close", "{")], ask(CLOSE), [CLOSE], report()],
        [[CLOSE], report()],
        [[STRAY], report("failed")],
        [report()],
    )
]
PLAYS += [[PLAYS[0][0], answer] for answer in (answers.FULL["vllm"], answers.MALFORMED["llama.cpp output"])]
PASSING = [*answers.SERVERS.values(), *answers.UNKNOWN.values(), *[answers.DROPPED] * 6]


def suite():
    return office.suite(*(office.task(f"close-{number}", CLOSE) for number in range(TASKS)))


def policy(request):
    return random.Random(request["seed"]).choice(PLAYS)[turns_taken(request)]


def _child(arguments, limit, is_killed, pipe):
    """No file may grow past `limit`. The write that meets it is cut at that byte, and the next is refused or kills."""
    connection._FIRST_WAIT = 0.0
    sys.stdout = sys.stderr = printed = io.TextIOWrapper(io.BytesIO(), write_through=True)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    try:
        main(arguments)
    finally:
        pipe.send(printed.buffer.getvalue().decode()[-2000:])


class Trial:
    """One seed's failures, and the server that gives those of a model."""

    def __init__(self, seed, counts):
        self.draw, self.counts, self._seed = random.Random(seed), counts, seed
        self._asked, self._process = Counter(), None
        self.stop_after, self.stop_with, self.lasting = 0, None, True

    def answer(self, request):
        self.stop_after -= 1
        if self.stop_after == 0 and self.stop_with is None:
            self._process.kill()
        elif self.stop_after == 0:
            return self.stop_with
        self._asked[key := (request["seed"], turns_taken(request))] += 1
        draw = random.Random(repr((self._seed, key, self._asked[key])))
        if draw.random() > 0.15 or self._asked[key] > (3 if self.lasting else 2):
            return policy(request)
        given = draw.choice([*PASSING, *(answers.REFUSED.values() if self.lasting else ())])
        self.counts["dropped connections" if given is answers.DROPPED else "bad answers"] += 1
        return given

    def command(self, *arguments, limit=resource.RLIM_INFINITY, is_killed=False):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([__name__, "openai", "callgym.diagnose.calibrate"])
        ours, theirs = context.Pipe()
        self._process = context.Process(target=_child, args=([*map(str, arguments)], limit, is_killed, theirs))
        self._process.start()
        self._process.join(600)
        code, printed = self._process.exitcode, ours.recv() if ours.poll() else ""
        is_full = "could not be written" in printed
        assert code in (0, -signal.SIGKILL, -signal.SIGXFSZ) or (code == 2 and "error: " in printed), printed
        self.counts["kills" if code < 0 else "full disks" if is_full else "wrong settings"] += code != 0
        return code

    def replace(self, path, *arguments):
        """A kill and a full disk each leave the file as it was. Gives what it holds after a clean try."""
        before = path.read_bytes()
        for is_killed in (True, False):
            assert self.command(*arguments, limit=self.draw.randrange(len(before) // 2), is_killed=is_killed)
            assert path.read_bytes() == before
        assert self.command(*arguments) == 0
        return path.read_bytes()


def check_the_file(path, clean, saved):
    """Each rollout is the clean run's, unscored, or a failure that the clean run has too. None is lost or doubled."""
    rollouts = callgym.read(path, warn=lambda _: None) if b"\n" in path.read_bytes() else []
    assert len({each.id for each in rollouts}) == len(rollouts)
    scored = {each.id: each.to_json() for each in rollouts if each.success is not None}
    assert saved.items() <= scored.items()
    for each in rollouts:
        if each.success is not None and each != clean[each.id]:
            assert each.success is clean[each.id].success is False and each.stop_detail
            assert each.messages == clean[each.id].messages[: len(each.messages)]
    return scored


@pytest.mark.slow
def test_no_rollout_is_lost_doubled_or_wrongly_scored(tmp_path):
    counts = Counter()
    for seed in range(EPISODES // A_ROUND):
        trial, out, group = Trial(seed, counts), tmp_path / "run.jsonl", A_ROUND // TASKS
        with mock_endpoint(policy) as mock:
            played = callgym.run(callgym.load(SUITE), Endpoint("m", base_url=mock.url), group=group, seed=seed)
        clean, saved = {each.id: from_line(each.to_json()) for each in played}, {}
        assert {each.success for each in played} == {True, False}
        a_fifth = sum(len(each.to_json()) for each in played) // 5
        out.write_bytes(b"")
        with mock_endpoint(trial.answer) as mock:
            model = ("--model", "m", "--base-url", mock.url, "--seed", seed)
            run = ("run", SUITE, *model, "--group", group, "--retries", 1, "--out", out, "--retry-unscored")
            for failure in trial.draw.sample(["cut", "full", "kill", "setting"], 4):
                is_by_byte = failure in ("cut", "full")
                limit = out.stat().st_size + trial.draw.randrange(a_fifth) if is_by_byte else resource.RLIM_INFINITY
                trial.stop_after = 0 if is_by_byte else trial.draw.randint(1, A_ROUND // 2)
                trial.stop_with = None if failure == "kill" else trial.draw.choice([*answers.SETTINGS.values()])
                assert trial.command(*run, limit=limit, is_killed=failure == "cut")
                saved = check_the_file(out, clean, saved)
            while len(saved) < len(clean):
                assert trial.command(*run) == 0
                saved = check_the_file(out, clean, saved)
                assert len(lines(out)) == len(clean)
                counts["unscored, and played again"] += len(clean) - len(saved)

        expected = [each.to_json() for each in callgym.score(callgym.read(out), "gated")]
        assert trial.replace(out, "score", out, "--reward", "gated", "--out", out).splitlines() == expected

        reward, fresh = tmp_path / "reward.toml", ("--suite", SUITE, "--rounds", 1, "--group", 2, "--seed", seed)
        with mock_endpoint(policy) as mock:
            assert trial.command("calibrate", out, *fresh, "--model", "m", "--base-url", mock.url, "--out", reward) == 0
        fitted, trial.lasting = reward.read_bytes(), False
        with mock_endpoint(trial.answer) as mock:
            model = ("--model", "m", "--base-url", mock.url)
            assert trial.replace(reward, "calibrate", out, *fresh, *model, "--out", reward) == fitted
        counts["episodes"] += len(clean)
    assert len(+counts) == 7
    assert {path.name for path in tmp_path.iterdir()} == {"run.jsonl", "reward.toml"}
    print(dict(counts))
