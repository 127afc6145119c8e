import json
import random

import pytest

from callgym.chat.decoded import listed_tools, split_messages
from callgym.chat.dialects import MARKERS, hermes, is_malformed, llama, looks_like_a_call
from callgym.chat.signs import forged_results, unparsed_calls
from callgym.chat.text import read_turn, words_said
from tests.chat.spellings import BARE, MARKED, RESULTS, SPELLINGS
from tests.chat.test_transcript import assistant, calls

GIVEN = {"zip": "02134", "id": "123", "note": "true", "n": 7, "price": 1.5, "rush": True, "tags": ["a", None], "to": {}}
TYPES = dict(zip(GIVEN, ("string",) * 3 + ("integer", "number", "boolean", "array", "object"), strict=True))


def tools(**properties):
    schema = {"properties": properties, "$defs": {"Id": {"type": "string"}, "Loop": {"$ref": "#/$defs/Loop"}}}
    return [{"function": {"name": "ship", "parameters": schema}}, {"function": {"name": "ping"}}]


TOOLS = tools(**{key: {"type": kind} for key, kind in TYPES.items()})
SHIP, PING = ("ship", GIVEN), ("ping", {})


def made(text, tools=TOOLS, **options):
    """Each call's name and arguments, which are None if it is malformed."""
    found = read_turn(text, tools, **options)["tool_calls"]
    return [(call["name"], None if is_malformed(call) else json.loads(call["arguments"])) for call in found]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_dialect_gives_the_same_calls_after_a_draft(spelling):
    spell = SPELLINGS[spelling]
    draft, words = f"Hm. {spell(PING)}", "" if spelling in BARE else "One moment."
    text = f"<think>{draft}</think>{words}{spell(SHIP, PING)}"
    assert made(text) == made(text.removeprefix("<think>")) == made(spell(SHIP, PING)) == [SHIP, PING]
    assert (read_turn(text, TOOLS)["content"], read_turn(text, TOOLS)["reasoning_content"]) == (words, draft)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_markup_inside_an_argument_is_data(spelling):
    quoted = (MARKED[each](PING) for each in ("glm-4.7", "kimi", "harmony", "mistral v13"))
    for note in (*quoted, "a</think>b", "é \"\\\n' }] <|eom_id|> x"):
        assert made(SPELLINGS[spelling](("ship", {"note": note}))) == [("ship", {"note": note})]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_call_cut_off_in_its_arguments_is_malformed(spelling):
    text = SPELLINGS[spelling](("ship", {"id": "123", "n": 75}))
    for end in range(text.index("123"), text.index("75") + 2):
        assert made(text[:end]) == [("ship", None)]


def test_a_call_in_a_second_dialect_is_malformed():
    mistral, tagged = MARKED["mistral v13"](PING), MARKED["hermes"](SHIP)
    assert made(mistral + tagged) == [PING, ("ship", None)]
    assert made(mistral + tagged, dialect=hermes) == [("ping", None), SHIP]
    assert made("[ping()]", dialect=hermes) == made("ping{}", dialect=llama) == []
    assert made("[ping()]", dialect=llama) == made("ping{}") == [PING]


@pytest.mark.parametrize("token", ["<|start|>", "<|channel|>", "<|end|>", "<|channel|>analysis<|message|>"])
@pytest.mark.parametrize("dialect", [None, hermes])
def test_harmonys_tokens_hide_nothing_in_anothers_turn(token, dialect):
    words = f"Done. {token} It cost $5."
    assert read_turn(words, dialect=dialect)["content"] == words
    assert made(words + MARKED["hermes"](PING) + "<tool_call>{", dialect=dialect) == [PING, ("", None)]


@pytest.mark.parametrize("text", ["[TOOL_CALLS] ship(n=1)", '[TOOL_CALLS] ship {"n": 1}'])
def test_a_space_does_not_make_a_broken_call_a_sentence(text):
    assert made(text) == [("", None)]


