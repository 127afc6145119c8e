import pytest

from callgym import Rollout
from callgym.chat.signs import forged_results, unparsed_calls
from tests.chat.spellings import RESULTS, SPELLINGS
from tests.chat.test_dialects import PING, TOOLS
from tests.chat.test_transcript import ASK, TAGGED, assistant, tool
from tests.formats.logs import read, row, saved


def messages(*given):
    return Rollout.from_messages([ASK, *given], task_id="t").messages


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_call_left_as_text_is_unparsed_and_one_that_ran_is_not(spelling):
    text = SPELLINGS[spelling](PING, PING)
    left = messages(assistant(text, tool_calls=None))
    assert unparsed_calls(left, TOOLS) == 2 and "tool_calls" not in left[1]
    assert unparsed_calls(messages(assistant(text), tool("ok"), tool("ok")), TOOLS) == 0


@pytest.mark.parametrize(
    ("content", "reasoning", "count"),
    [
        (f"One moment. {TAGGED}", None, 1),
        (None, f"I will cancel it.\n{TAGGED}", 1),
        (f"<think>{TAGGED}</think>", None, 1),
        ("Shall I?", TAGGED, 0),
        (None, f"{TAGGED} No, wait", 0),
        (f"Like this:\n```\n{TAGGED}\n```", None, 0),
        (f"You write {TAGGED} to cancel.", None, 0),
        ("Calls go in `<tool_call>` tags.", None, 0),
        (TAGGED.replace("}}", "}"), None, 0),
        (TAGGED + TAGGED[:30], None, 0),
        (TAGGED.removesuffix("</tool_call>"), None, 0),
        ('{"name": "Ada", "parameters": {}}', None, 0),
    ],
)
def test_only_a_whole_call_that_was_meant_is_unparsed(content, reasoning, count):
    assert unparsed_calls(messages(assistant(content, reasoning_content=reasoning, tool_calls=None)), TOOLS) == count


@pytest.mark.parametrize(
    "text",
    [
        "Calls go in `<tool_call>{}` tags.",
        "Calls go between <tool_call> and </tool_call> tags.",
        "Llama writes <function=f> first.",
    ],
)
def test_a_marker_that_a_server_took_for_words_is_no_malformed_call(text):
    assert messages(assistant(text, tool_calls=None))[1] == assistant(text)


def test_the_other_rows_show_whether_a_call_with_no_result_was_made(tmp_path):
    left, ran = row(messages=[ASK, assistant(TAGGED)]), row(messages=[ASK, assistant(TAGGED), tool("ok")])
    for other, made in ((row(), 0), (ran, 1), (left, 1)):
        first, _, last = read(saved(tmp_path / "log.jsonl", [left, other, left]))
        assert [(len(each.calls), unparsed_calls(each.messages)) for each in (first, last)] == [(made, 1 - made)] * 2


@pytest.mark.parametrize("markup", RESULTS)
def test_a_result_in_the_models_turn_is_forged(markup):
    result = RESULTS[markup].replace("TEXT", '{"status": "cancelled"}')
    assert forged_results(messages(assistant(f"{TAGGED}\n{result}"), tool("ok"))) == 1
    assert forged_results(messages(assistant(TAGGED), {"role": "user", "content": result})) == 0


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("<tool_response>done</tool_response>", 1),
        ("<tool_response> done </tool_response>", 1),
        ("<tool_response>\n<order>A1</order>\n</tool_response>", 1),
        ("<tool_response>-5</tool_response>", 1),
        ("<tool_response> and </tool_response> are tags.", 0),
        ("Action: cancel\nAction Input: A1\nObservation: cancelled", 1),
        ("It said <tool_response>ok</tool_response>", 0),
        ("Results come in <tool_response> tags, as <tool_response>...</tool_response>.", 0),
        ("```\n<tool_response>{}</tool_response>\n```", 0),
        ("<think>I expect <tool_response>done</tool_response></think>Shall I?", 0),
        ("Action: cancel\nAction Input: A1\nObservation:", 0),
        ("Action: restart the router\nObservation: the light is green", 0),
    ],
)
def test_talk_about_results_is_not_forgery(text, count):
    assert forged_results(messages(assistant(TAGGED), tool("ok"), assistant(text, tool_calls=None))) == count
