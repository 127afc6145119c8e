"""What the loss of the real trainer is made of: which tokens, with which advantages."""

from typing import get_args

import pytest
import torch
from peft import LoraConfig

import callgym
from callgym.credit.allocation import Allocation
from callgym.rewards.spec import Estimator
from callgym.trainers.trl import MisalignedError, grpo_arguments
from tests.shop import CANCEL, shop_suite
from tests.trainers import turns
from tests.trainers.returns import returns
from tests.trainers.torch.scripts import BROKEN, CANCEL_IT, FIND, IDLE, PARALLEL, RIGHT, WRONG, buggy_suite
from tests.trainers.torch.tiny import END, Stock, byte_tokenizer, call, one_batch, ours, saved, settings, tiny_model


def stretches(trainer, batch, row):
    """Each run of trained tokens that share an advantage, as its text and that advantage."""
    trained = (batch["completion_mask"] * batch["tool_mask"])[row].tolist()
    found, before = [], None
    for token, is_trained, advantage in zip(
        batch["completion_ids"][row].tolist(), trained, batch["advantages"][row].tolist(), strict=True
    ):
        if not is_trained:
            assert advantage == 0
        elif before == (1, advantage):
            found[-1][0].append(token)
        else:
            found.append(([token], advantage))
        before = is_trained, advantage
    return [(trainer.processing_class.decode(ids), advantage) for ids, advantage in found]


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"loss_type": "grpo", "num_iterations": 2},
        {"loss_type": "dr_grpo", "per_device_train_batch_size": 2, "gradient_accumulation_steps": 2},
        {"importance_sampling_level": "sequence", "off_policy_mask_threshold": 0.0, "num_iterations": 2},
        {"loss_type": "vespo", "pad_to_multiple_of": 1},
        {"per_device_train_batch_size": 1, "gradient_accumulation_steps": 4, "pad_to_multiple_of": 1},
    ],
    ids=str,
)
def test_at_uniform_outcome_credit_losses_and_weights_equal_the_stock_trainers(tmp_path, given):
    scripts, given = [RIGHT, PARALLEL, WRONG, IDLE], {"max_steps": 2, "learning_rate": 0.01, **given}
    mine = ours(tmp_path / "ours", scripts, **given)
    mine.train()
    tokenizer = byte_tokenizer()
    stock = Stock(tiny_model(tokenizer), args=settings(tmp_path, **given), **grpo_arguments(returns(), tokenizer))
    stock.scripts = scripts
    stock.train()

    for key in ("prompt_ids", "completion_ids", "completion_mask", "tool_mask", "num_items_in_batch"):
        assert torch.equal(mine.batch[key], stock.batch[key])
    for key in ("loss", "grad_norm"):
        logged = [[entry[key] for entry in each.state.log_history[:2]] for each in (mine, stock)]
        assert logged[0] == pytest.approx(logged[1], abs=1e-7) and any(logged[0])
    assert not torch.equal(mine.model.lm_head.weight, tiny_model(tokenizer).lm_head.weight)
    torch.testing.assert_close(mine.model.state_dict(), stock.model.state_dict())


def test_dividing_by_the_deviation_differs_from_the_stock_trainer_by_its_epsilon_alone(tmp_path):
    scripts, tokenizer = [RIGHT, WRONG, IDLE, IDLE], byte_tokenizer()
    reward = {"extends": "outcome", "advantage": {"normalize": "std"}}
    mine = ours(tmp_path, scripts, options={"reward": reward})
    stock = Stock(
        tiny_model(tokenizer), args=settings(tmp_path, scale_rewards="group"), **grpo_arguments(returns(), tokenizer)
    )
    stock.scripts = scripts
    losses = [each.compute_loss(each.model, one_batch(each)).item() for each in (mine, stock)]
    assert losses[0] * (0.5 + 1e-6) == pytest.approx(losses[1] * (0.5 + 1e-4), rel=1e-5) and losses[0]


