"""Spans are made up from the conventions' documents. `tests/producers/traces` reads those of real instrumentations."""

import gzip
import json

import pytest

from callgym import CallgymError
from tests.formats.logs import call, read, saved

KEY = "sk-proj-0123456789abcdefghijklmnop"
ASK, ORDER, FOUND, DONE = "Where is A1?", {"id": "A1"}, "It has shipped.", "Shipped."
USER = {"role": "user", "content": ASK}
CALLS = {"role": "assistant", "tool_calls": [call("c", "get_order", **ORDER)]}
RESULT = {"role": "tool", "tool_call_id": "c", "content": FOUND}
ANSWER = {"role": "assistant", "content": DONE}


def span(id, attributes, parent="root", trace="t1", start=None, end=None, events=(), error=None, name="span"):
    """An OTLP span. By default it starts at ten times its id, and takes five."""
    start = 10 * id if start is None else start
    return {
        "traceId": trace,
        "spanId": f"s{id}",
        "parentSpanId": f"s{parent}" if parent else "",
        "name": name,
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(end or start + 5),
        "attributes": pairs(attributes),
        "events": [{"name": name, "attributes": pairs(body)} for name, body in events],
        "status": {} if error is None else {"code": 2, "message": error},
    }


def pairs(attributes):
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in attributes.items()}
    return [{"key": key, "value": {"stringValue": value}} for key, value in texts.items()]


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def chat(inputs, *outputs, **more):
    return {"gen_ai.operation.name": "chat", "gen_ai.input.messages": inputs, "gen_ai.output.messages": outputs, **more}


def tool(**more):
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "get_order", **more}


def episode(trace="t1"):
    return [span(1, chat([USER], CALLS), trace=trace), span(3, chat([USER, CALLS, RESULT], ANSWER), trace=trace)]


def flat(prefix, value):
    if not isinstance(value, dict | list):
        return {prefix: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, inner in items for key, leaf in flat(f"{prefix}.{name}", inner).items()}


def outline(made):
    calls = [(each.tool, json.loads(each.arguments), each.result, each.ok) for each in made.calls]
    return [(each["role"], each["content"]) for each in made.messages if each["role"] != "tool"], calls


EXPECTED = [("user", ASK), ("assistant", None), ("assistant", DONE)], [("get_order", ORDER, FOUND, True)]


@pytest.fixture
def one(tmp_path):
    def rollout(*spans, notes=None, **options):
        [made] = read(saved(tmp_path / "spans.jsonl", [export(each) for each in reversed(spans)]), notes, **options)
        return made

    return rollout


@pytest.mark.parametrize(
    ("path", "tool", "tokens", "components"),
    [
        ("opentelemetry/tempo_otlp.json", "helm_list_releases", [13, 116], None),
        ("langfuse/openai-agents.json", "get_weather", [15, 29], {"toxicity": 0.8, "hallucination": 0}),
    ],
)
def test_real_files(data, path, tool, tokens, components):
    [made] = read(data / "logs" / path)
    assert [message["role"] for message in made.messages] == ["system", "user", "assistant", "tool", "assistant"]
    assert [(each.tool, each.ok) for each in made.calls] == [(tool, True)]
    assert tool in {each["function"]["name"] for each in made.tools}
    assert ([turn.tokens for turn in made.turns], made.components, made.success) == (tokens, components, None)


def parts(role, *parts):
    return {"role": role, "parts": parts}


def blocks(role, *blocks):
    return {"role": role, "content": blocks}