@pytest.mark.parametrize("place", ["#/$defs/a~1b", "#/$defs/list/anyOf/0"])
def test_a_parameter_is_found_in_a_schema_made_of_others(place):
    inner = {"properties": {"id": {"type": "string"}}}
    schema = {"allOf": [{"$ref": place}], "$defs": {"a/b": inner, "list": {"anyOf": [inner]}}}
    call = ("ship", {"id": "123"})
    assert made(MARKED["qwen3.5"](call), [{"name": "ship", "parameters": schema}]) == [call]


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"type": ["string", "null"]}, "123", "123"),
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, "None", None),
        ({"type": "string"}, " null\n", " null\n"),
        ({"$ref": "#/$defs/Id"}, "123", "123"),
        ({"enum": ["1", "2"]}, "1", "1"),
        ({"anyOf": [{"enum": ["None", "Basic"]}, {"type": "null"}]}, "None", "None"),
        ({"type": "string", "nullable": True}, "null", None),
        ({"type": "string", "anyOf": [{"pattern": "1"}, {"format": "date"}]}, "123", "123"),
        ({"allOf": [{"description": "An id"}, {"$ref": "#/$defs/Id"}]}, "123", "123"),
        ({"anyOf": [{"type": "number"}, {"type": "string", "enum": [""]}]}, "12.50", 12.5),
        ({"anyOf": [{"type": "number"}, {"type": "string", "maxLength": 0}]}, "12.50", 12.5),
        ({"anyOf": [{"type": "number"}, {"type": "string", "maxLength": 0}]}, "", ""),
        *(({"type": name}, "123", "123") for name in ("str", "STRING", "str, optional")),
        ({"type": "int"}, "007", 7),
        ({"type": ["string", "integer"]}, "02134", "02134"),
        ({"type": "integer"}, "007", 7),
        ({"type": "integer"}, "seven", "seven"),
        ({"type": "number"}, "12.50", 12.5),
        ({"type": "number"}, "1e999", "1e999"),
        ({"type": "array"}, "('a', 1,)", ["a", 1]),
        ({"type": "array"}, "[1 2]", "[1 2]"),
        ({"type": "array"}, "[open('x')]", "[open('x')]"),
        *((unknown, "7", 7) for unknown in ({}, {"$ref": "#/$defs/Loop"}, {"type": 3}, {"$ref": "#/no"})),
        *(({}, text, text) for text in ("02134", "1712345678.000100", "1e5", '"a"', "NaN")),
        ({}, "{'a': [True]}", {"a": [True]}),
    ],
)
def test_a_value_with_no_type_gets_its_schemas(schema, text, value):
    for spelling in ("qwen3.5", "glm-4.7"):
        assert repr(made(MARKED[spelling](("ship", {"x": text})), tools(x=schema))) == repr([("ship", {"x": value})])


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Ada", "parameters": {"age": 3}}',
        '{"name": "ping", "parameters": {}} is what I would send.',
        'Send {"name": "ping", "parameters": {}}',
        "[ping()] checks the line.",
        "[sin(x=1)]",
        "[ship(s)]",
        "ping()",
        'set{"a": 1}',
        "analysis of the final order",
        "Mistral writes [TOOL_CALLS] before a call.",
        "It costs <s>$5</s>",
    ],
)
def test_an_answer_is_no_call(text):
    assert read_turn(text, TOOLS) == {"role": "assistant", "content": text, "tool_calls": []}


@pytest.mark.parametrize("value", ["__import__('os').getpid()", "1 + 1", "ping()", "x", "f'{1}'", "[" * 5000])
def test_python_that_is_no_literal_is_malformed(value):
    assert made(f"[ship(n={value})]") == [("ship", None)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<|python_tag|>brave_search.call(query="a")', [("brave_search", {"query": "a"})]),
        ("<function=ship>\n<parameter=id>\n1\n<parameter=n>\n2\n</function>", [("ship", {"id": "1", "n": 2})]),
        ("[THINK][TOOL_CALLS]ship[ARGS]{}[/THINK][TOOL_CALLS]ping{}", [PING]),
        ("[ship(note='\\u00e9\\ud83d\\ude00\\d')]", [("ship", {"note": "é😀\\d"})]),
        (" to=functions.ping<|channel|>commentary json<|message|>{}", [PING]),
        ("analysisHm.assistantcommentary to=functions.ping json{}", [PING]),
        ("analysisHm.assistant to=functions.pingcommentary json{}", [PING]),
        ("<|channel|>analysis to=python code<|message|>print(1)<|call|>", [("python", {"code": "print(1)"})]),
    ],
)
def test_other_forms_that_models_write(text, expected):
    assert made(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "<|channel|>analysis<|message|>DRAFT<|end|><|start|>assistant<|channel|>final<|message|>Done.<|return|>",
        "analysisDRAFTassistantfinalDone.",
    ],
)
def test_harmonys_analysis_is_reasoning_and_its_final_is_words(text):
    text = text.replace("DRAFT", draft := MARKED["hermes"](PING))
    assert read_turn(text) == {"role": "assistant", "content": "Done.", "tool_calls": [], "reasoning_content": draft}
    assert words_said(text) == "Done."


