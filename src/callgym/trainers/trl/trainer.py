"""TRL's `GRPOTrainer`, with episodes from a suite and advantages for each turn from a reward."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
import trl
from accelerate.utils import gather_object
from datasets import Dataset

from callgym import credit
from callgym.credit.tokens import turn_lengths
from callgym.errors import CallgymError
from callgym.files.documents import read_document
from callgym.files.writing import write_json
from callgym.rewards import advantages, load_reward
from callgym.rewards.reward import Source
from callgym.rewards.scoring import annotated
from callgym.rollout import Message, Rollout
from callgym.sim.faults import FaultSpec
from callgym.sim.suite import Suite
from callgym.trainers.curriculum import Curriculum
from callgym.trainers.export.rows import templated
from callgym.trainers.folders import holding
from callgym.trainers.setup import JudgeModel, TrainingSetup, UserModel
from callgym.trainers.trl.chat import ChatFormat, MisalignedError
from callgym.trainers.trl.config import GRPOConfig, episode_length, with_room
from callgym.trainers.trl.monitor import Monitor, Unscored, figures, log_verdicts
from callgym.trainers.trl.sampling import Played, Sample, Sampler

_TAKEN = ("reward_funcs", "train_dataset", "eval_dataset", "tools", "rollout_func", "environment_factory")
_UNLIMITED = 2**31
_CURRICULUM_FILE = "curriculum.json"


class GRPOTrainer(trl.GRPOTrainer):  # type: ignore[misc]
    """TRL's `GRPOTrainer` on a suite, with an advantage for each turn.

    Generation and the loss are TRL's. The reward decides on normalisation, and `scale_rewards` does not.

    Args:
        model: As for TRL.
        suite: The tasks to train on.
        reward: A preset's name, a TOML file, or anything else that `load_reward` takes.
        eval_suite: The tasks for TRL's `eval_strategy` and `evaluate`.
        faults: `flaky`, `hostile`, a file, or a list of faults as mappings.
        compact: Shorten results, to save tokens.
        max_turns: In place of the suite's cap.
        user: An `Endpoint` to play the user. With False, the agent gets the user's whole brief instead.
        judge: An `Endpoint` or a `Judge`. With False, the tasks that need one are left out.
        curriculum: Draw each batch's tasks with a `Curriculum`, in place of going through them in turn.
        others: TRL's own, such as `args`, `processing_class`, `peft_config` and `callbacks`.
    """

    def __init__(
        self,
        model: Any,
        suite: Suite,
        *,
        reward: Source = "outcome",
        eval_suite: Suite | None = None,
        faults: FaultSpec = None,
        compact: bool = False,
        max_turns: int | None = None,
        user: UserModel = None,
        judge: JudgeModel = None,
        curriculum: bool = False,
        **others: Any,
    ) -> None:
        _refuse_what_would_be_ignored(others)
        others["args"] = with_room(others.get("args") or GRPOConfig(f"{Path(_name_of(model)).name}-GRPO"))
        self.reward = load_reward(reward)
        self._suites = {False: suite, True: eval_suite or suite}
        setup = TrainingSetup(faults=faults, compact=compact, max_turns=max_turns, user=user, judge=judge)
        rows = _dataset(suite, setup, held_out=False)
        held_out = None if eval_suite is None else _dataset(eval_suite, setup, held_out=True)

        def callgym(*, log_extra: Callable[[str, list[Any]], None], **_: Any) -> list[float | None]:
            log_verdicts([played.rollout for played in self._played], log_extra)
            return [played.rollout.reward for played in self._played]

        super().__init__(model, callgym, train_dataset=rows, eval_dataset=held_out, **others)
        if self._is_vlm:
            raise CallgymError("Episodes are text. Give the model's tokenizer as processing_class.")
        if (iterations := self.args.max_tool_calling_iterations) is not None:
            setup = replace(setup, max_turns=min(iterations + 1, max_turns or suite.max_turns))
        self._setup = replace(setup, seed=self.args.seed)
        self._monitor, self._unscored = Monitor(Path(self.args.output_dir, "rollouts")), Unscored()
        self._sampler = self._make_sampler()
        self._played: list[Played] = []
        self._batch: list[Rollout] = []
        """The rollouts of every process."""
        self._has_trained = False
        self._row_of = {task: at for at, task in enumerate(rows["task_id"])}
        self.curriculum = Curriculum(map(suite.task, self._row_of), seed=self.args.seed) if curriculum else None
        self.rollout_func = lambda *_: self._sampled()

    def _make_sampler(self) -> Sampler:
        chat = ChatFormat(self._tokenizer, stop_ids=self.eos_token_ids, options=self.chat_template_kwargs)
        context = getattr(self.model.config.get_text_config(), "max_position_embeddings", None)
        if self.use_vllm and self.vllm_mode == "colocate":
            context = self.vllm_generation.llm.llm_engine.model_config.max_model_len
        given, suites = self.max_completion_length or _UNLIMITED, set(self._suites.values())
        length = max(episode_length(given, chat, suite, self._setup) for suite in suites)
        sampler = Sampler(chat, self._setup, self._sample_turns, length, context)
        if self.use_vllm and (self.vllm_mode == "server" or self.args.vllm_tensor_parallel_size > 1):
            return replace(sampler, anyone=lambda playing: any(gather_object([playing])))
        return sampler

    def train(self, resume_from_checkpoint: str | bool | None = None, *arguments: Any, **options: Any) -> Any:
        # TRL drops a batch that it cannot fill, so it would finish at once, having trained on nothing.
        if len(self.train_dataset) < (needed := self.args.generation_batch_size // self.num_generations):
            raise CallgymError(
                f"A batch takes {needed} tasks, and there are {len(self.train_dataset)}. Give more, or a smaller batch."
            )
        prepare = partial(self._monitor.require_own_folder, self._suites[False], resume_from_checkpoint)
        with holding(Path(self.args.output_dir), prepare, is_writer=self.args.should_save):
            result = super().train(resume_from_checkpoint, *arguments, **options)
        self._unscored.require_a_score()
        self._monitor.look_for_a_dark_room()
        return result

    def _generate_and_score_completions(self, inputs: list[dict[str, Any]]) -> dict[str, Any]:
        if self.curriculum and self.model.training:
            inputs = self._drawn(self.curriculum, len(inputs))
        self._play(inputs)
        output: dict[str, Any] = super()._generate_and_score_completions(inputs)
        per_token = torch.zeros(output["completion_ids"].shape, dtype=torch.float32)
        for row, played in enumerate(self._played):
            _require_the_same_tokens(played, output, row)
            if played.rollout.reward is None:
                # An advantage of zero would still leave it in the KL term and in the count of tokens.
                output["tool_mask"][row] = 0
            else:
                per_token[row, : len(played.tokens.mask)] = _token_advantages(played)
        output["advantages"] = per_token.to(self.accelerator.device)
        trained = (output["completion_mask"] * output["tool_mask"]).sum()
        output["num_items_in_batch"] = self.accelerator.gather(trained).sum()
        shown = self._logs["advantages"]
        for back in range(1, min(len(shown), len(self._batch)) + 1):
            shown[-back] = self._batch[-back].advantage or 0.0
        return output

    def _drawn(self, curriculum: Curriculum, count: int) -> list[dict[str, Any]]:
        """This process's rows of the next batch. Each process observes every group, so all draw the same tasks.

        They replace the rows from TRL's data loader, which reads ahead and so would draw before the last batch's end.
        """
        size, first = self.num_generations, self.accelerator.process_index * count
        tasks = curriculum.draw(count * self.accelerator.num_processes // size)
        return [self.train_dataset[self._row_of[tasks[at // size]]] for at in range(first, first + count)]

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        # First, since the trainer's own state is what marks a checkpoint as whole.
        if self.curriculum and self.args.should_save:
            folder = Path(self._get_output_dir(trial), f"checkpoint-{self.state.global_step}")
            write_json(folder / _CURRICULUM_FILE, self.curriculum.state_dict())
        super()._save_checkpoint(model, trial)

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        super()._load_optimizer_and_scheduler(checkpoint)
        if self.curriculum and checkpoint and (path := Path(checkpoint, _CURRICULUM_FILE)).exists():
            self.curriculum.load_state_dict(read_document(path))

    def _compute_loss(self, model: Any, inputs: dict[str, Any]) -> Any:
        # TRL trims padding from each micro-batch's completions, but not from its advantages.
        width = inputs["completion_ids"].size(1)
        return super()._compute_loss(model, {**inputs, "advantages": inputs["advantages"][:, :width]})

    def _play(self, inputs: list[dict[str, Any]]) -> None:
        training, step = self.model.training, self.state.global_step
        if training and not self._has_trained:
            self.reward, self._has_trained = self._monitor.caught_up(self.reward, step), True
        suite, draw = self._suites[inputs[0]["held_out"]], self._step if training else 0
        played = self._sampler.play(suite, [row["task_id"] for row in inputs], draw)
        # TRL lays a batch out process after process, and a group may straddle two of them.
        first = self.accelerator.process_index * len(played)
        size = self.num_generations if training else self.num_generations_eval
        for position, (rollout, _) in enumerate(played, first):
            rollout.group, rollout.step = f"{draw}.{position // size}", step
            rollout.id, rollout.policy = f"{rollout.task_id}.{draw}.{position}", self.model.config.name_or_path or None
            rollout.settings = {
                "temperature": self.temperature,
                "max_completion_length": self.max_completion_length and self._sampler.max_completion_length,
                "max_turns": self._setup.max_turns or suite.max_turns,
                **(rollout.settings or {}),
            }
        everyone = gather_object([(rollout, self.reward.measure(rollout, explain=True)) for rollout, _ in played])
        rollouts, scores = zip(*everyone, strict=True)
        _require_whole_groups(rollouts, size)
        self._batch = list(map(partial(annotated, self.reward), rollouts, scores, advantages(scores, self.reward)))
        self._played = [Played(self._batch[at], each.tokens) for at, each in enumerate(played, first)]
        for name, value in figures(self._batch).items():
            self._metrics["train" if training else "eval"][name].append(value)
        if training:
            self.reward = self.reward.advanced(scores)
            if self.args.should_save:
                self._monitor.record(self._batch, draw)
            self._unscored.note(scores)
        if training and self.curriculum:
            for group in (self._batch[at : at + size] for at in range(0, len(self._batch), size)):
                self.curriculum.observe(group[0].task_id, [each.success for each in group if each.reward is not None])

    def _sample_turns(self, contexts: list[list[int]], room: int) -> list[Sample]:
        if not self.use_vllm and (budget := self.generation_kwargs["max_new_tokens"]):
            # TRL gives each turn the whole budget, so one rambling row would hold the batch up for tokens that are cut.
            self.generation_config.max_new_tokens = min(room, budget)
        ids, logprobs, candidates = self._generate_single_turn(contexts, None, {}, 1)
        unknown = [None] * len(ids)
        return list(map(Sample, ids, logprobs or unknown, candidates or unknown))

    def _sampled(self) -> dict[str, Any]:
        tokens = [played.tokens for played in self._played]
        has_logprobs = self.use_vllm or any(each.logprobs for each in tokens)
        return {
            "prompt_ids": [each.prompt for each in tokens],
            "completion_ids": [each.completion for each in tokens],
            "env_mask": [each.mask for each in tokens],
            "logprobs": [each.logprobs or [0.0] for each in tokens] if has_logprobs else None,
        }

    def _generate(self, prompts: list[Any]) -> tuple[Any, ...]:
        """TRL's result, with the messages to log and vLLM's candidates, which a `rollout_func` cannot hand over."""
        prompt_ids, completion_ids, mask, _, logprobs, _, *rest = super()._generate(prompts)
        messages = [_completion(rollout) for rollout, _ in self._played]
        has_candidates = any(tokens.candidates for _, tokens in self._played)
        candidates = [tokens.candidates or [tokens.completion] for _, tokens in self._played]
        return prompt_ids, completion_ids, mask, messages, logprobs, candidates if has_candidates else None, *rest


def _completion(rollout: Rollout) -> list[Message]:
    if not rollout.turns:
        return [{"role": "assistant", "content": ""}]
    return templated(rollout.messages[rollout.turns[0].message :])


def _dataset(suite: Suite, setup: TrainingSetup, *, held_out: bool) -> Dataset:
    tasks = setup.tasks(suite)
    # TRL only logs these prompts. Where a model plays the user, its brief stands in for its opening.
    prompts = [TrainingSetup().start(suite, task).episode.messages for task in tasks]
    return Dataset.from_dict({"prompt": prompts, "task_id": tasks, "held_out": [held_out] * len(tasks)})


def _name_of(model: Any) -> str:
    return str(model if isinstance(model, str) else model.config.name_or_path)


def _refuse_what_would_be_ignored(others: dict[str, Any]) -> None:
    if taken := [name for name in _TAKEN if name in others]:
        raise CallgymError(
            f"This trainer takes no {taken[0]}: tasks and tools come from the suite, rewards from reward."
        )
    if others.get("args") is not None:
        refuse_ignored_settings(others["args"])


def refuse_ignored_settings(args: Any) -> None:
    if args.remove_unused_columns:
        raise CallgymError("remove_unused_columns would drop each row's task. Leave it False.")
    if args.scale_rewards == "batch" or args.reward_weights or args.multi_objective_aggregation != "sum_then_normalize":
        raise CallgymError(
            "scale_rewards, reward_weights and multi_objective_aggregation have no effect in this trainer. "
            "Set weights, the estimator and normalize in the reward file."
        )


def _require_whole_groups(rollouts: tuple[Rollout, ...], size: int) -> None:
    for first in range(0, len(rollouts), size):
        group = rollouts[first : first + size]
        if len(group) != size or len({(each.task_id, each.seed, each.group) for each in group}) != 1:
            tasks = ", ".join(each.task_id for each in group)
            raise MisalignedError(f"A group must be {size} rollouts of one task and seed, but one holds: {tasks}.")


def _require_the_same_tokens(played: Played, output: dict[str, Any], row: int) -> None:
    tokens, length = played.tokens, len(played.tokens.completion)
    trained = (output["completion_mask"][row] * output["tool_mask"][row]).tolist()
    expected = tokens.mask + [0] * (len(trained) - length)
    # `mask_truncated_completions` blanks a whole row.
    if output["completion_ids"][row, :length].tolist() != tokens.completion or (any(trained) and trained != expected):
        raise MisalignedError(f"TRL's batch does not hold the tokens that were sampled for {played.rollout.id}.")


def _token_advantages(played: Played) -> torch.Tensor:
    rollout, mask = played.rollout, played.tokens.mask
    lengths, runs = [turn.tokens for turn in rollout.turns], turn_lengths(mask).tolist()
    if lengths != runs:
        raise MisalignedError(f"The turns of {rollout.id} have {lengths} tokens, but its mask has runs of {runs}.")
    by_turn = [turn.advantage for turn in rollout.turns if turn.advantage is not None]
    if len(by_turn) != len(runs):
        raise MisalignedError(f"{rollout.id} has {len(runs)} turns, but advantages for {len(by_turn)}.")
    return torch.from_numpy(credit.to_tokens(by_turn, mask))
