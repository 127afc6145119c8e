from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import callgym
from callgym.chat.text import read_turn
from callgym.runner.mutations import MIX
from callgym.trainers.reward_model import RewardModel, accuracy, data, text, train
from tests.shop import CANCEL as CANCEL_TASK
from tests.shop import shop_suite
from tests.trainers.turns import CANCEL, FIND, call


@pytest.fixture(scope="module")
def suite():
    return callgym.load("stripe", size=24)


@pytest.fixture(scope="module")
def examples(suite):
    return data.examples(data.split([suite], None, 0)[0], 3, 0, once_per_task=True)


class Scorer:
    def __init__(self, rule):
        self.rule = rule

    def score(self, turns):
        return [self.rule(turn) for _, turn, _ in turns]


def test_no_family_is_on_both_sides(suite):
    training, test = ({each.family for each in side} for side in data.split([suite, shop_suite()], None, 0))
    assert not training & test and {name.partition("/")[0] for name in test} == {"stripe", "shop"}
    assert [each.task.id for each in data.split([shop_suite()], ["shop/cancel"], 0)[1]] == ["cancel"]


def test_each_kind_is_made_and_a_test_pair_is_the_only_one_of_its_kind_from_its_task(examples):
    assert Counter(example.pair.kind for example in examples) == dict.fromkeys(MIX, 3)
    assert len({(pair.kind, pair.task_id) for _, pair in examples}) == len(examples)


def test_the_right_side_is_always_a_call_of_the_api():
    found = data.examples(data.split([shop_suite()], ["shop/onboard"], 0)[0], 20, 0, once_per_task=False)
    chosen = {tool for _, pair in found for tool, _ in text.calls_of(pair.chosen)}
    assert chosen == {"find_customer", "list_orders", "cancel_order"}


def test_accuracy_is_whole_for_an_oracle_none_for_its_opposite_and_half_for_ties(examples):
    right = {id(example.pair.chosen) for example in examples}
    for rule, value in [(lambda x: id(x) in right, 1), (lambda x: id(x) not in right, 0), (lambda _: 0, 0.5)]:
        rows = accuracy.rows(Scorer(lambda turn, rule=rule: float(rule(turn))), examples, 0)
        assert [(row.kind, row.model.value) for row in rows] == [(kind, value) for kind in [*MIX, "all"]]
        assert all(row.model.interval[0] <= value <= row.model.interval[1] for row in rows)
        assert all(np.ptp(row.model.interval) > 0.05 for row in rows)
    by_kind = {row.kind: row for row in rows}
    for kind in ("missing_required", "wrong_format"):
        assert by_kind[kind].rules.value == by_kind[kind].blind_rules.value == 1
    assert by_kind["wrong_count"].blind_rules.value <= by_kind["wrong_count"].rules.value > 0.5


def test_the_model_reads_the_call_its_signature_and_the_conversation_and_no_more():
    episode = shop_suite().start("cancel")
    episode.step(read_turn(FIND))
    history = episode.messages
    episode.step(read_turn(CANCEL + call("list_orders", customer_id="cus_ada", limit=2)))
    turn = episode.messages[len(history)]
    assert text.turn_text(turn).splitlines() == [
        'call cancel order: order id "ord_101"',
        'call list orders: customer id "cus_ada", limit 2',
    ]
    assert text.context_text(history, turn, episode.tools).splitlines() == [
        "unseen: order id",
        "takes: order id string",
        "takes: customer id string, limit integer?",
        "after: find customer",
        "user: I am ada@example.com. Cancel my pending order and tell me the refund.",
        'result: {"id":"cus_ada","email":"ada@example.com","tags":[]}',
        "policy: Help the customer. Confirm before cancelling.",
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"held_out": ["shop/cancle"]}, "Did you mean 'shop/cancel'"),
        ({"held_out": ["shop/cancel", "shop/onboard"]}, "No task family is left"),
        ({"pairs_per_kind": 0}, "at least 1"),
        ({"max_length": 4}, "at least 16"),
    ],
)
def test_bad_options_are_refused_before_any_model_is_loaded(options, cause, tmp_path):
    with pytest.raises(callgym.CallgymError, match=cause):
        train(shop_suite(), model="none", out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_folder_in_use_is_not_overwritten_and_is_no_model(tmp_path, cli):
    (tmp_path / "notes.txt").write_text("mine")
    printed = cli("reward-model", "tests.shop:shop_suite", "--model", "none", "--out", tmp_path)
    assert printed.code == 2 and "not an empty folder" in printed.err
    with pytest.raises(callgym.CallgymError, match="no model here"):
        RewardModel(tmp_path)


def test_a_held_out_act_is_in_no_training_task_of_any_suite_on_its_service():
    def suite_of(name, *acts):
        made = [replace(CANCEL_TASK, id=each, family=each[0], parts=[f"act:{act}" for act in each]) for each in acts]
        suite = shop_suite(*made)
        suite.name = name
        return suite

    suites = [suite_of("one", "a", "b", "ab", "ba", "bc", "ac"), suite_of("two", "da", "d")]
    training, test = ([each.task.id for each in side] for side in data.split(suites, ["one/a"], 0))
    assert (training, test) == (["b", "bc", "d"], ["a"])
    with pytest.raises(callgym.CallgymError, match="No task has only held-out acts"):
        data.split(suites, ["one/c"], 0)
