"""From suites to a saved model and its accuracy, through TRL's `RewardTrainer`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

from callgym.errors import CallgymError, suggestion
from callgym.files.writing import write_json
from callgym.sim.suite import Suite
from callgym.trainers.folders import holding
from callgym.trainers.reward_model import accuracy, data
from callgym.trainers.reward_model.model import RewardModel, encode
from callgym.trainers.reward_model.text import VERSION
from callgym.trainers.telemetry import turn_off_telemetry
from callgym.trainers.trl_version import require_trl

_MIN_LENGTH = 16
_DEFAULTS = {
    "num_train_epochs": 1,
    "learning_rate": 1e-4,
    "warmup_steps": 0.05,
    # The loss sees only differences. Centring gives a lone score a meaning, which a reward needs.
    "center_rewards_coefficient": 0.01,
    "pad_to_multiple_of": None,
    "activation_checkpointing": False,
    "save_strategy": "no",
    "report_to": "none",
}


def train(
    suites: Suite | Sequence[Suite],
    *,
    model: str,
    out: str | Path,
    pairs_per_kind: int = 500,
    test_pairs_per_kind: int = 100,
    held_out: Collection[str] | None = None,
    max_length: int = 512,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    tell: Callable[[str], None] = lambda _: None,
) -> accuracy.Report:
    """Train on some task families, measure on the others, and save the model and `report.json` in `out`.

    Args:
        model: An encoder or a language model: a name on the Hugging Face Hub, or a folder.
        out: A new or empty folder.
        pairs_per_kind: At most this many training pairs for each of the eight kinds of mistake.
        held_out: The families to test on, as `suite/family`. By default a quarter of each suite's.
        max_length: The tokens that the model reads of a turn and its context.
        settings: For TRL's `RewardConfig`.
        tell: Called with each line of progress.
    """
    out = Path(out)
    if min(pairs_per_kind, test_pairs_per_kind) < 1:
        raise CallgymError("The numbers of pairs to train and to test on must be at least 1.")
    if max_length < _MIN_LENGTH:
        raise CallgymError(f"The model must read at least {_MIN_LENGTH} tokens, not {max_length}.")
    _require_empty(out)
    training_tasks, test_tasks = data.split([suites] if isinstance(suites, Suite) else suites, held_out, seed)
    require_trl()
    turn_off_telemetry()
    config = _config(out, seed, settings or {})
    tokenizer = _tokenizer(model, max_length)

    tell("Making pairs, and labelling them in the simulator.")
    tests = data.examples(test_tasks, test_pairs_per_kind, seed, once_per_task=True)
    rows = []
    for _, pair in data.examples(training_tasks, pairs_per_kind, seed, once_per_task=False):
        right, wrong = (encode(tokenizer, max_length, pair.prompt, x, pair.tools) for x in (pair.chosen, pair.rejected))
        if right != wrong:
            rows.append({"chosen_ids": right, "rejected_ids": wrong})
    if not rows or not tests:
        which = "held-out" if rows else "training"
        raise CallgymError(f"The {which} tasks gave no pair. They need references that make calls and succeed.")

    with holding(out, partial(_require_empty, out), is_writer=config.should_save):
        tell(f"Training on {len(rows):,} pairs.")
        trainer = _trainer(model, config, rows, tokenizer)
        trainer.train()
        trainer.model.config.callgym = {"text_version": VERSION, "max_length": max_length}
        trainer.save_model(str(out))
        trainer.accelerator.wait_for_everyone()

        tell(f"Measuring on {len(tests):,} pairs from held-out families.")
        saved = RewardModel(out, device=str(trainer.accelerator.device))
        families = sorted({family for source in test_tasks for family in source.families})
        report = accuracy.Report(model, len(rows), families, accuracy.rows(saved, tests, seed))
        if config.should_save:
            write_json(out / "report.json", report)
    return report


def _require_empty(out: Path) -> None:
    if out.exists() and (out.is_file() or any(each.suffix != ".lock" for each in out.iterdir())):
        raise CallgymError(f"{out}: this is not an empty folder. Give a new one, so that nothing is overwritten.")


def _config(out: Path, seed: int, settings: Mapping[str, Any]) -> Any:
    import torch
    from trl import RewardConfig

    ours = {"output_dir": str(out), "seed": seed, "max_length": None}
    known = {field.name for field in fields(RewardConfig) if field.init} - ours.keys()
    for name in settings:
        if name not in known:
            raise CallgymError(f"{name!r} is not a setting of RewardConfig that can be given.{suggestion(name, known)}")
    hardware = {
        "use_cpu": not torch.accelerator.is_available(),
        "bf16": torch.cuda.is_available() and torch.cuda.is_bf16_supported() and not settings.get("fp16"),
    }
    try:
        return RewardConfig(**(_DEFAULTS | hardware | dict(settings) | ours))
    except (TypeError, ValueError) as error:
        raise CallgymError(f"TRL refuses these settings: {error}") from None


def _tokenizer(model: str, max_length: int) -> Any:
    from transformers import AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(model, truncation_side="right")
    except (OSError, ValueError) as error:
        raise CallgymError(f"The model {model} could not be loaded: {error}") from None
    if max_length > tokenizer.model_max_length:
        raise CallgymError(f"{model} reads at most {tokenizer.model_max_length:,} tokens, not {max_length:,}.")
    return tokenizer


def _trainer(model: str, config: Any, rows: list[dict[str, list[int]]], tokenizer: Any) -> Any:
    from datasets import Dataset
    from trl import RewardTrainer

    try:
        return RewardTrainer(model, args=config, train_dataset=Dataset.from_list(rows), processing_class=tokenizer)
    except (OSError, ValueError) as error:
        raise CallgymError(f"TRL cannot train {model} as a reward model: {error}") from None
