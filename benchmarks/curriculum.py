"""The share of mixed groups with and without the curriculum, under simulated policies. No episode is played.

A task's chance of success is a logistic function of the policy's skill less its level, with a seeded offset for its
family and another for the task itself.
"""

import argparse
import math
from collections.abc import Sequence
from random import Random
from statistics import fmean, stdev

import callgym
from callgym.trainers import Curriculum

POLICIES = {"weak": (1.0, 1.0), "middling": (3.0, 3.0), "strong": (5.0, 5.0), "improving": (1.0, 5.0)}
"""The level at which each succeeds half of the time, at the start of a run and at its end."""
STEPS, BATCH, GROUP = 200, 8, 8
SLOPE, FAMILY_SPREAD, TASK_SPREAD = 2.0, 1.0, 1.0


def mixed_share(tasks: Sequence[callgym.Task], skills: tuple[float, float], seed: int, uniform: float) -> float:
    random, curriculum = Random(seed), Curriculum(tasks, seed=seed, uniform=uniform)
    families = {name: random.gauss(0, FAMILY_SPREAD) for name in dict.fromkeys(task.family for task in tasks)}
    hardness = {t.id: SLOPE * (t.level or 0) + families[t.family] + random.gauss(0, TASK_SPREAD) for t in tasks}
    mixed = []
    for step in range(STEPS):
        skill = skills[0] + (skills[1] - skills[0]) * step / STEPS
        for id in curriculum.draw(BATCH):
            chance = 1 / (1 + math.exp(hardness[id] - SLOPE * skill))
            curriculum.observe(id, successes := [random.random() < chance for _ in range(GROUP)])
            mixed.append(any(successes) and not all(successes))
    return fmean(mixed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", default="retail")
    parser.add_argument("--tasks", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    tasks = list(callgym.load(options.suite, size=options.tasks).tasks)
    print("| Policy | Drawn evenly | With the curriculum |\n|---|---|---|")
    for name, skills in POLICIES.items():
        runs = ([mixed_share(tasks, skills, seed, uniform) for seed in range(options.seeds)] for uniform in (1, 0.2))
        print(f"| {name} | " + " | ".join(f"{fmean(each):.0%} (SD {stdev(each):.0%})" for each in runs) + " |")


if __name__ == "__main__":
    main()
