"""What scoring a rollout costs, as a multiple of running its episode. The target for `gated` is at most 5.

python benchmarks/scoring.py [SUITE] [--data FOLDER]
"""

import argparse
import time

import callgym
from callgym.sim.task import Do, Propose


def ask(episode, step):
    episode.call("request_approval", {"calls": [{"name": step.tool, "arguments": step.arguments}]})


def play(suite, plans):
    """Whole episodes: start, the calls with their result text and approvals, the report and the verdict."""
    rollouts = []
    for task, steps in plans:
        episode = suite.start(task)
        ending = episode.ending
        for at, step in enumerate(steps):
            if isinstance(step, Propose):
                ask(episode, step)
            elif isinstance(step, Do):
                if episode.lacks_approval(step.tool, step.arguments):
                    ask(episode, step)
                episode.call(step.tool, step.arguments)
            elif at == task.question if ending else not episode.done:
                episode.step(step.text)
        rollouts.append(episode.finish(report=ending and ending.report()))
    return rollouts


def with_mistakes(suite, tasks):
    """A group of four for each task: the reference, one with a call repeated, one cut short and one with a wrong id."""
    plans = []
    for task in tasks:
        steps = suite.solution(task).steps
        last = max((at for at, step in enumerate(steps) if isinstance(step, Do)), default=None)
        if last is not None:
            call = steps[last]
            wrong = Do(call.tool, {**call.arguments, **dict.fromkeys(list(call.arguments)[:1], "ZX9Q41")})
            variants = steps, [steps[0], *steps], steps[:last], [*steps[:last], wrong, *steps[last + 1 :]]
            plans += [(task, variant) for variant in variants]
    return plans


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="?", default="airline")
    parser.add_argument("--data")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    suite = callgym.load(options.suite, data=options.data)
    plans = with_mistakes(suite, suite.tasks[:100])
    print(f"{suite.name}: {len(plans)} rollouts, the best of {options.rounds} rounds, in CPU time")
    for reward in ("outcome", "gated", "irc", "evidence"):
        rounds = []
        for _ in range(options.rounds):
            start = time.process_time()
            rollouts = play(suite, plans)
            played = time.process_time()
            scored = callgym.score(rollouts, reward=reward)
            done = time.process_time()
            # A rollout works out what held after each turn only when its turns are first read.
            for rollout in scored:
                len(rollout.turns)
            rounds.append((played - start, done - played, time.process_time() - played))
        episode, score, whole = (min(times) / len(plans) * 1e6 for times in zip(*rounds, strict=True))
        print(
            f"{reward:9} episode {episode:4.0f} µs, score {score:4.0f} µs: {score / episode:.2f} times, "
            f"or {whole / episode:.2f} with every turn read"
        )


if __name__ == "__main__":
    main()
