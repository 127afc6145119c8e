"""The size of the HTML report, and how soon it can be used in headless Chromium.

    python benchmarks/report.py LOG... [--data DIR] [--rollouts 100000] [--reward irc-naive] [--keep FILE]

With `--rollouts`, the logs' rollouts are repeated under new random ids and new tasks, over 500 steps. Each copy's user
and agent messages are made unique, so that the report cannot store them once. Times in the browser are the median of
three fresh tabs, by the clock.
"""

import argparse
import itertools
import random
import resource
import shutil
import statistics
import tempfile
import time
import uuid
from pathlib import Path

from msgspec.structs import replace
from playwright.sync_api import sync_playwright

import callgym


def write_log(path, logs, count):
    originals, draw = sorted(callgym.read(logs, warn=len), key=lambda each: each.task_id), random.Random(0)
    with path.open("wb") as file:
        for number, rollout in zip(range(count), itertools.cycle(originals)):
            copy = number // len(originals)
            messages = [
                each | {"content": f"{each['content']} ({number})"}
                if each["role"] in ("user", "assistant") and each["content"]
                else each
                for each in rollout.messages
            ]
            id, task = str(uuid.UUID(int=draw.getrandbits(128))), f"{rollout.task_id}/{copy}"
            step = copy * len(originals) * 500 // count
            file.write(replace(rollout, id=id, task_id=task, step=step, messages=messages).to_json() + b"\n")


def visit(browser, report):
    """The seconds that each step of a visit takes."""
    page, seconds = browser.new_page(), {}
    # A new window is still drawing its own toolbar, which is no work of the report's.
    page.wait_for_timeout(3000)

    def timed(name, act, selector):
        start = time.perf_counter()
        act()
        page.wait_for_selector(selector, timeout=120_000)
        seconds[name] = time.perf_counter() - start

    def follow(selector):
        return lambda: page.dispatch_event(selector, "click")

    timed("open, until the list can be used", lambda: page.goto(f"{report.as_uri()}#view=rollouts"), ".listing")
    timed("sort by reward", follow("#sort-reward"), "th[aria-sort]")
    timed("open a rollout", follow(".listing td.name:not(:has(small)) a"), ".conversation")
    timed("compare its group", follow("[data-key=g]"), ".comparison")
    timed("list the groups", follow("[data-view=groups]"), ".listing")
    timed("search all text", lambda: page.fill("#search", "gift card"), ".count b:has-text(' of ')")
    page.close()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+")
    parser.add_argument("--data")
    parser.add_argument("--rollouts", type=int)
    parser.add_argument("--reward")
    parser.add_argument("--keep", type=Path, help="Write the report here.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        logs, report = options.logs, (options.keep or Path(folder) / "report.html").absolute()
        if options.rollouts:
            write_log(logs := Path(folder) / "log.jsonl", options.logs, options.rollouts)
        start = time.process_time()
        result = callgym.audit(logs, options.reward, data=options.data, warn=len)
        audited = time.process_time()
        result.write_html(report)
        print(f"{result.rollouts:,} rollouts: the report has {report.stat().st_size / 1e6:.2f} MB")
        print(f"CPU: audit {audited - start:.1f} s, report {time.process_time() - audited:.1f} s")
        print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            visits = [visit(browser, report) for _ in range(3)]
        for name in visits[0]:
            print(f"{name}: {statistics.median(each[name] for each in visits):.2f} s")


if __name__ == "__main__":
    main()
