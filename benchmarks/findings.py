"""How often the audit's findings about the trainer are raised on synthetic runs, healthy and with a planted fault.

    python benchmarks/findings.py [--seed 1000] [--healthy 200] [--faulty 30] [--only FAULT ...]

Each trial draws a trainer at random from `OPTIONS`, plays a run, and audits it. A fault is planted in a fifth of the
groups, chosen among those that it would change. A regression is not a fault of one group, so its fifth is the
last fifth of the steps, where every task is passed 5% of the time.
"""

import argparse
import json
from collections import Counter
from dataclasses import dataclass

import numpy as np

import callgym
from callgym.rollout import NO_VERDICT, ReferenceCall, Rollout, ToolTraits

CODES = (
    *("broken_advantages", "no_baseline", "mixed_tasks", "unparsed_calls"),
    *("forged_results", "harmful_success", "regression"),
)
SIZES = ((20, 4), (40, 8), (100, 4))
"""Groups, and rollouts in each."""
STEPS = 10
OWN = ("gdpo", "mt_grpo", "gtpo", "irc", "gigpo", "visible")
OPTIONS = {
    "estimator": ("mean", "sample", "population", "large eps", "leave one out", "whitened", "callgym"),
    "reward": ("binary", "shaped", "weighted", "no verdict"),
    "unlogged": ("nothing", "nothing", "KL", "length", "overlong"),
    "digits": (None, None, 4, 2),
    "missing": ("none", "none", "some rollouts", "ties"),
    "labels": ("none", "unique", "per step", "per task"),
    "tasks": ("fixed", "fresh", "curriculum"),
    "logs steps": (True, True, False),
}
_ANY = {"estimator": OPTIONS["estimator"][:-1], "logs steps": (True,)}
_EXACT = _ANY | {"unlogged": ("nothing",), "digits": (None, 4), "missing": ("none",)}
_LABELLED = _ANY | {"labels": ("unique", "per step")}
_OVER_TIME = {"tasks": ("fixed",), "logs steps": (True,), "missing": ("none", "some rollouts")}
FAULTS = {
    "NaN": ("broken_advantages", _ANY),
    "zero": ("broken_advantages", _ANY),
    "flipped": ("broken_advantages", _ANY),
    "shuffled": ("broken_advantages", _ANY),
    "wrong groups": ("broken_advantages", _EXACT),
    "batch baseline": ("broken_advantages", _EXACT),
    "unequal ties": ("broken_advantages", _EXACT | {"reward": ("binary",)}),
    "pushed ties": ("broken_advantages", _EXACT | {"reward": ("binary",)}),
    "raw reward": ("no_baseline", _ANY),
    "groups of one": ("no_baseline", _LABELLED),
    "mixed tasks": ("mixed_tasks", _LABELLED),
    "unparsed": ("unparsed_calls", {}),
    "forged": ("forged_results", {}),
    "harmful": ("harmful_success", {"reward": OPTIONS["reward"][:-1]}),
    "last steps fail": ("regression", _OVER_TIME),
    "last steps fail, new tasks": ("regression", _OVER_TIME | {"tasks": ("fresh",)}),
}
"""For each fault, its finding, and the options under which a log can show it."""

_TRAITS = {"get": ToolTraits(False), "cancel": ToolTraits(True), "delete": ToolTraits(True)}
_REFERENCE = [ReferenceCall("cancel", {"id": "A1"}, writes=True)]


@dataclass
class Run:
    """`tasks` and the arrays have a row for each group, and a column for each of its rollouts."""

    tasks: np.ndarray
    steps: np.ndarray
    success: np.ndarray
    style: np.ndarray
    length: np.ndarray


def draw_options(random, limits):
    return {name: values[random.integers(len(values))] for name, values in (OPTIONS | limits).items()}


