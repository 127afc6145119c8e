"""Runs the stages in order, and skips those that are already finished."""

import gc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState

from callgym import formats
from callgym.errors import CallgymError
from callgym.files.imports import code_hash
from callgym.files.writing import write_json
from callgym.rewards import load_reward
from callgym.rollout import Rollout
from callgym.runner.participants import model_settings
from callgym.trainers.folders import batch_files, holding
from callgym.trainers.pipeline import models
from callgym.trainers.pipeline.config import Config, StageName
from callgym.trainers.pipeline.folder import CODE_HASH, StageFolder, require_own_file
from callgym.trainers.pipeline.report import Report, measure
from callgym.trainers.pipeline.stages import make_trainer, peft_settings, trl_settings
from callgym.trainers.pipeline.tasks import Tasks, identity
from callgym.trainers.setup import TrainingSetup
from callgym.trainers.trl.config import MAX_COMPLETION_LENGTH, episode_length

BASE = "base"

# TRL settings that do not affect the results, so a resumed run may change them.
_MAY_CHANGE = ("save_steps", "save_total_limit", "logging_steps", "report_to", "disable_tqdm", "run_name")


class Pipeline:
    """One training run. The constructor checks all settings, so that a bad one fails before any training."""

    def __init__(
        self, tasks: Tasks, config: Config, setup: TrainingSetup, out: Path, tell: Callable[[str], object], force: bool
    ) -> None:
        self._config, self._setup, self._out, self._force = config, setup, out, force
        self._folders = {name: StageFolder(out / name) for name in (BASE, *config.stages)}
        self._trl = {name: trl_settings(config, name, out / name) for name in config.stages}
        peft_settings(config)
        self._state = PartialState(cpu=bool(config.trl.get("use_cpu")))
        self._tell = tell if self._state.is_main_process else lambda _: None
        self._suites, self._held_out = tasks
        self._loading = dict(config.trl.get("model_init_kwargs") or {})
        if config.trl.get("trust_remote_code"):
            self._loading["trust_remote_code"] = True
        self._chat = models.load_chat(config, self._loading)
        grpo_length = config.grpo.trl.get("max_completion_length", MAX_COMPLETION_LENGTH)
        given = config.evaluation.max_completion_length or grpo_length
        self._length = episode_length(given, self._chat, self._held_out, setup)
        self._settings = self._settings_by_stage()

    def _settings_by_stage(self) -> dict[str, dict[str, Any]]:
        """The settings that each stage's results depend on, including those of earlier stages."""
        config = self._config
        shared = ("model", "chat_template_kwargs", "seed", "faults", "compact", "max_turns")
        settings = {name: getattr(config, name) for name in shared} | {
            "chat_template": self._chat.tokenizer.chat_template,
            "evaluation": {**identity(self._held_out), "max_completion_length": self._length},
            **model_settings(self._setup.user or None, self._setup.judge or None),
        }
        code = self._held_out.code
        by_stage, before = {BASE: settings | {CODE_HASH: code_hash(code)}}, BASE
        for name in config.stages:
            stage = getattr(config, name)
            own = {field: getattr(stage, field) for field in stage.__struct_fields__} | identity(self._suites[name])
            own["trl"] = {key: value for key, value in (config.trl | stage.trl).items() if key not in _MAY_CHANGE}
            code += self._suites[name].code
            if name == "grpo":
                # Off is the same as absent, as it is in a folder whose settings do not name it.
                own["curriculum"] = stage.curriculum or None
                own["reward"] = spec = load_reward(stage.reward).spec
                code += [term.function for term in spec.components.values()]
            settings = {**settings, "peft": config.peft, name: {**own, "after": before}}
            by_stage[name] = settings | {CODE_HASH: code_hash(code)}
            before = name
        return by_stage

    def run(self) -> Report:
        with holding(self._out, self._require_own_folder, is_writer=self._state.is_main_process):
            return self._run_stages()

    def _require_own_folder(self) -> None:
        require_own_file(self._out / "report.json", "stages")
        self._folders[BASE].require_tasks("evaluation", self._held_out)
        for stage, suite in self._suites.items():
            self._folders[stage].require_tasks(stage, suite)
        for name, folder in self._folders.items():
            folder.require_settings(self._settings[name], self._force)

    def _run_stages(self) -> Report:
        model, evaluations = self._config.model, dict[str, list[Rollout]]()
        for name in (None, *self._config.stages):
            label = name or BASE
            folder = self._folders[label]
            if self._state.is_main_process:
                folder.begin(self._settings[label])
            if name is not None:
                self._train(name, model, folder)
                model = str(folder.model)
            evaluations[label] = self._evaluate(label, model, folder)
            report = Report(model, _describe_devices(self._state), measure(evaluations))
            if self._state.is_main_process:
                write_json(self._out / "report.json", report)
            last = report.stages[-1]
            self._tell(f"{label}: {last.successes} of {last.scored} held-out tasks succeeded.")
        return report

    def _train(self, name: StageName, model: str, folder: StageFolder) -> None:
        if folder.model.exists():
            self._tell(f"{name}: trained already.")
            return
        checkpoint = folder.last_checkpoint()
        self._tell(f"{name}: training" + (f" from {checkpoint}." if checkpoint else "."))
        if self._state.is_main_process:
            folder.held_out.unlink(missing_ok=True)
            # With no checkpoint the stage starts over, so the batches that it saved will be sampled again.
            for path in () if checkpoint else batch_files(folder.rollouts):
                path.unlink()
        trainer = make_trainer(name, model, self._trl[name], self._config, self._setup, self._suites[name], self._chat)
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
        models.save(trainer, model, self._loading, folder.model)
        del trainer
        _free_memory()

    def _evaluate(self, label: str, model: str, folder: StageFolder) -> list[Rollout]:
        if folder.held_out.exists():
            return formats.read(folder.held_out, warn=lambda _: None)
        config = self._config
        self._tell(f"{label}: evaluating on {len(self._held_out.tasks)} held-out tasks.")
        rollouts = models.evaluate(
            model,
            self._loading,
            self._chat,
            self._held_out,
            self._setup,
            batch_size=config.evaluation.batch_size,
            max_completion_length=self._length,
        )
        if all(rollout.success is None for rollout in rollouts):
            raise CallgymError(f"{label}: no held-out task was scored, so nothing was saved. {rollouts[0].error}")
        if self._state.is_main_process:
            formats.write(rollouts, folder.held_out)
        _free_memory()
        return rollouts


def _describe_devices(state: Any) -> str:
    kind = torch.cuda.get_device_name(state.device) if state.device.type == "cuda" else state.device.type
    return f"{state.num_processes} x {kind}"


def _free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()
