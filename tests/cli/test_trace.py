import pytest
from msgspec.structs import replace

import callgym
from tests.diagnose.forks.plays import ASK, CANCEL, FIND, LIST, TELL, ask, played
from tests.shop import shop_suite

SHOP = ("--suite", "tests.shop:shop_suite")


@pytest.fixture
def file(tmp_path):
    suite = shop_suite()
    good = played(suite, "cancel", FIND, LIST, ASK, CANCEL, TELL)
    wrong = ("cancel_order", {"order_id": "ord_103"})
    bad = played(suite, "cancel", FIND, LIST, ask(*wrong), wrong, TELL)
    good.id, bad.id = "good", "bad"
    callgym.write([good, bad], tmp_path / "shop.jsonl")
    return tmp_path / "shop.jsonl"


def test_a_file_gets_chains_for_its_successes_and_classes_for_its_failures(cli, file):
    document = cli("trace", file, *SHOP, "--json").json
    good, bad = document["rollouts"]
    assert (good["provenance"], good["replay"], good["blame"]) == ([0, 1, 3], [0, 1, 2, 3, 4], None)
    assert (document["failures"], bad["blame"]["call"]) == ({"wrong_value": 1}, 3)
    assert "bad  wrong_value in turn 4" in cli("trace", file, *SHOP).out


def test_one_rollouts_turns_are_valued(cli, file):
    [bad] = cli("trace", file, "bad", *SHOP, "--samples", 8, "--json").json["rollouts"]
    advantages = bad["branching"]["advantages"]
    assert advantages.index(min(advantages)) == 3
    assert "value before" in cli("trace", file, "bad", *SHOP, "--samples", 1).out


@pytest.mark.parametrize(
    ("arguments", "message"), [(["nobody", *SHOP], "'nobody'"), ([], "--suite"), (["--model", "m"], "--samples")]
)
def test_bad_usage_is_explained(cli, file, arguments, message):
    printed = cli("trace", file, *arguments)
    assert printed.code == 2 and message in printed.err


def test_a_models_turns_are_valued_by_the_scripted_agent_only_on_request(cli, file):
    callgym.write([replace(each, policy="some-model") for each in callgym.read(file)], file)
    printed = cli("trace", file, *SHOP, "--samples", 1)
    assert printed.code == 2 and "some-model" in printed.err
    assert "value before" in cli("trace", file, *SHOP, "--samples", 1, "--agent", "scripted").out