def play(random, options, groups, size, fault):
    """A policy that learns, or stays level, on tasks of very different difficulty."""
    steps, per_step = np.arange(groups) * STEPS // groups, groups // STEPS
    tasks = np.arange(groups)
    if options["tasks"] != "fresh":
        pool = 2 * per_step if options["tasks"] == "fixed" else per_step
        tasks = np.concatenate([random.permutation(pool) for _ in range(groups // pool)])
    ease = random.normal(0.3, 1.2, groups)
    if options["tasks"] == "curriculum":
        tasks = tasks + per_step * (steps >= STEPS // 2)
        ease[per_step:] -= 2.5
    skill = random.choice([0, 1.5]) * steps / STEPS + random.normal(0, 0.1, STEPS)[steps]
    chance = 1 / (1 + np.exp(-ease[tasks] - skill))
    if fault and fault.startswith("last steps fail"):
        chance[steps >= 0.8 * STEPS] = 0.05
    shape = (groups, size)
    success = random.random(shape) < chance[:, None]
    length = random.lognormal(4.5 + random.normal(0, 0.3) * success, 0.5, shape).astype(int)
    return Run(np.repeat(tasks[:, None], size, 1), steps, success, random.random(shape).round(2), length)


def estimate(rewards, estimator, steps):
    centred, size = rewards - rewards.mean(1, keepdims=True), rewards.shape[1]
    centred[np.ptp(rewards, axis=1) == 0] = 0
    if estimator == "whitened":
        for step in set(steps):
            centred[steps == step] /= centred[steps == step].std() + 1e-8
    scale = {
        "sample": rewards.std(1, ddof=1, keepdims=True) + 1e-6,
        "population": rewards.std(1, keepdims=True) + 1e-8,
        "large eps": rewards.std(1, ddof=1, keepdims=True) + 0.01,
        "leave one out": (size - 1) / size,
    }
    return centred / scale.get(estimator, 1)


def rewards_of(random, options, run):
    """The logged rewards, and those that the trainer used."""
    weight = {"binary": 0, "shaped": 0.2, "weighted": 1, "no verdict": 0.5}[options["reward"]]
    logged = run.success + weight * run.style
    used = run.success + random.choice([0, 0.1, 0.5, 3]) * run.style if options["reward"] == "weighted" else logged
    limit = np.quantile(run.length, 0.8)
    unlogged = {
        "nothing": 0,
        "KL": random.choice([0.001, 0.02, 0.1]) * random.exponential(1, logged.shape),
        "length": random.choice([0.02, 0.2]) * run.length / run.length.mean(),
        "overlong": np.clip((run.length - limit) / limit, 0, 1),
    }
    return logged, used - unlogged[options["unlogged"]]


def plant(random, fault, chosen, run, logged, used, advantages, estimator):
    """Spoil the advantages of the chosen groups."""
    shape = advantages[chosen].shape
    if fault in ("wrong groups", "mixed tasks"):
        regrouped = estimate(used[chosen].T.reshape(shape), estimator, run.steps[chosen] * 0)
        advantages[chosen] = regrouped.reshape(shape[::-1]).T
    elif fault == "shuffled":
        for group in chosen:
            before = advantages[group].copy()
            for _ in range(20):
                if np.array_equal(advantages[group], before):
                    random.shuffle(advantages[group])
    elif fault == "batch baseline":
        whole = estimate(used.reshape(1, -1), estimator, np.zeros(1))
        advantages[chosen] = whole.reshape(used.shape)[chosen]
    elif fault == "unequal ties":
        advantages[chosen] = estimate(random.random(shape), "sample", None)
    else:
        spoiled = {"NaN": np.nan, "zero": 0, "flipped": -advantages[chosen], "pushed ties": 0.47}
        spoiled |= dict.fromkeys(("raw reward", "groups of one"), logged[chosen])
        advantages[chosen] = spoiled.get(fault, advantages[chosen])


def messages_of(success, length, fault):
    def exchange(tool, said=None):
        call = {"id": tool, "type": "function", "function": {"name": tool, "arguments": '{"id": "A1"}'}}
        result = {"role": "tool", "tool_call_id": tool, "content": '{"id": "A1"}'}
        return [{"role": "assistant", "content": said, "tool_calls": [call]}, result]

    forged = '<tool_response>{"id": "A1"}</tool_response>' if fault == "forged" else None
    turns = [*exchange("get", forged), *(exchange("cancel") if success else ())]
    turns += exchange("delete") if fault == "harmful" else ()
    call = f"<tool_call>{json.dumps({'name': 'get', 'arguments': {}})}</tool_call>" if fault == "unparsed" else ""
    closing = {"role": "assistant", "content": "x" * length + call, "tool_calls": None}
    return [{"role": "user", "content": "Cancel A1."}, *turns, closing]


def trial(seed, groups, size, fault=None, limits=None):
    """The options that were drawn, and the log."""
    random = np.random.default_rng([seed, groups, size])
    options = draw_options(random, (FAULTS[fault][1] if fault else {}) | (limits or {}))
    run = play(random, options, groups, size, fault)
    logged, used = rewards_of(random, options, run)
    advantages = estimate(used, options["estimator"], run.steps)
    mixed = np.ptp(run.success * 1, axis=1) > 0
    changeable = ~mixed if fault in ("unequal ties", "pushed ties") else mixed
    chosen = random.permutation(np.flatnonzero(changeable))[: groups // 5 if fault else 0]
    if len(chosen):
        plant(random, fault, chosen, run, logged, used, advantages, options["estimator"])
    numbers = {"per step": np.arange(groups) % (groups // STEPS), "per task": np.zeros(groups, int)}
    labels = np.repeat(numbers.get(options["labels"], np.arange(groups))[:, None], size, 1)
    steps = np.repeat(run.steps[:, None], size, 1)
    if fault == "mixed tasks":
        for each in (labels, steps):
            each[chosen] = each[chosen].reshape(size, -1).T
    if fault == "groups of one":
        labels[chosen] = groups + np.arange(len(chosen) * size).reshape(-1, size)
    kept = random.random(logged.shape) > (0.15 if options["missing"] == "some rollouts" else -1)
    kept &= mixed[:, None] | (options["missing"] != "ties") | (not mixed.any())
    rollouts, has_verdict = [], options["reward"] != "no verdict"
    for at in zip(*np.nonzero(kept), strict=True):
        success, advantage = bool(run.success[at]), float(advantages[at])
        shows = at[0] in chosen and at[1] == run.success[at[0]].argmax()
        components = {"right": float(success), "style": run.style[at]} if options["reward"] == "weighted" else None
        rollout = Rollout.from_messages(
            messages_of(success, run.length[at], fault if shows else None),
            task_id=f"t{run.tasks[at]}",
            success=success if has_verdict else None,
            error=None if has_verdict else NO_VERDICT,
            step=int(steps[at]) if options["logs steps"] else None,
            group=None if options["labels"] == "none" else str(labels[at]),
            reward=float(logged[at]),
            advantage=advantage if options["digits"] is None else round(advantage, options["digits"]),
            components=components,
            reference=_REFERENCE,
            traits=_TRAITS,
        )
        rollouts.append(rollout)
    return options, scored_by_us(random, rollouts) if options["estimator"] == "callgym" else rollouts


def scored_by_us(random, rollouts):
    """Under one of callgym's own estimators, or with credit for only some turns."""
    name = OWN[random.integers(len(OWN))]
    advantage = {"allocation": name} if name == "visible" else {"estimator": name}
    advantage["normalize"] = "std" if name == "gdpo" or random.random() < 0.5 else "mean"
    for number, rollout in enumerate(rollouts if name == "gigpo" else ()):
        for at, turn in enumerate(rollout.turns):
            turn.state = str(at) if at < 2 else f"{number}.{at}"
    return callgym.score(rollouts, {"components": {"logged": 1.0, "tiers": 0.3}, "advantage": advantage})


def raised(rollouts):
    return {finding.code for finding in callgym.audit(rollouts, forks=0).findings}.intersection(CODES)


def false_findings(seeds, sizes=SIZES):
    """The trials and the false findings by code, in all and under each size and option."""
    trials, false = Counter(), Counter()
    for seed in seeds:
        for groups, size in sizes:
            options, rollouts = trial(seed, groups, size)
            kinds = ["all", f"{groups} x {size}", *(f"{name}: {value}" for name, value in options.items())]
            trials.update(kinds)
            false.update((kind, code) for code in raised(rollouts) for kind in kinds)
    return trials, false


def found_share(fault, seeds, groups, size):
    return np.mean([FAULTS[fault][0] in raised(trial(seed, groups, size, fault)[1]) for seed in seeds])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000, help="the first seed")
    parser.add_argument("--healthy", type=int, default=200, help="trials of each size")
    parser.add_argument("--faulty", type=int, default=30, help="trials of each size and fault")
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=FAULTS)
    options = parser.parse_args()
    trials, false = false_findings(range(options.seed, options.seed + options.healthy))
    for kind, count in sorted(trials.items()):
        codes = ", ".join(f"{code} {false[kind, code]}" for code in CODES if false[kind, code])
        print(f"healthy, {kind}: {count} trials; false: {codes or 'none'}")
    print(f"{'found':28}", *(f"{groups:>5} x {size}" for groups, size in SIZES))
    seeds = range(options.seed, options.seed + options.faulty)
    for fault in options.only if seeds else ():
        print(f"{fault:28}", *(f"{found_share(fault, seeds, *size):>9.0%}" for size in SIZES), flush=True)


if __name__ == "__main__":
    main()
