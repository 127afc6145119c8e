"""A real `llama-server` on loopback, serving SmolLM2-135M-Instruct from the Hugging Face Hub."""

import json
import socket
import subprocess
import urllib.request
from contextlib import suppress
from pathlib import Path

import gguf
import pytest
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from tests.runner.processes import wait_until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATE = Path(__file__).with_name("tools.jinja")


def write_gguf(path):
    """llama.cpp's builds come without its converter."""
    config, tokenizer = (
        json.loads(Path(hf_hub_download(MODEL, f"{x}.json")).read_bytes()) for x in ("config", "tokenizer")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    file = gguf.GGUFWriter(path, "llama")
    file.add_context_length(config["max_position_embeddings"])
    file.add_embedding_length(config["hidden_size"])
    file.add_block_count(config["num_hidden_layers"])
    file.add_feed_forward_length(config["intermediate_size"])
    file.add_head_count(heads["q_proj"])
    file.add_head_count_kv(heads["k_proj"])
    file.add_layer_norm_rms_eps(config["rms_norm_eps"])
    file.add_rope_freq_base(config["rope_theta"])

    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {each["content"] for each in tokenizer["added_tokens"]}
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("smollm")
    file.add_token_list(tokens)
    file.add_token_types([gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens])
    file.add_token_merges(tokenizer["model"]["merges"])
    file.add_bos_token_id(config["bos_token_id"])
    file.add_eos_token_id(config["eos_token_id"])
    file.add_add_bos_token(False)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in load_file(hf_hub_download(MODEL, "model.safetensors")).items():
        if count := heads.get(name.split(".")[-2]):
            # The two libraries pair the rotary dimensions differently.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        stored = weights.half() if weights.ndim > 1 else weights.float()
        file.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored.numpy())
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    """The server's base URL. Its context is 1,024 tokens."""
    write_gguf(model := tmp_path_factory.mktemp("llama") / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--host", "127.0.0.1", "--port", port, "--ctx-size", 1024, "--parallel", 1, "--threads", 2, "--offline"]
    command = ["llama-server", "--model", model, "--jinja", "--chat-template-file", TEMPLATE, *options]

    def is_ready():
        assert server.poll() is None
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
            return True

    with subprocess.Popen([*map(str, command)]) as server:
        try:
            wait_until(is_ready)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()