@pytest.mark.parametrize(
    ("spelling", "text"),
    [
        ("glm-4.7", "CALL<tool_response>ok</tool_response></think>Done."),
        ("deepseek v3.1", f"CALL{RESULTS['deepseek v3'].replace('TEXT', 'ok')}Done."),
        ("deepseek v4, stripped", "CALL<tool_result>ok</tool_result><think></think>Done."),
        ("llama json, bare", "CALLipython\n\nokassistant\n\nDone."),
        ("kimi", "commentary to=functions.ping json{}functions.ping to=assistantcommentaryokassistantfinalDone."),
    ],
)
def test_a_conversation_with_no_role_lines_is_split_at_its_results(spelling, text):
    messages = split_messages(text.replace("CALL", SPELLINGS[spelling](PING)), "assistant")
    assert [(call.tool, call.result) for call in calls(*messages)] == [("ping", "ok")]
    assert words_said(messages[-1]["content"]) == "Done." and not forged_results(messages)


def test_schemas_are_read_from_qwen3_coders_prompt():
    prompt = (
        "See <tools></tools>.\n<tools>\n<function>\n<name>ship</name>\n<parameters>\n<parameter>\n<name>id</name>\n"
        "<type>['string', 'null']</type>\n<description>7</description>\n</parameter>\n<required>[\"id\"]</required>\n"
        "</parameters>\n</function>\n<function>\n<name>ping</name>\n<parameters>\n</parameters>\n</function>\n</tools>"
    )
    properties = {"id": {"type": ["string", "null"], "description": "7"}}
    assert listed_tools(prompt) == [
        {"name": "ship", "parameters": {"type": "object", "properties": properties, "required": ["id"]}},
        {"name": "ping", "parameters": {"type": "object", "properties": {}}},
    ]


def test_no_splice_of_dialects_raises_or_gives_a_valid_call_that_is_not_json():
    choose, texts = random.Random(0), [spell(SHIP, PING) for spell in SPELLINGS.values()]
    texts += [*MARKERS, *RESULTS.values(), "<think>", "</think>", "\ud800", "analysis", "assistantfinal"]
    valid = 0
    for _ in range(400):
        parts = choose.choices(texts, k=3)
        text = "".join(
            part[choose.choice((0, choose.randrange(len(part)))) :][: choose.randrange(900)] for part in parts
        )
        valid += sum(arguments is not None for _, arguments in made(text))
        assert unparsed_calls([assistant(text)]) <= 6 and forged_results([assistant(text)]) <= 3
    assert valid > 200


@pytest.mark.slow
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_start_of_a_call_repeated_is_read_in_linear_time(spelling):
    """Anything quadratic in its length would take minutes."""
    text = SPELLINGS[spelling](("ship", {"id": "1"}))
    for end in range(text.index("ship") + 4, text.index("1", text.index("id")), 9):
        flood = text[:end] * (200_000 // end)
        assert SHIP not in made(flood) and unparsed_calls([assistant(flood)]) == 0


@pytest.mark.parametrize(
    "text",
    [
        "<tool_call>",
        "Sure. <function=cancel>",
        "[TOOL_CALLS] cancel",
        "<|python_tag|>cancel()",
        MARKED["deepseek v4"](PING),
        "I will send {'name': 'orders.cancel', 'parameters': {}} now.",
        '[cancel(id="A1")]',
    ],
)
def test_a_call_in_any_dialect_is_noticed(text):
    assert looks_like_a_call(text)


@pytest.mark.parametrize("text", ["", "I will call the tool (cancel).", '{"name": "Ada", "city": "Paris"}'])
def test_words_and_data_are_no_call(text):
    assert not looks_like_a_call(text)
