"""A small run of benchmarks/findings.py."""

import pytest

from benchmarks import findings

pytestmark = pytest.mark.slow


def test_healthy_runs_draw_no_finding_about_the_trainer():
    _, false = findings.false_findings(range(60), [(20, 4)])
    assert not false


@pytest.mark.parametrize("fault", findings.FAULTS)
def test_a_planted_fault_is_found(fault):
    assert findings.found_share(fault, range(3), 40, 8) >= 2 / 3