@pytest.mark.parametrize(
    "advantage",
    [{"estimator": name} for name in get_args(Estimator)] + [{"allocation": name} for name in get_args(Allocation)],
    ids=str,
)
def test_any_estimator_or_allocation_gives_tokens_what_scoring_the_saved_rollouts_gives_turns(tmp_path, advantage):
    reward = {"extends": "support", "advantage": advantage}
    scripts = [RIGHT, PARALLEL, WRONG, IDLE]
    trainer = ours(tmp_path, scripts, suite=returns(2), options={"reward": reward}, per_device_train_batch_size=8)
    batch = one_batch(trainer)
    assert batch["advantages"].any()
    for row, rollout in enumerate(callgym.score(saved(tmp_path), reward)):
        expected = [turn.advantage for turn in rollout.turns]
        assert [value for _, value in stretches(trainer, batch, row)] == pytest.approx(expected, abs=1e-6)


def test_each_turns_advantage_lands_on_exactly_its_tokens(tmp_path):
    unknown, bad_name, endless = call("undo", id="E48"), call("cancel", order="E48"), "so " * 400
    scripts = [RIGHT, PARALLEL, [BROKEN, CANCEL_IT], [unknown, bad_name], [FIND, endless], IDLE]
    options = {"reward": "irc-naive"}
    trainer = ours(tmp_path, scripts, options=options, num_generations=6, per_device_train_batch_size=6)
    batch = one_batch(trainer)
    rollouts = callgym.score(saved(tmp_path), "irc-naive")

    room = 900 - int(batch["tool_mask"][4, :900].eq(0).sum()) - len(FIND) - 1
    texts = [[turn + END for turn in [*script, "Done."]] for script in scripts[:4]]
    texts += [[FIND + END, endless[:room]], ["No." + END]]
    for row, rollout in enumerate(rollouts):
        expected = [pytest.approx(turn.advantage, abs=1e-6) for turn in rollout.turns]
        assert stretches(trainer, batch, row) == list(zip(texts[row], expected, strict=True))
    assert len({round(turn.advantage, 4) for turn in rollouts[0].turns}) > 1
    assert [[each.turn for each in rollout.calls] for rollout in rollouts] == [[0, 1], [0, 0], [0, 1], [0, 1], [0], []]
    assert [each.failure for rollout in rollouts[2:4] for each in rollout.calls] == [
        *("format", None, "unknown_tool", "schema")
    ]
    assert [rollout.success for rollout in rollouts] == [True, True, True, False, False, False]
    assert rollouts[4].stop == "length"


def test_an_allocation_moves_credit_between_turns_and_keeps_its_total(tmp_path):
    reward = {"extends": "outcome", "advantage": {"allocation": "visible"}}
    trainer = ours(tmp_path, [RIGHT, IDLE], options={"reward": reward})
    find, cancel, done = len(FIND) + 1, len(CANCEL_IT) + 1, len("Done.") + 1
    assert stretches(trainer, one_batch(trainer), 0) == [
        (FIND + END, 0),
        (CANCEL_IT + END, pytest.approx(0.5 * (find + cancel + done) / cancel)),
        ("Done." + END, 0),
    ]


def test_advantages_stay_on_their_tokens_through_shuffling_and_trimming(tmp_path):
    given = {"per_device_train_batch_size": 1, "gradient_accumulation_steps": 4, "pad_to_multiple_of": 1}
    trainer = ours(tmp_path, [RIGHT, PARALLEL, WRONG, IDLE], options={"reward": "irc-naive"}, **given)
    gradients = watch_gradients(trainer)
    trainer.train()
    rows = {tuple(ids[mask.bool()].tolist()): row for row, (ids, mask) in enumerate(completions(trainer.batch))}
    assert len({len(gradient[0]) for _, gradient in gradients}) == 4
    for ids, gradient in gradients:
        expected = -trainer.batch["advantages"][rows[tuple(ids[0].tolist())]] / trainer.batch["num_items_in_batch"]
        torch.testing.assert_close(gradient[0], expected[: len(gradient[0])])


