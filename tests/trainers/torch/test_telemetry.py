"""What the libraries would send from a process in which the user has set nothing. No request leaves it."""

import json
import os
import subprocess
import sys

import pytest

from tests.paths import ROOT
from tests.trainers.returns import TRAIN

UNSET = ("HF_", "DISABLE_", "DO_NOT_TRACK", "CI", "VLLM_")
# The Hub's client is imported first, as in a user's script, so it has read its settings before callgym runs.
SCRIPT = """
import json, os, socket, sys
tried = []
def refuse(event, arguments):
    is_outward = event in ("socket.connect", "socket.sendto") and arguments[0].family != socket.AF_UNIX
    if is_outward or event in ("socket.getaddrinfo", "socket.gethostbyname"):
        tried.append(repr(arguments))
        raise OSError("No network in this test.")
sys.addaudithook(refuse)
from huggingface_hub.utils import _telemetry
_telemetry._start_telemetry_thread = lambda: None
import callgym, transformers, trl
config, tiny, out, name = sys.argv[1:]
suite, cpu = callgym.load(name, size=2), {{"use_cpu": True, "bf16": False}}
{}
tried += [each["topic"] for each in _telemetry._TELEMETRY_QUEUE.queue]
assert transformers.utils.import_utils.is_env_variable_true("DISABLE_SAFETENSORS_CONVERSION")
print("\\n" + json.dumps(tried))
"""
USES = {
    "pipeline": "from callgym.trainers.pipeline import train; train(name, out=out, config=config)",
    "reward model": """
from callgym.trainers.reward_model import train
options = dict(pairs_per_kind=1, test_pairs_per_kind=1, max_length=64, settings={"max_steps": 1})
train(callgym.load("retail", size=12), model=tiny, out=out, **options)
""",
    "TRL's trainer": """
from callgym.trainers.trl import grpo_arguments
given = grpo_arguments(suite, transformers.AutoTokenizer.from_pretrained(tiny))
assert trl.GRPOTrainer(tiny, args=trl.GRPOConfig(out, **cpu), **given).args.report_to == []
""",
    "transcripts": """
from datasets import Dataset
from callgym.trainers.transcripts import TranscriptReward
reward, rows = TranscriptReward("outcome", success="reference"), Dataset.from_list([{"prompt": "Hello."}])
trl.GRPOTrainer(tiny, reward, args=trl.GRPOConfig(out, **cpu), train_dataset=rows)
""",
}


def sent(config, use, **settings):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(UNSET)}
    environment |= {"HF_HOME": str(config.parent / "hub"), **settings}
    arguments = [config, config.parent / "tiny", config.parent / "out", TRAIN]
    command = [sys.executable, "-c", SCRIPT.format(USES[use]), *map(str, arguments)]
    ended = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=600)
    assert ended.returncode == 0, ended.stderr
    return json.loads(ended.stdout.splitlines()[-1])


@pytest.mark.parametrize("use", USES)
def test_training_a_local_model_sends_nothing(config, use):
    assert sent(config, use) == []


def test_the_users_own_setting_stands(config):
    assert "trl/GRPOTrainer" in sent(config, "TRL's trainer", HF_HUB_DISABLE_TELEMETRY="0")
