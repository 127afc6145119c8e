import zipfile

import pytest
from inspect_ai import Task, eval, eval_set
from inspect_ai.dataset import Sample
from inspect_ai.log._recorders.chunked import convert_eval_logs_to_chunked
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, includes, mean, scorer
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import ToolError, tool

from tests.formats.logs import read
from tests.formats.producers.outputs import KEY, counts, leaks

LONG = "The order has shipped. " * 20


@tool
def get_order():
    async def execute(id: str):
        """Look up an order, and say all that is known about it, at such length that Inspect makes an attachment of it.

        Args:
            id: The order's id.
        """
        if id == "missing":
            raise ToolError("no such order")
        return LONG

    return execute


@scorer(metrics=[mean()])
def brevity():
    async def score(state, target):
        return Score(value=0.25)

    return score


def policy(messages, tools, tool_choice, config):
    prompt = messages[0].text
    if prompt == "crash":
        raise RuntimeError(f"Bad key {KEY}")
    if len(messages) == 1 or prompt == "loop":
        output = ModelOutput.for_tool_call("mockllm", "get_order", {"id": prompt})
    else:
        output = ModelOutput.from_content("mockllm", messages[-1].text or "No idea.")
    # With no usage, the mock would download a tokenizer.
    output.usage = ModelUsage(input_tokens=5, output_tokens=7, total_tokens=12)
    return output


def task(*prompts):
    samples = [Sample(id=each, input=each, target="shipped") for each in prompts]
    return Task(samples, name="orders", solver=[use_tools(get_order()), generate()], scorer=[includes(), brevity()])


def options(folder, model=policy):
    return {"model": get_model("mockllm/model", custom_outputs=model), "log_dir": str(folder), "display": "none"}


@pytest.mark.parametrize("form", ["eval", "json", "chunked"])
def test_a_run_is_read_in_each_form(tmp_path, form):
    folder = tmp_path / "logs"
    [log] = eval(
        task("A1", "missing", "crash", "loop"),
        **options(folder),
        log_format="json" if form == "json" else "eval",
        epochs=2,
        message_limit=7,
        fail_on_error=False,
        temperature=0.5,
        metadata={"api_key": KEY},
    )
    if form == "eval":
        assert {each.compress_type for each in zipfile.ZipFile(log.location).infolist()} == {93}
    if form == "chunked":
        convert_eval_logs_to_chunked(log.location, str(folder := tmp_path / "chunked"), chunk_size=2)
    rollouts = read(folder)
    calls = sum(len(getattr(each, "tool_calls", None) or ()) for sample in log.samples for each in sample.messages)
    assert counts(rollouts) == (8, 4, calls, 2)
    good, missing, crash, loop = (
        next(each for each in rollouts if each.task_id == f"orders/{id}") for id in ("A1", "missing", "crash", "loop")
    )
    assert (good.calls[0].result, good.components) == (LONG, {"includes": 1, "brevity": 0.25})
    assert [turn.tokens for turn in good.turns] == [7, 7]
    assert good.tools[0]["function"]["description"].startswith("Look up an order")
    assert (good.policy, good.settings) == ("mockllm/model", {"temperature": 0.5})
    assert (missing.success, missing.calls[0].ok, missing.calls[0].result) == (False, False, "no such order")
    assert (crash.stop, crash.success, crash.reward, loop.stop) == ("error", None, None, "turn_cap")
    assert not leaks(folder)


def test_a_retried_task_counts_each_sample_once(tmp_path):
    failures = [RuntimeError("Try again.")]

    def flaky(messages, *others):
        if messages[0].text == "B2" and failures:
            raise failures.pop()
        return policy(messages, *others)

    retrying = {"retry_cleanup": False, "retry_wait": 0.01, "max_samples": 1}
    assert eval_set(task("A1", "B2"), **options(tmp_path, flaky), **retrying)[0]
    assert len(list(tmp_path.glob("*.eval"))) == 2
    assert counts(read(tmp_path, notes := [])) == (2, 2, 2, 2)
    assert "Skipped" not in str(notes)
