"""Real instrumentations trace an agent whose model is a mock on loopback. Spans are exported only to memory."""

import json
from contextlib import contextmanager

import openai
import pytest
from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common._log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from callgym import CallgymError
from tests.formats.logs import call, read, saved
from tests.runner.mock_endpoint import mock_endpoint, turns_taken

KEY = "sk-proj-not-for-any-output"
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in ("get_order", "cancel_order")
]
TURNS = [
    {"content": "Looking.", "tool_calls": [call("a", "get_order", id="A1"), call("b", "get_order", id="B2")]},
    {"content": None, "tool_calls": [call("c", "cancel_order", id="A1")]},
    {"content": "It is too late."},
]


def get_order(id: str) -> str:
    return f"{id} is pending"


def cancel_order(id: str) -> str:
    return "Error: too late"


def answer(request):
    message = {"role": "assistant", **TURNS[turns_taken(request)]}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    usage = {"prompt_tokens": 20, "completion_tokens": 7, "total_tokens": 27}
    return 200, {"id": "r", "object": "chat.completion", "model": "tiny", "choices": [choice], "usage": usage}


class Recorder:
    def __init__(self, url, folder):
        self.url, self.folder = url, folder
        self.spans, self.records = InMemorySpanExporter(), InMemoryLogRecordExporter()
        self.tracing, self.logging = TracerProvider(), LoggerProvider()
        self.tracing.add_span_processor(SimpleSpanProcessor(self.spans))
        self.logging.add_log_record_processor(SimpleLogRecordProcessor(self.records))

    @contextmanager
    def instrumented(self, instrumentor):
        instrumentor.instrument(tracer_provider=self.tracing, logger_provider=self.logging)
        try:
            yield
        finally:
            instrumentor.uninstrument()

    def play(self):
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Cancel A1."}]
        span = self.tracing.get_tracer("agent").start_as_current_span("episode")
        with openai.OpenAI(base_url=self.url, api_key=KEY) as client, span:
            for _ in TURNS:
                reply = client.chat.completions.create(model="tiny", messages=messages, tools=TOOLS).choices[0].message
                messages = [*messages, reply.model_dump(exclude_none=True)]
                for each in reply.tool_calls or ():
                    result = globals()[each.function.name](**json.loads(each.function.arguments))
                    messages.append({"role": "tool", "tool_call_id": each.id, "content": result})

    def exports(self):
        """A folder of OTLP with a span in each line and the log records apart, and what the console would show."""
        spans, records = self.spans.get_finished_spans(), self.records.get_finished_logs()
        saved(self.folder / "otlp" / "traces.jsonl", [MessageToDict(encode_spans([span])) for span in spans])
        if records:
            saved(self.folder / "otlp" / "logs.jsonl", [MessageToDict(encode_logs(records))])
        printed = "".join(f"{each.to_json()}\n" for each in (*records, *spans))
        return self.folder / "otlp", saved(self.folder / "console.txt", printed)

    def check(self):
        for path in self.exports():
            [made] = read(path)
            assert [
                (each.turn, each.tool, json.loads(each.arguments), each.result, each.ok) for each in made.calls
            ] == [
                (0, "get_order", {"id": "A1"}, "A1 is pending", True),
                (0, "get_order", {"id": "B2"}, "B2 is pending", True),
                (1, "cancel_order", {"id": "A1"}, "Error: too late", False),
            ]
            spoken = [(each["role"], each["content"]) for each in made.messages if each["role"] != "tool"]
            turns = [("assistant", turn["content"]) for turn in TURNS]
            assert spoken == [("system", "Be brief."), ("user", "Cancel A1."), *turns]
            assert (made.policy, [turn.tokens for turn in made.turns]) == ("tiny", [7] * 3)
            assert KEY.encode() not in made.to_json()
        return made


@pytest.fixture
def recorder(tmp_path):
    with mock_endpoint(answer) as mock:
        yield Recorder(mock.url, tmp_path)


def openinference():
    from openinference.instrumentation.openai import OpenAIInstrumentor

    return OpenAIInstrumentor()


def openllmetry():
    from opentelemetry.instrumentation.openai import OpenAIInstrumentor

    return OpenAIInstrumentor()


def official():
    from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor

    return OpenAIInstrumentor()


@pytest.mark.parametrize("instrumentor", [openinference, openllmetry])
def test_messages_in_attributes(recorder, instrumentor):
    with recorder.instrumented(instrumentor()):
        recorder.play()
    assert [tool["function"]["parameters"] for tool in recorder.check().tools] == [SCHEMA] * 2


def test_messages_in_log_records(recorder, monkeypatch):
    monkeypatch.setenv(CAPTURE, "true")
    with recorder.instrumented(official()):
        recorder.play()
    assert recorder.records.get_finished_logs()
    recorder.check()


def test_by_default_the_official_instrumentation_captures_no_content(recorder, monkeypatch):
    monkeypatch.delenv(CAPTURE, raising=False)
    with recorder.instrumented(official()):
        recorder.play()
    for path in recorder.exports():
        with pytest.raises(CallgymError, match=f"not captured.*{CAPTURE}"):
            read(path)


def test_pydantic_ai_around_an_instrumented_client(recorder):
    from pydantic_ai import Agent
    from pydantic_ai.capabilities import Instrumentation
    from pydantic_ai.models.instrumented import InstrumentationSettings
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    def play():
        model = OpenAIChatModel("tiny", provider=OpenAIProvider(base_url=recorder.url, api_key=KEY))
        tracing = Instrumentation(InstrumentationSettings(tracer_provider=recorder.tracing))
        Agent(model, instructions="Be brief.", tools=[get_order, cancel_order], capabilities=[tracing]).run_sync(
            "Cancel A1."
        )

    play()
    recorder.check()
    alone = len(recorder.spans.get_finished_spans())
    recorder.spans.clear()
    with recorder.instrumented(openinference()):
        play()
    assert len(recorder.spans.get_finished_spans()) == alone + 3
    recorder.check()


def test_langfuses_sdk(recorder):
    """It comes last, since importing its wrapper patches the client for good."""
    import langfuse.openai

    client = langfuse.Langfuse(
        public_key="pk",
        secret_key=KEY,
        base_url=recorder.url,
        tracer_provider=recorder.tracing,
        span_exporter=InMemorySpanExporter(),
    )
    recorder.play()
    client.shutdown()
    assert len(recorder.check().tools) == 2
