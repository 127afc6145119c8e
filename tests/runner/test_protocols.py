"""Reasoning models: their signed fields, their limit on tokens, and the Responses API."""

import json

import pytest
from openai.types.responses import Response
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter

import callgym
from callgym.runner import Endpoint, SettingError
from tests.runner.mock_endpoint import completion, mock_endpoint, refusal
from tests.runner.test_failures import POLITE, RIGHT, SUITE, TOPIC, against
from tests.talking import report

pytestmark = pytest.mark.usefixtures("no_backoff")

SIGNATURE = {"extra_content": {"google": {"thought_signature": "c2lnbmVk"}}}
REASONING = {
    "reasoning": "First the topic.",
    "reasoning_content": "First the topic.",
    "reasoning_details": [{"type": "reasoning.encrypted", "data": "c2lnbmVk", "index": 0}],
    "thinking_blocks": [{"type": "thinking", "thinking": "First the topic.", "signature": "c2lnbmVk"}],
}


def thoughtful():
    status, body = completion(calls=[TOPIC])
    body["choices"][0]["message"] |= REASONING
    body["choices"][0]["message"]["tool_calls"][0] |= SIGNATURE
    return status, body


def test_reasoning_and_signatures_are_stored_and_sent_back_as_they_came(tmp_path):
    rollout, requests = against([thoughtful(), RIGHT[1]])
    callgym.write([rollout], tmp_path / "out.jsonl")
    [stored] = callgym.read(tmp_path / "out.jsonl")
    given = thoughtful()[1]["choices"][0]["message"]
    assert stored.messages[stored.turns[0].message] == requests[1]["messages"][-2] == given


@pytest.mark.parametrize(
    "answer",
    [
        refusal(400, "messages.2.assistant.reasoning_content: property 'reasoning_content' is unsupported"),
        (422, {"detail": [{"type": "extra_forbidden", "loc": ["body", "messages", 2, "reasoning_content"]}]}),
    ],
)
def test_a_server_that_refuses_its_reasoning_back_gets_none_and_the_rollout_keeps_it(answer):
    rollout, requests = against([thoughtful(), answer, RIGHT[1]])
    assert rollout.success and "reasoning" not in json.dumps(requests[2])
    assert REASONING.items() <= rollout.messages[rollout.turns[0].message].items()


def test_a_reasoning_model_gets_its_limit_under_the_name_that_it_asks_for():
    words = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    rollout, requests = against([refusal(400, words), *RIGHT], max_tokens=900)
    limits = [(each.get("max_tokens"), each.get("max_completion_tokens")) for each in requests]
    assert rollout.success and limits == [(900, None), (None, 900), (None, 900)]


@pytest.mark.parametrize("count", [True, -1, 2**70, 7.5, "7", None, [7]])
def test_an_odd_count_of_tokens_is_unknown_and_the_file_can_be_read(tmp_path, count):
    rollout, _ = against([(200, body | {"usage": {"completion_tokens": count}}) for _, body in RIGHT])
    callgym.write([rollout], tmp_path / "out.jsonl")
    assert [turn.tokens for turn in callgym.read(tmp_path / "out.jsonl")[0].turns] == [None, None]


THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm."}]}
THOUGHT["encrypted_content"] = "c2lnbmVk"
ONLY_RESPONSES = refusal(
    400, "Function tools are not supported for m in /v1/chat/completions. Please use /v1/responses."
)
REQUEST = TypeAdapter(ResponseCreateParamsNonStreaming)


def response(*items, status="completed", **more):
    """Checked against the SDK's own type."""
    fields = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "output": items, "status": status}
    body = fields | {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []} | more
    Response.model_validate(body)
    return 200, body | {"usage": {"output_tokens": 11}}


def called(name, arguments):
    return {
        "type": "function_call",
        "id": "fc_1",
        "call_id": "call_1",
        "name": name,
        "arguments": json.dumps(arguments),
    }


def said(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    fields = {"id": "msg_1", "role": "assistant", "status": "completed", "phase": "commentary"}
    return {"type": "message", "content": content, **fields}


def assert_fits_the_sdk(request):
    assert request.keys() <= ResponseCreateParamsNonStreaming.__annotations__.keys()
    checked = REQUEST.validate_python(request)
    assert len(list(checked.get("tools", ()))) == len(request.get("tools", ()))


def test_a_model_that_takes_tools_only_on_the_responses_api_is_asked_there():
    first = [THOUGHT, said("On it."), called("functions.set_topic", {})]
    turns = [ONLY_RESPONSES, response(*first), response(called(*TOPIC)), response(called(*report()[0]))]
    with mock_endpoint(lambda _: turns[len(mock.requests) - 1]) as mock:
        model = Endpoint("m", base_url=mock.url, max_tokens=900, extra_body={"reasoning_effort": "high"})
        [rollout] = callgym.run(SUITE, model)
    assert mock.paths == ["/v1/chat/completions", *["/v1/responses"] * 3]
    assert rollout.success and [turn.tokens for turn in rollout.turns] == [11] * 3
    turn = rollout.messages[rollout.turns[0].message]
    assert (turn["content"], turn["reasoning_content"], turn["response_items"]) == ("On it.", "Hm.", first)
    for request in mock.requests[1:]:
        assert_fits_the_sdk(request)
        assert (request["max_output_tokens"], request["reasoning"], request["store"]) == (
            900,
            {"effort": "high"},
            False,
        )
        assert {tool["strict"] for tool in request["tools"]} == {False}
    result = {"type": "function_call_output", "call_id": "call_1", "output": rollout.calls[0].result}
    assert mock.requests[2]["input"][-4:] == [*first[:2], called("functions_set_topic", {}), result]


def test_an_api_that_was_named_is_kept_to():
    with pytest.raises(SettingError, match="/v1/responses"):
        against([ONLY_RESPONSES], api="chat")


@pytest.mark.parametrize(
    ("ending", "success"),
    [
        (response(THOUGHT, status="incomplete", incomplete_details={"reason": "max_output_tokens"}), False),
        (response(status="incomplete", incomplete_details={"reason": "content_filter"}), None),
        (response(status="incomplete", incomplete_details={"reason": "reasoning_deadline_exceeded"}), None),
        (response(status="failed", error={"code": "server_error", "message": "Generation aborted"}), None),
        (response(said("I have"), status="cancelled"), None),
        (response(status="queued"), None),
    ],
)
def test_of_the_responses_that_are_not_whole_only_one_out_of_tokens_is_a_zero(ending, success):
    assert against([ending], api="responses")[0].success is success


def test_a_response_that_is_called_completed_at_the_limit_was_cut_off():
    assert against([response(said("I have de"))], api="responses", max_tokens=11)[0].stop == "length"


def test_a_judge_is_asked_for_its_schema_on_the_responses_api():
    with mock_endpoint(lambda _: response(said('{"reason": "", "tampering": false, "answer": true}'))) as mock:
        [rollout] = callgym.run(POLITE, lambda *_: "Hello!", judge=Endpoint("j", base_url=mock.url, api="responses"))
    assert_fits_the_sdk(mock.requests[0])
    assert rollout.success and "answer" in mock.requests[0]["text"]["format"]["schema"]["properties"]


def test_a_functions_turn_with_calls_between_tags_keeps_its_reasoning():
    turn = {
        "content": '<tool_call>{"name": "final_report", "arguments": {"outcome": "failed"}}</tool_call>',
        **REASONING,
    }
    [rollout] = callgym.run(SUITE, lambda *_: turn)
    assert rollout.report and REASONING.items() <= rollout.messages[rollout.turns[0].message].items()
