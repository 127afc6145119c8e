import callgym


def successes_in_workers(cli, suite, folder):
    """The verdicts of four plays of each reference, in two worker processes."""
    (out := folder / "rollouts.jsonl").unlink(missing_ok=True)
    assert cli("run", suite, "--mistake-rate", 0, "--group", 4, "--workers", 2, "--out", out).code == 0
    return [rollout.success for rollout in callgym.read(out)]
