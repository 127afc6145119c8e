import pytest

from tests.lab import tickets

QUICK = ("--seeds", 2, "--steps", 2, "--workers", 1)


@pytest.mark.slow
def test_try_sets_one_reward_against_the_outcome(cli, tmp_path):
    reward = tmp_path / "[bold]$x^.toml"
    reward.write_text('extends = "support"')
    printed = cli("lab", "try", tickets.NAME, "--reward", reward, *QUICK, "--plot", tmp_path / "new" / "try.svg")
    assert printed.code == 0
    assert all(words in printed.out for words in ("Against outcome", "Learning curves", "Wrong write"))
    assert "[bold]$x^.toml" in (tmp_path / "new" / "try.svg").read_text()


@pytest.mark.parametrize(
    ("experiment", "arms"),
    [
        ("fidelity", {"faithful", "no-faults", "stateless", "mock"}),
        pytest.param("dark-room", {"outcome", "std", "mean", "std-annealed", "std-filtered"}, marks=pytest.mark.slow),
        pytest.param("coverage", {"binary", "uniform", "targeted", "shuffled", "breadth-2"}, marks=pytest.mark.slow),
        pytest.param("calibration", {"sparse/gtpo", "naive/mt-grpo", "calibrated/hybrid"}, marks=pytest.mark.slow),
        pytest.param("composition", {"product", "sum", "asymmetric", "progressive"}, marks=pytest.mark.slow),
    ],
)
def test_an_experiment_prints_one_document_and_draws_a_plot(cli, tmp_path, experiment, arms):
    document = cli("lab", experiment, "--suite", tickets.NAME, *QUICK, "--json", "--plot", tmp_path / "plot.png").json
    assert arms <= {arm["name"] for arm in document["arms"]}
    assert all(arm["seeds"] == 2 and arm["success"] == sum(arm["by_seed"]) / 2 for arm in document["arms"])
    assert document.get("weight") == (0.01 if experiment == "dark-room" else None)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    if experiment == "coverage":
        assert [each["length"] for each in document["first_update"]["chains"]] == [4, 6, 8, 10]
        first_batches = [arm["training"] for arm in document["first_update"]["arms"]]
        assert all(each == first_batches[0] for each in first_batches)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((tickets.NAME, "--reward", "gatd"), "gated"),
        ((tickets.NAME, "--reward", "gated", "--reward", "gated"), "given twice"),
        ((tickets.NAME, "--reward", "gated", "--plot", "plot.doc"), ".png, .svg or .pdf"),
        ((tickets.NAME, "--reward", "gated", "--seeds", 1), "--seeds"),
        (("tests.lab.tickets:unreachable", "--reward", "gated"), "Only 0 of the 9 tasks"),
        (("airlin", "--reward", "gated"), "airline"),
    ],
)
def test_bad_input_is_refused_before_any_training(cli, arguments, message):
    printed = cli("lab", "try", *arguments)
    assert (printed.code, printed.out) == (2, "")
    assert message in printed.err
    assert "Training" not in printed.err


def test_a_reward_that_scores_nothing_is_an_error_and_not_a_flat_curve(cli, tmp_path):
    (tmp_path / "broken_lab_reward.py").write_text("def broken(rollout):\n    return 1 / 0\n")
    (tmp_path / "mine.toml").write_text('[components]\nbroken = { function = "broken_lab_reward.py:broken" }')
    printed = cli("lab", "try", tickets.NAME, "--reward", tmp_path / "mine.toml", *QUICK)
    assert printed.code == 2
    assert "ZeroDivisionError" in printed.err


@pytest.mark.slow
def test_a_plot_replaces_another_file_only_with_force(cli, tmp_path):
    plot = tmp_path / "photo.png"
    plot.write_bytes(b"mine")
    command = ("lab", "try", tickets.NAME, "--reward", "gated", *QUICK, "--plot", plot)
    refused = cli(*command)
    assert (refused.code, plot.read_bytes()) == (2, b"mine")
    assert "--force" in refused.err
    assert "Training" not in refused.err
    assert cli(*command, "--force").code == 0
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert cli(*command).code == 0
