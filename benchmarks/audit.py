"""The audit of a JSON Lines log, beside the standard `json` module parsing the same file.

    python benchmarks/audit.py [LOG ...] [--rollouts 10000] [--reward irc-naive] [--plain]

The log is made by repeating the rollouts of the given files, under new task ids; with none, the scripted agent's on the
built-in `retail` suite. `--plain` strips each to its task, reward and messages. Both sides run in a process of their
own, in turn, and are timed in CPU seconds, imports aside.
"""

import argparse
import itertools
import json
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import msgspec

import callgym


def write_log(path, logs, count, plain):
    originals = callgym.read(logs, warn=len) if logs else callgym.run(callgym.load("retail", size=100), group=8)
    with path.open("wb") as file:
        for number, rollout in zip(range(count), itertools.cycle(originals)):
            task = f"{rollout.task_id}/{number // len(originals)}" if logs or plain else rollout.task_id
            if plain:
                line = msgspec.json.encode({"task_id": task, "reward": rollout.success, "messages": rollout.messages})
            else:
                group = f"{rollout.group}/{number // len(originals)}"
                line = msgspec.structs.replace(rollout, task_id=task, group=group).to_json()
            file.write(line + b"\n")


def parse(path):
    start = time.process_time()
    with path.open("rb") as file:
        for line in file:
            json.loads(line)
    return time.process_time() - start


def audit(path, reward):
    run, start = callgym.audit, time.process_time()
    run(path, reward, warn=len)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def alone(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*")
    parser.add_argument("--rollouts", type=int, default=10_000)
    parser.add_argument("--reward")
    parser.add_argument("--plain", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path, count = Path(folder) / "log.jsonl", options.rollouts
        alone(write_log, path, options.logs, count, options.plain)
        before, (audited, megabytes), after = alone(parse, path), alone(audit, path, options.reward), alone(parse, path)
        parsed = (before + after) / 2
        print(f"{count:,} rollouts of {path.stat().st_size / count / 1e3:.1f} KB")
        print(f"json {parsed:.2f} s, audit {audited:.2f} s ({audited / count * 1e3:.2f} ms each)")
        print(f"ratio {audited / parsed:.1f}")
        print(f"peak memory {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