def completions(batch):
    return zip(batch["completion_ids"], batch["completion_mask"], strict=True)


def watch_gradients(trainer):
    """The loss's gradient for each completion token's log-probability, with those tokens."""
    found, compute = [], trainer._get_per_token_logps_and_entropies

    def watched(model, ids, mask, kept, **options):
        logps, *rest = compute(model, ids, mask, kept, **options)
        if logps.requires_grad:
            logps.register_hook(lambda gradient: found.append((ids[:, -kept:], gradient)))
        return logps, *rest

    trainer._get_per_token_logps_and_entropies = watched
    return found


def test_results_and_the_users_words_get_no_gradient_even_from_the_kl_term(tmp_path):
    script = [turns.QUESTION, turns.ASK, turns.CANCEL, turns.DONE]
    given = {"beta": 0.5, "max_completion_length": 1200, "num_generations": 2, "per_device_train_batch_size": 2}
    adapter = LoraConfig(target_modules=["v_proj"], init_lora_weights=False)
    trainer = ours(
        tmp_path, [script, [turns.GIVE_UP]], suite=shop_suite(CANCEL), options={"peft_config": adapter}, **given
    )
    gradients = watch_gradients(trainer)
    trainer.train()

    [(ids, gradient)] = gradients
    decode = trainer.processing_class.decode
    assert {decode(row[moved != 0]) for row, moved in zip(ids, gradient, strict=True)} == {
        END.join(script) + END,
        turns.GIVE_UP + END,
    }
    assert all(text in "".join(decode(ids)) for text in ("<tool_response>", "Yes, go ahead.", "I have nothing to add."))
    assert [rollout.success for rollout in saved(tmp_path)] == [True, False]


def test_it_trains_on_the_sampled_ids_where_encoding_the_text_would_give_others(tmp_path):
    tokenizer = byte_tokenizer()
    sampled = [*tokenizer.convert_tokens_to_ids(["o", "k"]), *tokenizer.encode(FIND + END)]
    assert tokenizer.encode(tokenizer.decode(sampled)) != sampled
    trainer = ours(tmp_path, [[sampled, CANCEL_IT], IDLE])
    assert one_batch(trainer)["completion_ids"][0, : len(sampled)].tolist() == sampled
    assert saved(tmp_path)[0].success


def test_a_write_whose_result_does_not_fit_is_kept_and_the_rollout_fails(tmp_path):
    trainer = ours(tmp_path, [[CANCEL_IT], IDLE], max_completion_length=len(CANCEL_IT) + 10)
    batch = one_batch(trainer)
    rollout = saved(tmp_path)[0]
    assert (rollout.stop, rollout.success, rollout.state_ok, rollout.reward) == ("length", False, True, 0)
    assert rollout.calls[0].changes and stretches(trainer, batch, 0) == [(CANCEL_IT + END, 0)]


def test_trls_cap_on_iterations_is_a_cap_on_turns(tmp_path):
    one_batch(ours(tmp_path, [RIGHT, PARALLEL], max_tool_calling_iterations=1))
    assert [(each.stop, each.success) for each in saved(tmp_path)[:2]] == [("turn_cap", False), ("completed", True)]


def test_trl_may_still_mask_truncated_completions(tmp_path):
    batch = one_batch(ours(tmp_path, [RIGHT, ["so " * 400]], mask_truncated_completions=True))
    trained = (batch["completion_mask"] * batch["tool_mask"]).sum(1).tolist()
    assert trained == [len(FIND + CANCEL_IT + "Done.") + 3, 0] * 2 and batch["num_items_in_batch"] == sum(trained)


