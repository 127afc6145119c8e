"""Each stage's TRL settings and trainer."""

import dataclasses
from pathlib import Path
from types import NoneType
from typing import Any, get_args, get_type_hints

import peft
import torch
import trl
from datasets import Dataset, Features, Json, List, Value

from callgym import formats
from callgym.errors import CallgymError, suggestion
from callgym.sim.suite import Suite
from callgym.trainers.export import demonstrations, pairs
from callgym.trainers.export.rows import TEMPLATED_KINDS, dpo_rows, is_templatable
from callgym.trainers.pipeline.config import Config, StageName
from callgym.trainers.setup import TrainingSetup
from callgym.trainers.trl.chat import ChatFormat
from callgym.trainers.trl.config import GRPOConfig
from callgym.trainers.trl.sampling import demonstrated
from callgym.trainers.trl.trainer import GRPOTrainer, refuse_ignored_settings

_SETTINGS = {"sft": trl.SFTConfig, "grpo": GRPOConfig, "dpo": trl.DPOConfig}
# TRL cuts examples at 1,024 tokens by default, which is less than many suites' tools alone.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "sft": {"max_length": None},
    "grpo": {},
    "dpo": {"max_length": None},
}
_RESERVED = {
    "output_dir": "`out=`",
    "chat_template_path": "chat_template at the top of the config",
    "chat_template_kwargs": "chat_template_kwargs at the top of the config",
    "assistant_only_loss": "nothing: only the assistant's tokens are ever trained on",
}
_IGNORED_LABEL = -100


def trl_settings(config: Config, stage: StageName, folder: Path) -> Any:
    given = {**config.trl, **getattr(config, stage).trl}
    for name in _RESERVED.keys() & given:
        raise CallgymError(f"[{stage}.trl] cannot set {name}. Use {_RESERVED[name]}.")
    defaults = {"seed": config.seed, "report_to": "none", "save_steps": 50, "save_total_limit": 2, **_DEFAULTS[stage]}
    if given.get("use_cpu", not torch.accelerator.is_available()):
        defaults |= {"use_cpu": True, "bf16": False}
    elif not (torch.cuda.is_available() and torch.cuda.is_bf16_supported()):
        defaults["bf16"] = False
    if stage == "grpo":
        defaults["chat_template_kwargs"] = config.chat_template_kwargs
    settings = _build_settings(_SETTINGS[stage], {**defaults, **given, "output_dir": str(folder)}, f"[{stage}.trl]")
    if stage == "grpo":
        refuse_ignored_settings(settings)
    return settings


def peft_settings(config: Config) -> Any:
    if config.peft is None:
        return None
    given = {"task_type": "CAUSAL_LM", **config.peft}
    known = {kind.value: shape for kind, shape in peft.PEFT_TYPE_TO_CONFIG_MAPPING.items()}
    if (kind := str(given.pop("peft_type", "LORA")).upper()) not in known:
        raise CallgymError(f"[peft]: there is no peft_type {kind!r}.{suggestion(kind, known)}")
    settings = _build_settings(known[kind], given, "[peft]")
    if settings.is_prompt_learning:
        raise CallgymError(f"[peft]: {kind} cannot be merged into the model, which each stage must hand to the next.")
    return settings


def _build_settings(shape: Any, given: dict[str, Any], place: str) -> Any:
    known = {field.name for field in dataclasses.fields(shape) if field.init}
    for name in given.keys() - known:
        raise CallgymError(f"{place}: {shape.__name__} has no setting {name!r}.{suggestion(name, known)}")
    # These classes check no types, so "false" in quotes would mean true, and "1e-5" would fail when its stage began.
    hints = get_type_hints(shape)
    for name, value in given.items():
        if isinstance(value, str) and set(get_args(hints[name]) or [hints[name]]) <= {bool, int, float, NoneType}:
            raise CallgymError(f"{place}: {name} takes no text. Write {value!r} without its quotes.")
    try:
        return shape(**given)
    except (TypeError, ValueError) as error:
        raise CallgymError(f"{place}: {error}") from None


def make_trainer(
    stage: StageName, model: str, settings: Any, config: Config, setup: TrainingSetup, suite: Suite, chat: ChatFormat
) -> Any:
    common = {"args": settings, "processing_class": chat.tokenizer, "peft_config": peft_settings(config)}
    conditions: dict[str, Any] = {"faults": config.faults, "compact": config.compact}
    if stage == "grpo":
        conditions |= {"max_turns": config.max_turns, "user": setup.user, "judge": setup.judge}
        return GRPOTrainer(
            model, suite, reward=config.grpo.reward, curriculum=config.grpo.curriculum, **conditions, **common
        )
    if stage == "sft":
        return trl.SFTTrainer(model, train_dataset=_sft_data(config, suite, chat, conditions), **common)
    return trl.DPOTrainer(model, train_dataset=_dpo_data(config, suite, conditions), **common)


def _sft_data(config: Config, suite: Suite, chat: ChatFormat, conditions: dict[str, Any]) -> Dataset:
    """The SFT data, tokenized as in sampling, so that the chat template needs no assistant markers."""
    given = formats.stream(config.sft.rollouts) if config.sft.rollouts else None
    rows = []
    for rollout in filter(is_templatable, demonstrations(suite, rollouts=given, seed=config.seed, **conditions)):
        tokens = demonstrated(chat, rollout)
        written = [token if own else _IGNORED_LABEL for token, own in zip(tokens.completion, tokens.mask, strict=True)]
        labels = [_IGNORED_LABEL] * len(tokens.prompt) + written
        rows.append({"input_ids": tokens.prompt + tokens.completion, "labels": labels})
    if not rows:
        source = config.sft.rollouts or f"the references of {suite.name}"
        raise CallgymError(f"There is nothing for SFT to imitate: no trajectory from {source} succeeds on these tasks.")
    return Dataset.from_list(rows)


def _dpo_data(config: Config, suite: Suite, conditions: dict[str, Any]) -> Dataset:
    found = pairs(suite, per_task=config.dpo.pairs_per_task, kinds=TEMPLATED_KINDS, seed=config.seed, **conditions)
    # As JSON, or Arrow would give each call the arguments of all the others, as nulls.
    columns = {name: List(Json()) for name in ("prompt", "chosen", "rejected")} | {"tools": Value("string")}
    options = {"chat_template_kwargs": config.chat_template_kwargs} if config.chat_template_kwargs else {}
    rows = [{name: row[name] for name in columns} | options for row in dpo_rows(found, "trl")]
    if not rows:
        raise CallgymError(f"There are no pairs for DPO: no reference of {suite.name} succeeds with a call to corrupt.")
    return Dataset.from_list(rows, features=Features(columns | {name: Json() for name in options}))
