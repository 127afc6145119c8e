"""A suite's version promises its rollouts: the same seeds give the same bytes, so a stored rollout can be replayed."""

import hashlib
import subprocess
import sys

import pytest

import callgym
from callgym.tasks.catalogue import GENERATED
from tests.paths import ROOT

PINNED = {
    "airline": (3, "e2aa993110cf9d03"),
    "retail": (3, "adac1ba78df2225a"),
    "stripe": (3, "e570b6977731bf0f"),
    "slack": (3, "7cc867394b63105c"),
    "github": (3, "4f7f6dcbe705037f"),
    "onboarding": (3, "3245510e4b1bb52a"),
    "workflows": (3, "f72411e2626ea66b"),
    "box": (3, "f7c3dd2b1f4a541a"),
    "linear": (3, "cd35044bd22540fb"),
    "calendar": (3, "c4b0eb520ba26b25"),
}
"""For each generated suite, its version and a hash of the rollouts below."""


def pin(name):
    suite = callgym.load(name, size=5)
    lines = b"\n".join(rollout.to_json() for rollout in callgym.run(suite, faults="flaky"))
    return suite.version, hashlib.sha256(lines).hexdigest()[:16]


@pytest.mark.parametrize("name", GENERATED)
def test_the_same_seeds_give_the_same_rollouts_until_the_version_changes(name):
    assert pin(name) == PINNED.get(name), "If the change is meant, raise the suite's version and pin the new value."


def test_a_new_operation_changes_no_task():
    script = (
        "from callgym.apis.slack.service.methods import method\n"
        "from tests.tasks.test_versions import PINNED, pin\n"
        "def test(world):\n    'Test it.'\n"
        "method('aaa.test')(test)\n"
        "assert [pin(name) for name in ('slack', 'workflows')] == [PINNED['slack'], PINNED['workflows']]"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=False).returncode == 0
