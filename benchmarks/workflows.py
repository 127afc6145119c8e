"""A level 2 episode of workflows beside one of tau2/retail, and a list page in a world ten times larger.

    python benchmarks/workflows.py --data path/to/tau2-bench/data

An episode is: start, each reference call with its result text, and finish with the report, if any, and the verdict.
"""

import argparse
import statistics
import time
import timeit
from functools import partial

import callgym
from callgym.apis.github.service.api import ISSUES
from callgym.apis.github.tasks.company import ORG
from callgym.apis.slack.service import api as slack
from callgym.apis.stripe.service.api import CUSTOMER

GROUP = 8


def episode_microseconds(suite, seed, group):
    """The mean for groups that share a seed, which is new, so whatever is worked out once a seed is counted."""
    solutions = [(task, suite.solution(task, seed=seed).steps) for task in suite.tasks]
    for task in suite.tasks:
        suite.solution(task, seed=-1)
    began = time.process_time()
    for task, steps in solutions:
        for _ in range(group):
            episode, closing = suite.start(task, seed=seed), None
            for step in steps:
                if isinstance(step, callgym.Do):
                    episode.call(step.tool, step.arguments)
                elif isinstance(step, callgym.Say):
                    closing = step.text
            ending = episode.ending
            assert episode.finish(closing, report=ending and ending.report()).state_ok
    return (time.process_time() - began) / (group * len(solutions)) * 1e6


def calls_an_episode(suite):
    return statistics.mean(len(suite.solution(task).calls) for task in suite.tasks)


def enlarged(suite, times):
    """With that many times the customers, messages and issues, in the very lists that are paged."""
    records = suite.world.records()

    def multiply(name, renamed):
        copies = [{**each, **renamed(each, copy)} for copy in range(1, times) for each in records[name]]
        records[name] = [*copies, *records[name]]

    def earlier(message, copy):
        return {name: f"10{copy}{message[name][3:]}" for name in ("ts", "thread_ts") if message.get(name)}

    multiply(CUSTOMER.collection.name, lambda each, copy: {"id": f"{each['id']}{copy}"})
    multiply(slack.messages.name, earlier)
    multiply(ISSUES.name, lambda each, copy: {"id": f"{each['id']}00{copy}", "number": each["number"] * 1000 + copy})
    return callgym.Suite("enlarged", suite.services.values(), records=records)


def page(suite, tool, arguments):
    result = suite.start().call(tool, arguments)
    assert result.ok, result.text


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    options = parser.parse_args()
    retail, workflows = callgym.load("tau2/retail", data=options.data), callgym.load("workflows", size=80, level=2)
    print(f"calls an episode: workflows {calls_an_episode(workflows):.1f}, tau2/retail {calls_an_episode(retail):.1f}")
    for group in (GROUP, 1):
        # The sides take turns, so that a busy machine slows both alike.
        pairs = [[episode_microseconds(suite, seed, group) for suite in (workflows, retail)] for seed in range(5)]
        ours, theirs = map(statistics.median, zip(*pairs, strict=True))
        print(
            f"in groups of {group}: workflows {ours:,.0f} µs, tau2/retail {theirs:,.0f} µs, ratio {ours / theirs:.1f}"
        )

    worlds = [enlarged(workflows, times) for times in (1, 10)]
    (support,) = workflows.world[slack.channels].where("name", "support")
    repo = next(iter(workflows.world[ISSUES]))["repo"].removeprefix(f"{ORG}/")
    for tool, arguments in {
        "stripe_list_customers": {"limit": 10},
        "slack_conversations_history": {"channel": support["id"], "limit": 10},
        "github_list_issues": {"owner": ORG, "repo": repo, "per_page": 10},
    }.items():
        timers = [timeit.Timer(partial(page, suite, tool, arguments), timer=time.process_time) for suite in worlds]
        rounds = [[timer.timeit(100) / 100 * 1e6 for timer in timers] for _ in range(7)]
        small, large = map(min, zip(*rounds, strict=True))
        print(f"{tool}: {small:,.0f} µs, and {large:,.0f} µs in a world ten times larger, ratio {large / small:.2f}")


if __name__ == "__main__":
    main()