def test_an_unscored_rollout_is_out_of_the_baseline_the_loss_and_the_token_count(tmp_path):
    scripts = [[call("switch", level=2)], [call("switch", level=0)], IDLE, IDLE]
    trainer = ours(tmp_path, scripts, suite=buggy_suite())
    batch = one_batch(trainer)
    assert [each.advantage for each in saved(tmp_path)] == pytest.approx([2 / 3, None, -1 / 3, -1 / 3])
    assert "ZeroDivisionError" in saved(tmp_path)[1].error and stretches(trainer, batch, 1) == []
    assert batch["num_items_in_batch"] == len(scripts[0][0] + "Done." + "No." * 2) + 4
    assert trainer._metrics["train"]["callgym/unscored"] == [0.25]
    assert trainer._metrics["train"]["callgym/success"] == [pytest.approx(1 / 3)]


def test_a_batch_with_nothing_scored_leaves_the_model_alone(tmp_path):
    trainer = ours(tmp_path, [[call("switch", level=0)]], suite=buggy_suite(), learning_rate=0.1)
    with pytest.raises(callgym.CallgymError, match="unscored"):
        trainer.train()
    torch.testing.assert_close(trainer.model.state_dict(), tiny_model(byte_tokenizer()).state_dict())


def test_trls_default_of_dividing_by_the_deviation_gives_way_to_the_reward(tmp_path):
    trainer = ours(tmp_path, [RIGHT, IDLE, IDLE, IDLE], scale_rewards="group")
    assert one_batch(trainer)["advantages"][:, 0].tolist() == [0.75, -0.25, -0.25, -0.25]
    assert list(trainer._logs["advantages"]) == [0.75, -0.25, -0.25, -0.25]


def test_a_task_that_comes_up_twice_in_a_step_makes_two_groups_with_their_own_seeds(tmp_path):
    given = {"steps_per_generation": 1, "gradient_accumulation_steps": 2}
    ours(tmp_path, [RIGHT, IDLE], suite=returns(2), max_steps=2, **given).train()
    groups = {(each.group, each.task_id, each.seed) for each in saved(tmp_path)}
    assert len(groups) == len({seed for *_, seed in groups}) == 4 and len({each.id for each in saved(tmp_path)}) == 16


def test_a_group_of_different_tasks_is_refused(tmp_path):
    trainer = ours(tmp_path, [IDLE], suite=returns(4))
    with pytest.raises(MisalignedError, match="one task and seed"):
        trainer._generate_and_score_completions(list(trainer.train_dataset))


@pytest.mark.parametrize("key", ["completion_ids", "env_mask"])
def test_a_batch_that_is_not_what_was_sampled_is_refused(tmp_path, key):
    trainer = ours(tmp_path, [RIGHT, IDLE])
    sampled = trainer.rollout_func

    def shifted(*arguments):
        output = sampled(*arguments)
        return {**output, key: [row[1:] + row[:1] for row in output[key]]}

    trainer.rollout_func = shifted
    with pytest.raises(MisalignedError, match="tokens that were sampled"):
        one_batch(trainer)


def test_two_turns_that_run_together_are_refused(tmp_path, monkeypatch):
    trainer = ours(tmp_path, [RIGHT, IDLE])
    monkeypatch.setattr(trainer._sampler.chat, "reply_ids", lambda *_: [])
    with pytest.raises(MisalignedError, match="its mask has runs"):
        one_batch(trainer)


def test_log_probabilities_and_candidates_from_the_sampler_stay_with_their_tokens(tmp_path):
    trainer = ours(tmp_path, [RIGHT, IDLE])
    scripted = trainer._generate_single_turn

    def as_vllm_does(*arguments):
        turns, _, _ = scripted(*arguments)
        return (
            turns,
            [[-float(token) for token in ids] for ids in turns],
            [[[token, 1] for token in ids] for ids in turns],
        )

    trainer._generate_single_turn = as_vllm_does
    batch = one_batch(trainer)
    ids, real = batch["completion_ids"], batch["completion_mask"].bool()
    assert torch.equal(batch["sampling_per_token_logps"], -(ids * real * batch["tool_mask"]).float())
    assert torch.equal(batch["sampling_mask"][..., 0][real], ids[real])
    assert torch.equal((batch["sampling_mask"][..., 1] == 1)[real], batch["tool_mask"].bool()[real])