def constructor(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", kind], "kwargs": fields}


VERCEL_CALL = {"toolCallId": "c", "toolName": "get_order", "input": ORDER}
LANGCHAIN_CALLS = {"content": "", "tool_calls": [{"name": "get_order", "args": ORDER, "id": "c", "type": "tool_call"}]}
MESSAGES = {
    "openai": [USER, CALLS, RESULT, ANSWER],
    "genai": [
        parts("user", {"type": "text", "content": ASK}),
        parts("assistant", {"type": "tool_call", "id": "c", "name": "get_order", "arguments": ORDER}),
        parts("tool", {"type": "tool_call_response", "id": "c", "response": FOUND}),
        parts("assistant", {"type": "reasoning", "content": "Hm."}, {"type": "text", "content": DONE}),
    ],
    "gemini": [
        parts("user", {"text": ASK}),
        parts("model", {"functionCall": {"name": "get_order", "args": ORDER}}),
        parts("user", {"function_response": {"name": "get_order", "response": FOUND}}),
        parts("model", {"text": "Hm.", "thought": True}, {"text": DONE}),
    ],
    "anthropic": [
        USER,
        blocks("assistant", {"type": "tool_use", "id": "c", "name": "get_order", "input": ORDER}),
        blocks("user", {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": FOUND}]}),
        blocks("assistant", {"type": "text", "text": DONE}),
    ],
    "bedrock": [
        blocks("user", {"text": ASK}),
        blocks("assistant", {"toolUse": {"toolUseId": "c", "name": "get_order", "input": ORDER}}),
        blocks("user", {"toolResult": {"toolUseId": "c", "status": "success", "content": [{"text": FOUND}]}}),
        blocks("assistant", {"text": DONE}),
    ],
    "vercel": [
        blocks("user", {"type": "text", "text": ASK}),
        blocks("assistant", {"type": "tool-call", **VERCEL_CALL}),
        blocks("tool", {"type": "tool-result", "toolCallId": "c", "output": {"type": "text", "value": FOUND}}),
        ANSWER,
    ],
    "responses": [
        USER,
        {"type": "function_call", "call_id": "c", "name": "get_order", "arguments": json.dumps(ORDER)},
        {"type": "function_call_output", "call_id": "c", "output": FOUND},
        {"type": "message", **blocks("assistant", {"type": "output_text", "text": DONE})},
    ],
    "langchain": [
        {"type": "human", "content": ASK},
        {"type": "ai", **LANGCHAIN_CALLS, "additional_kwargs": {"tool_calls": CALLS["tool_calls"]}},
        {"type": "tool", "content": FOUND, "tool_call_id": "c"},
        {"type": "AIMessageChunk", "content": DONE, "tool_calls": []},
    ],
    "langchain-serialised": [
        constructor("HumanMessage", content=ASK),
        constructor("AIMessage", **LANGCHAIN_CALLS),
        constructor("ToolMessage", content=FOUND, tool_call_id="c"),
        constructor("AIMessage", content=DONE),
    ],
}


def observation(id, inputs, output, **more):
    times = {"startTime": f"2025-01-01T00:00:0{id}.000Z", "endTime": f"2025-01-01T00:00:0{id}.500Z"}
    return {"id": f"o{id}", "traceId": "t1", "type": "GENERATION", **times, "input": inputs, "output": output, **more}


def observations(messages=MESSAGES["openai"]):
    return [observation(2, messages[:3], messages[3]), observation(1, messages[:1], [messages[1]])]


@pytest.mark.parametrize("dialect", MESSAGES)
def test_each_form_of_messages(tmp_path, dialect):
    [made] = read(saved(tmp_path / "observations.jsonl", observations(MESSAGES[dialect])))
    assert outline(made) == EXPECTED


def openllmetry(inputs, output):
    calls = [each["function"] | {"id": each["id"]} for each in output.get("tool_calls", ())]
    output = output | {"tool_calls": calls}
    return {"llm.request.type": "chat"} | flat("gen_ai.prompt", inputs) | flat("gen_ai.completion", [output]), ()


def openinference(inputs, output):
    def wrapped(each):
        return {"message": each | {"tool_calls": [{"tool_call": made} for made in each.get("tool_calls", ())]}}

    messages = flat("llm.input_messages", [*map(wrapped, inputs)]) | flat("llm.output_messages", [wrapped(output)])
    return {"openinference.span.kind": "LLM"} | messages, ()


def logfire(inputs, output):
    events = [{"event.name": f"gen_ai.{each['role']}.message", **each} for each in inputs]
    return {
        "gen_ai.operation.name": "chat",
        "events": [*events, {"event.name": "gen_ai.choice", "message": output}],
    }, ()


def strands(inputs, output):
    events = [(f"gen_ai.{each['role']}.message", {"content": each["content"]}) for each in inputs]
    return {"gen_ai.operation.name": "chat"}, [*events, ("gen_ai.choice", {"message": output["content"]})]


def first_conventions(inputs, output):
    events = (
        ("gen_ai.content.prompt", {"gen_ai.prompt": inputs}),
        ("gen_ai.content.completion", {"gen_ai.completion": [output]}),
    )
    return {"gen_ai.operation.name": "chat"}, events


def adk(inputs, output):
    request = {"contents": inputs, "config": {"http_options": {"headers": {"x-goog-api-key": KEY}}}}
    return {"gcp.vertex.agent.llm_request": request, "gcp.vertex.agent.llm_response": {"content": output}}, ()


def vercel(inputs, output):
    reply = {"ai.response.text": DONE} if output is ANSWER else {"ai.response.toolCalls": [VERCEL_CALL]}
    return {"ai.operationId": "ai.generateText.doGenerate", "ai.prompt.messages": inputs, **reply}, ()


@pytest.mark.parametrize(
    ("convention", "dialect"),
    [
        *((each, "openai") for each in (openllmetry, openinference, logfire, first_conventions)),
        (strands, "bedrock"),
        (adk, "gemini"),
        (vercel, "vercel"),
    ],
)
def test_each_convention(one, convention, dialect):
    messages = MESSAGES[dialect]
    made = {at: convention(messages[:at], messages[at]) for at in (1, 3)}
    rollout = one(*(span(at, attributes, events=events) for at, (attributes, events) in made.items()))
    assert outline(rollout) == EXPECTED and KEY.encode() not in rollout.to_json()


@pytest.mark.parametrize("has_content", [("outer", "inner"), ("outer",), ("inner",)])
@pytest.mark.parametrize("is_nested", [True, False])
def test_a_call_that_two_instrumentations_trace_counts_once(one, has_content, is_nested):
    spans = []
    for at, attributes in {1: chat([USER], CALLS), 3: chat([USER, CALLS, RESULT], ANSWER)}.items():
        outer, inner = (
            attributes if each in has_content else {"gen_ai.operation.name": "chat"} for each in ("outer", "inner")
        )
        spans += [span(at, outer), span(at + 10, {}, parent=at, start=10 * at)]
        spans.append(span(at + 20, inner, parent=at + 10 if is_nested else "root", start=10 * at + 1))
    assert outline(one(*spans, *spans)) == EXPECTED


def test_traces_may_be_mixed_and_spread_over_files(tmp_path):
    (a1, a2), (b1, b2) = episode("a"), episode("b")
    saved(tmp_path / "1.jsonl", [export(a2, b1), export(span(1, {"http.route": "/health"}, trace="c"))])
    saved(
        tmp_path / "2.json", json.dumps({"batches": [{"resource": {}, "scopeSpans": [{"spans": [b2, a1]}]}]}, indent=1)
    )
    assert [(made.id, outline(made)) for made in read(tmp_path)] == [("a", EXPECTED), ("b", EXPECTED)]


def test_jaeger(tmp_path):
    def jaeger(each):
        tags = [{"key": pair["key"], "value": pair["value"]["stringValue"]} for pair in each["attributes"]]
        times = {"startTime": int(each["startTimeUnixNano"]), "duration": 5}
        return {"traceID": "t1", "spanID": each["spanId"], "operationName": "chat", "tags": tags, **times}

    [made] = read(saved(tmp_path / "t.json", [{"data": [{"traceID": "t1", "spans": [*map(jaeger, episode())]}]}]))
    assert outline(made) == EXPECTED


def test_the_consoles_output_with_the_programs_own_between(tmp_path):
    def printed(number, attributes):
        context, time = {"trace_id": "0xab", "span_id": f"0x0{number}"}, f"2025-01-01T00:00:0{number}.000000Z"
        return json.dumps({"name": "chat", "context": context, "start_time": time, "attributes": attributes}, indent=4)

    text = f"{printed(1, chat([USER], CALLS))}\nworking\n{printed(2, chat([USER, CALLS, RESULT], ANSWER))}\n"
    [made] = read(saved(tmp_path / "out.json.gz", gzip.compress(text.replace("\n", "\r\n").encode())))
    assert (made.id, outline(made)) == ("ab", EXPECTED)


def test_a_tools_span_gives_the_last_result_and_failures(one):
    both = {"role": "assistant", "tool_calls": [call("", "get_order", id="A1"), call("", "get_order", id="B2")]}
    found = tool(**{"gen_ai.tool.call.arguments": ORDER, "gen_ai.tool.call.result": FOUND})
    broken = span(2, tool(**{"gen_ai.tool.call.arguments": {"id": "B2"}}), error=f"401 for {KEY}")
    made = one(span(1, chat([USER], both)), broken, span(3, found), span(4, found, parent=3))
    assert [(each.result == FOUND, each.ok) for each in made.calls] == [(True, True), (False, False)]
    assert KEY.encode() not in made.to_json()


@pytest.mark.parametrize(
    "text", ["Action: get_order(A1)", '<tool_call>{"name": "get_order", "arguments": {}}</tool_call>']
)
def test_a_call_made_in_text_is_taken_once_from_its_span(one, text):
    run = span(2, tool(**{"gen_ai.tool.call.arguments": ORDER, "gen_ai.tool.call.result": FOUND}))
    said = {"role": "assistant", "content": text}
    made = one(span(1, chat([USER], said)), run, span(3, chat([USER, said, RESULT], ANSWER)))
    assert outline(made)[1] == EXPECTED[1]


def test_parallel_calls_may_be_repeated_one_by_one_as_a_tools_content(one):
    a, b = ({"role": "tool", "content": [call(id, "get_order", id=id)]} for id in "ab")
    history = [USER, a, {"role": "tool", "content": "A"}, b, {"role": "tool", "content": "B"}]
    made = one(span(1, chat([USER], a, b)), span(2, chat(history, ANSWER)))
    assert [(each.turn, each.result) for each in made.calls] == [(0, "A"), (0, "B")] and len(made.messages) == 5


def test_a_call_that_the_provider_runs_is_a_call(one):
    asked = {"type": "server_tool_call", "id": "c", "name": "get_order", "server_tool_call": ORDER}
    found = {"type": "server_tool_call_response", "id": "c", "server_tool_call_response": FOUND}
    assert outline(one(span(1, chat([USER], parts("assistant", asked, found)))))[1] == EXPECTED[1]


def test_a_sub_agent_and_a_judge_are_not_the_agents_turns(one):
    inner = span(5, chat([{"role": "user", "content": "Look."}], CALLS), parent=2, start=21)
    judge = span(6, chat([{"role": "user", "content": "Grade this."}], {"role": "assistant", "content": "9"}))
    assert outline(one(*episode(), span(2, tool()), inner, judge, notes=(notes := []))) == EXPECTED
    assert "sub-agent" in "".join(notes) and "judge" in "".join(notes)


def test_history_may_be_kept_by_the_server_and_the_user_may_repeat_themselves(one):
    assert outline(one(span(1, chat([USER], CALLS)), span(2, chat([RESULT], ANSWER)))) == EXPECTED
    made = one(*(span(at + 1, chat([USER, ANSWER] * at + [USER], ANSWER)) for at in range(3)))
    assert [each["content"] for each in made.messages] == [ASK, DONE] * 3


def test_turns_of_an_earlier_trace_are_context(one):
    made = one(span(1, chat([USER, CALLS, RESULT, ANSWER, {"role": "user", "content": "Thanks."}], ANSWER)))
    assert (len(made.turns), made.calls, made.messages[-2]["content"]) == (1, [], "Thanks.")


def test_a_retry_is_no_turn_and_a_crash_is_unscored(one):
    failed = span(0, chat([USER]), error=f"Bad key {KEY}")
    assert (outline(retried := one(failed, *episode())), retried.stop) == (EXPECTED, None)
    crashed = one(failed, span(9, {"success": 0}, parent=None), success_key="success")
    assert (crashed.stop, crashed.success) == ("error", None) and KEY.encode() not in crashed.to_json()
    assert one(*episode(), span(9, {}, parent=None, error="Max turns (2) exceeded")).stop == "turn_cap"
    assert one(span(1, chat([USER], ANSWER, **{"gen_ai.response.finish_reasons": ["length"]}))).stop == "length"


@pytest.mark.parametrize(
    "attributes",
    [
        {"gen_ai.operation.name": "chat"},
        chat([parts("user", {"type": "text"})], parts("assistant", {"type": "tool_call", "name": "get_order"})),
        chat([USER]),
        {"openinference.span.kind": "LLM", "input.value": "__REDACTED__", "output.value": "__REDACTED__"},
        {"gcp.vertex.agent.llm_request": "{}", "gcp.vertex.agent.llm_response": "{}"},
    ],
)
def test_a_trace_with_no_content_is_named_and_is_no_idle_rollout(one, attributes):
    bare = span(1, attributes, trace="bare")
    with pytest.raises(CallgymError, match=r"trace bare: .* not captured"):
        one(bare)
    assert one(bare, *episode(), notes=(notes := [])).id == "t1" and "trace bare: " in "".join(notes)


def test_messages_cut_off_by_the_attribute_limit_are_named(one):
    with pytest.raises(CallgymError, match="cut off"):
        one(span(1, chat([USER]) | {"gen_ai.output.messages": json.dumps([CALLS])[:50]}))


def test_evaluations_are_components_and_attributes_can_be_named(one):
    result = ("gen_ai.evaluation.result", {"gen_ai.evaluation.name": "right", "gen_ai.evaluation.score.value": 1})
    spans = [*episode(), span(0, {"case": "x", "eval.tone.score": 0.5}, parent=None, events=[result])]
    assert (one(*spans).components, one(*spans).success) == ({"right": 1, "tone": 0.5}, None)
    made = one(*spans, success_key="right", task_key="case")
    assert (made.success, made.task_id) == (True, "x")


def score(name, value, **more):
    return {"traceId": "t1", "name": name, "value": value, "source": "API", "dataType": "NUMERIC", **more}


SCORES = [score("right", 1), score("right", 0, observationId="o1"), score("mood", 0, dataType="CATEGORICAL")]
HEAD = {"id": "t1", "timestamp": "2025-01-01T00:00:00Z", "bookmarked": False, "metadata": '{"task_id": "x"}'}


def stored(row):
    """A row as exports to storage have it."""
    row = {"".join(f"_{each.lower()}" if each.isupper() else each for each in key): row[key] for key in row}
    times = {key: row[key].replace("T", " ").rstrip("Z") for key in row if "time" in key}
    return row | times | {key: json.dumps(row[key]) for key in ("input", "output") if key in row}


@pytest.mark.parametrize(
    "files",
    [
        {"download.json": [{"trace": HEAD | {"scores": SCORES}, "observations": observations()}]},
        {"api.json": [HEAD | {"scores": SCORES, "observations": observations()}]},
        {"pages.jsonl": [{"data": rows, "meta": {}} for rows in (observations(), SCORES, [HEAD])]},
        {
            "observations/1.json": [[*map(stored, observations())]],
            "scores/1.jsonl": [*map(stored, SCORES)],
            "traces/1.jsonl": [stored(HEAD)],
        },
    ],
)
def test_each_way_out_of_langfuse(tmp_path, files):
    for name, rows in files.items():
        saved(tmp_path / name, rows)
    [made] = read(tmp_path)
    assert (outline(made), made.task_id, made.components, made.success) == (EXPECTED, "x", {"right": 1}, None)
    assert read(tmp_path, success_key="right")[0].success is True


def test_one_list_may_hold_the_observations_of_several_traces(tmp_path):
    rows = [each | {"traceId": trace} for trace in "ab" for each in observations()]
    rollouts = read(saved(tmp_path / "all.json", [{"observations": rows}]))
    assert [outline(made) for made in rollouts] == [EXPECTED] * 2


def test_langchains_tools_among_the_messages_are_no_results(tmp_path):
    offer = {"role": "tool", "content": {"type": "function", "function": {"name": "get_order", "parameters": {}}}}
    rows = [each | {"input": [*each["input"], offer]} for each in observations()]
    [made] = read(saved(tmp_path / "rows.jsonl", rows))
    assert (outline(made), [each["function"]["name"] for each in made.tools]) == (EXPECTED, ["get_order"])


def test_no_key_in_a_trace_reaches_an_output(tmp_path, cli):
    secret = {"api_key": KEY, "temperature": 0.5}
    more = {"metadata": secret, "modelParameters": secret, "level": "ERROR", "statusMessage": KEY}
    rows = [each | more for each in observations()]
    rows += [
        observation(1, {"question": ASK, **secret}, DONE, traceId="t2"),
        observation(1, None, None, traceId="t3", **more),
    ]
    saved(tmp_path / "logs" / "langfuse.jsonl", rows)
    attributes = chat([USER], ANSWER, **{"llm.invocation_parameters": secret, "http.request.header.authorization": KEY})
    saved(tmp_path / "logs" / "otlp.jsonl", [export(span(1, attributes, trace="t4"))])
    rollouts = read(tmp_path / "logs")
    assert [made.settings for made in rollouts] == [{"temperature": 0.5}, None, {"temperature": 0.5}]
    printed = cli("audit", tmp_path / "logs", "--json")
    assert printed.json["rollouts"] == 3
    assert KEY not in printed.out + printed.err + "".join(made.to_json().decode() for made in rollouts)
