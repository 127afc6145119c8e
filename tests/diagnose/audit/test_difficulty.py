import pytest

from callgym import audit
from tests.diagnose.audit.planted import rollout


def composed():
    """Level 1 always passes. At level 2, tasks with `act:hard` always fail and the others are mixed."""
    rollouts = []
    for task in range(32):
        level, is_hard = 1 + (task >= 12), task >= 22
        parts = ["act:hard" if is_hard else "act:easy", *["act:rare", "act:rare"] * (task == 31)]
        for won in (not is_hard, level == 1):
            rollouts.append(rollout(task, won, level=level, parts=parts))
    return [*rollouts, rollout(0, None, level=1, parts=["act:easy"]), rollout(99, False)]


def test_success_and_mixed_groups_are_counted_by_level_and_the_weakest_measured_part_is_first():
    document = audit(composed(), forks=0).to_dict()
    counts = {
        name: [each[key] for key in ("tasks", "rollouts", "success_rate", "groups", "mixed_share")]
        for name, each in (document["levels"] | document["parts"]).items()
    }
    assert list(counts.items()) == [
        ("1", [12, 24, 1, 12, 0]),
        ("2", [20, 40, 0.25, 20, 0.5]),
        ("act:hard", [10, 20, 0, 10, 0]),
        ("act:easy", [22, 44, 34 / 44, 22, 10 / 22]),
        ("act:rare", [1, 2, 0, 1, 0]),
    ]
    assert document["levels"]["1"]["success_interval"] == [pytest.approx(0.025 ** (1 / 12)), 1]
    low, high = document["levels"]["2"]["success_interval"]
    assert 0.1 < low < 0.25 < high < 0.4 and document["parts"]["act:rare"]["success_interval"] is None
    assert [each["level_rate"] for each in document["parts"].values()] == [0.25, 29 / 44, 0.25]


def test_the_text_and_the_report_show_them_and_a_part_stays_text(tmp_path):
    rollouts = composed()
    rollouts[0].parts = ["<b>part</b>"]
    result = audit(rollouts, forks=0)
    assert "act:hard 10 20 0% (0% to 31%) 0% of 10 25%" in " ".join(str(result).split())
    result.write_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "show=level:2" in page and "show=part:act:hard" in page and "<b>part</b>" not in page


def test_a_log_with_no_levels_shows_neither():
    result = audit([rollout(task, task % 2 == 0) for task in range(4)], forks=0)
    assert (result.levels, result.parts) == ({}, {}) and "by level" not in str(result) and "parts" not in str(result)
