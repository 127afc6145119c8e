"""What model servers answer in place of a turn, by whose failure it is. The words are from their source."""

import pytest

from tests.runner.mock_endpoint import DROPPED, completion, refusal

SERVERS = {
    "aborted": completion("I have de", finish_reason="abort"),
    "aborted with a call": completion(calls=[("post", {"text": "Oops"})], finish_reason="abort"),
    "error": completion(None, finish_reason="error"),
    "sglang interrupted": completion("", finish_reason="server_interrupted"),
    "llama.cpp shared cache": refusal(500, "Context size has been exceeded."),
    "llama.cpp loading": refusal(503, "Loading model"),
    "rate limit": refusal(429, "Too many tokens for this context window"),
    "gateway": (502, b"<html>Bad Gateway</html>"),
    "gateway after its 200": (200, {"error": {"code": 502, "message": "Provider returned error"}}),
    "dropped": DROPPED,
}
UNKNOWN = {
    "new finish reason": completion("I have de", finish_reason="preempted"),
    "unfinished": completion("I have de", finish_reason=None),
    "a call that the parser lost": completion("", finish_reason="tool_calls"),
    "internal": refusal(500, "Internal server error"),
    "gateway time-out": (504, b"<html>Gateway Time-out</html>"),
    "cut body": (200, b'{"choices": ['),
    "page": (200, b"<html>"),
    "not text": (200, b"\xff"),
    "no choice": (200, {"choices": []}),
    "no message": (200, {"choices": [{}]}),
    "a list": (200, []),
}
REFUSED = {
    "new refusal": refusal(400, "Something that no table knows"),
    "filtered": completion(None, finish_reason="content_filter"),
    "moderated": refusal(403, "Your input was flagged"),
    "over the rate in one request": refusal(429, "Request too large for m on tokens per min (TPM)"),
    "body too large": (413, b"<html>Request Entity Too Large</html>"),
}
FULL = {
    "vllm": refusal(
        400, "This model's maximum context length is 4096 tokens. However, your prompt contains 5000 input"
    ),
    "vllm engine": refusal(400, "The decoder prompt (length 5000) is longer than the maximum model length of 4096."),
    "sglang": refusal(400, "Input length (5000 tokens) exceeds the maximum allowed length (4090 tokens)."),
    "llama.cpp": refusal(400, "request (5000 tokens) exceeds the available context size (4096 tokens)"),
    "openai": (400, {"error": {"message": "Your input is too big.", "code": "context_length_exceeded"}}),
}
CUT_OFF = {
    "length": completion("I have de", finish_reason="length"),
    "vllm repetition": completion("de de de", finish_reason="repetition"),
}
MALFORMED = {
    "llama.cpp output": refusal(500, "Failed to parse input at pos 12: <tool_call>{"),
    "llama.cpp arguments": refusal(500, "Failed to parse tool call arguments as JSON: parse error"),
}
SETTINGS = {
    "vllm limit": refusal(400, "max_tokens=16384 cannot be greater than max_model_len=max_total_tokens=4096."),
    "sglang limit": refusal(
        400, "max_completion_tokens is too large: 9.This model supports at most 4 completion tokens."
    ),
    "vllm parser": refusal(400, "auto tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set"),
    "llama.cpp parser": refusal(500, "tools param requires --jinja flag"),
    "temperature": refusal(400, "Unsupported value: 'temperature' does not support 0.7 with this model."),
    "key": refusal(401, "Incorrect API key provided"),
    "model": refusal(404, "The model `m` does not exist."),
    "quota": refusal(429, "insufficient_quota"),
}


def each_of(*tables):

    return [pytest.param(answer, id=name) for table in tables for name, answer in table.items()]
