"""The names that each trainer gives to the settings which the findings' advice changes."""

from typing import Literal, TypeAlias

Setting: TypeAlias = Literal["mean_only", "drop_ties", "group_size", "weights", "parser", "kl", "estimator"]

_REWARD_FILE: dict[Setting, str] = {
    "mean_only": 'normalize = "mean" under [advantage]',
    "drop_ties": "drop_ties = true under [advantage]",
    "weights": "each weight under [components]",
}
_TRAINERS: dict[str, dict[Setting, str]] = {
    "TRL": {
        "mean_only": 'scale_rewards="none"',
        "group_size": "num_generations",
        "weights": "reward_weights",
        "kl": "beta",
    },
    "verl": {
        "mean_only": "algorithm.norm_adv_by_std_in_grpo=False",
        "drop_ties": "algorithm.filter_groups.enable=True",
        "group_size": "actor_rollout_ref.rollout.n",
        "parser": "actor_rollout_ref.rollout.multi_turn.format",
        "kl": "actor_rollout_ref.actor.use_kl_loss=True and kl_loss_coef",
        "estimator": "algorithm.adv_estimator",
    },
    "verifiers": {"group_size": "rollouts_per_example"},
    "prime-rl": {"group_size": "orchestrator.group_size, or rollouts_per_example in older versions"},
    "NeMo RL": {
        "mean_only": "grpo.normalize_rewards=false",
        "drop_ties": "grpo.use_dynamic_sampling=true",
        "group_size": "grpo.num_generations_per_prompt",
        "kl": "loss_fn.reference_policy_kl_penalty",
        "estimator": "grpo.adv_estimator.name",
    },
    "rLLM": {
        "mean_only": "rllm.algorithm.norm_adv_by_std_in_grpo=false",
        "drop_ties": "rllm.rejection_sample.enable=true",
        "group_size": "rllm.rollout.n",
        "kl": "rllm.algorithm.kl_beta",
        "estimator": "rllm.algorithm.adv_estimator",
    },
    "Atropos": {"group_size": "group_size"},
    "callgym": {"group_size": "--group, or num_generations when training with TRL"},
}
_TRAINER_OF = {"NeMo Gym": "NeMo RL"}
_MOST_USED = ("TRL", "verl")


def where_to_set(setting: Setting, log_format: str | None, *, is_our_reward: bool) -> str:
    """The setting's name in the trainer that wrote the log, or in the most used ones if that is unknown."""
    trainer = _TRAINER_OF.get(log_format or "", log_format or "")
    places = []
    if setting in _REWARD_FILE and (is_our_reward or trainer == "callgym"):
        places.append(f"{_REWARD_FILE[setting]} in the reward's file")
    for name in [trainer] if trainer in _TRAINERS else _MOST_USED:
        if setting in _TRAINERS[name]:
            places.append(_TRAINERS[name][setting] + ("" if name == "callgym" else f" in {name}"))
    return f" ({'; '.join(places)})" if places else ""
