"""One step of verl's trainer, up to the advantages, with no GPU and no Ray.

The settings, dataset, agent-loop worker and advantage step are verl's own. The model server follows a script, and a
dict stands in for the transfer queue.
"""

import asyncio
from types import SimpleNamespace

import datasets
import hydra
import torch
import transfer_queue
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast, Qwen2Config
from verl.trainer.ppo.v1 import AgentLoopWorkerTQ, PPOTrainer
from verl.utils.dataset.rl_dataset import RLHFDataset
from verl.utils.tensordict_utils import list_of_dict_to_tensordict
from verl.workers.rollout.replica import TokenOutput

END = "<|im_end|>"
TEMPLATE = (
    "{% for tool in tools or [] %}{{ tool | tojson }}\n{% endfor %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% for call in m.tool_calls or [] %}<tool_call>{{ call.function | tojson }}</tool_call>{% endfor %}"
    "<|im_end|>{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant{{ '\\n' }}{% endif %}"
)


def save_model(folder):
    """A tokenizer of bytes. `ok` has a token too, so that text can be sampled in a way that encoding would not give."""
    symbols = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "ok"]
    tokenizer = Tokenizer(models.BPE({symbol: number for number, symbol in enumerate(symbols)}, [("o", "k")]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    special = {"eos_token": END, "pad_token": "<|pad|>", "extra_special_tokens": ["<|im_start|>"]}
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, chat_template=TEMPLATE, **special).save_pretrained(folder)
    Qwen2Config(architectures=["Qwen2ForCausalLM"]).save_pretrained(folder)


def settings(*overrides):
    with hydra.initialize_config_module("verl.trainer.config", version_base=None):
        return hydra.compose("ppo_trainer", list(overrides))


class Server:
    """Says a script's turns, given as text or as ids. A turn's tokens all have minus its number as log-probability."""

    def __init__(self, tokenizer, script):
        self.tokenizer, self.script, self.contexts, self.sampled = tokenizer, script, [], []

    async def generate(self, request_id, *, prompt_ids, sampling_params):
        turn = self.script[len(self.sampled)]
        ids = (self.tokenizer.encode(turn + END) if isinstance(turn, str) else turn)[: sampling_params["max_tokens"]]
        self.contexts.append(list(prompt_ids))
        self.sampled.append(ids)
        number = len(self.sampled)
        versions = {"min_global_steps": number, "max_global_steps": number}
        return TokenOutput(
            token_ids=ids, log_probs=[-number] * len(ids), stop_reason="completed", extra_fields=versions
        )


class Job:
    def __init__(self, model, folder, monkeypatch, rows, *overrides):
        self.config = settings(
            f"actor_rollout_ref.model.path={model}",
            "actor_rollout_ref.rollout.name=vllm",
            "actor_rollout_ref.rollout.calculate_log_probs=true",
            "data.max_prompt_length=5000",
            "data.max_response_length=2000",
            f"+data.cache_dir={folder}",
            f"trainer.default_local_dir='{folder / 'run'}'",
            "algorithm.adv_estimator=callgym",
            *overrides,
        )
        self.samples, self.tags, self.servers = {}, {}, []
        monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", folder)
        monkeypatch.setattr(transfer_queue, "init", lambda: None)
        monkeypatch.setattr(transfer_queue, "async_kv_batch_put", self._keep)
        monkeypatch.setattr(transfer_queue, "kv_batch_get", self._get)
        monkeypatch.setattr(transfer_queue, "kv_batch_put", lambda *, fields, **_: fields)
        self.worker = AgentLoopWorkerTQ.__ray_actor_class__(self.config, None)
        self.tokenizer = self.worker.tokenizer
        datasets.Dataset.from_list(rows).to_parquet(folder / "rows.parquet")
        self.dataset = RLHFDataset(str(folder / "rows.parquet"), self.tokenizer, self.config.data)

    def play(self, *scripts, row=0, uid="group", step=1):
        """A group with a member for each script. Gives what each left in the queue, or None."""
        for session, script in enumerate(scripts):
            self.worker.llm_client = Server(self.tokenizer, script)
            self.servers.append(self.worker.llm_client)
            trajectory = {"step": step, "sample_index": row, "rollout_n": session, "validate": False}
            fields = self.dataset[row] | {"uid": uid, "session_id": session, "global_steps": step}
            asyncio.run(self.worker._run_agent_loop({"logprobs": True}, trajectory, trace=False, **fields))
        return [self.samples.get(f"{uid}_{session}_0") for session in range(len(scripts))]

    def advantages(self):
        batch = _Batch(self.samples)
        return list(PPOTrainer._compute_advantage(SimpleNamespace(config=self.config), batch, {})["advantages"])

    async def _keep(self, *, keys, fields, tags, partition_id):
        [key], [self.tags[keys[0]]] = keys, tags
        self.samples[key] = {name: fields[name][0] for name in fields.keys()}  # noqa: SIM118

    def _get(self, *, keys, partition_id, select_fields):
        """With no log-probabilities, as verl would compare them with those of a model."""
        names = [name for name in select_fields if name in self.samples[keys[0]] and name != "rollout_log_probs"]
        found = list_of_dict_to_tensordict([{name: self.samples[key][name] for name in names} for key in keys])
        for name in ("response_mask", "rm_scores"):
            found[name] = torch.nested.as_nested_tensor([self.samples[key][name] for key in keys], layout=torch.jagged)
        return found


class _Batch:
    def __init__(self, samples):
        self.keys, self.partition_id = list(samples), "train"

    def __len__(self):
        return len(self.keys)
