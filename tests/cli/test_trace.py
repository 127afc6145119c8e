import json

import pytest
from msgspec.structs import replace

import callgym
from tests.diagnose.forks.plays import ASK, CANCEL, FIND, LIST, TELL, ask, played
from tests.formats.logs import row, saved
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
    assert "bad  wrong_value in turn 4 (message 9, call 4)" in cli("trace", file, *SHOP).out


def test_one_rollouts_turns_are_valued(cli, file):
    [bad] = cli("trace", file, "bad", *SHOP, "--samples", 8, "--json").json["rollouts"]
    advantages = bad["branching"]["advantages"]
    assert advantages.index(min(advantages)) == 3
    assert "value before" in cli("trace", file, "bad", *SHOP, "--samples", 1).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["nobody", *SHOP], "'nobody'"), (["--samples", 1], "--suite"), (["--model", "m"], "--samples")],
)
def test_bad_usage_is_explained(cli, file, arguments, message):
    printed = cli("trace", file, *arguments)
    assert printed.code == 2 and message in printed.err


def test_a_models_turns_are_valued_by_the_scripted_agent_only_on_request(cli, file):
    callgym.write([replace(each, policy="some-model") for each in callgym.read(file)], file)
    printed = cli("trace", file, *SHOP, "--samples", 1)
    assert printed.code == 2 and "some-model" in printed.err
    assert "value before" in cli("trace", file, *SHOP, "--samples", 1, "--agent", "scripted").out


def test_without_its_suite_a_failure_is_read_from_the_reference_and_says_so(cli, file):
    good, bad = cli("trace", file, "--json").json["rollouts"]
    assert (bad["blame"]["call"], bad["blame"]["method"], good["replay"]) == (3, "reference", None)
    printed = cli("trace", file).out
    assert "not tested in a simulator" in printed and "--suite" in printed


def test_a_chat_log_is_traced_with_the_reading_options_and_needs_references(cli, tmp_path):
    log = saved(tmp_path / "log.jsonl", [row(reward=0.3, solved=False)])
    right = saved(tmp_path / "right.json", json.dumps({"t": [{"name": "cancel_order", "arguments": {"id": "B2"}}]}))
    [found] = cli("trace", log, "--success-key", "solved", "--references", right, "--json").json["rollouts"]
    assert [found["blame"][key] for key in ("failure", "turn", "call", "message_number")] == ["wrong_value", 1, 1, 4]
    for options, advice in ((["--success-key", "solved"], "--references"), (["--references", right], "--success-key")):
        printed = cli("trace", log, *options)
        assert printed.code == 2 and advice in printed.err


@pytest.mark.parametrize("has_data", [False, True])
def test_the_six_failures_from_agentrx_get_the_steps_of_its_authors(cli, data, has_data):
    """These six were seen while the rules were written."""
    folder = data / "logs" / "tau-bench-agentrx"
    traced = cli("trace", folder, *(["--data", data] * has_data), "--json").json["rollouts"]
    steps = {each["task_id"]: each["blame"]["message_number"] for each in traced}
    assert steps == {"2": 7, "12": 19, "28": 33, "41": 17, "87": 37, "98": 21}
