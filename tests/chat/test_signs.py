from callgym import Rollout
from callgym.chat.signs import forged_results, unparsed_calls
from tests.chat.test_transcript import ASK, TAGGED, assistant, tool


def test_a_call_left_as_text_is_unparsed_and_one_that_ran_is_not():
    left = Rollout.from_messages([ASK, assistant(TAGGED, tool_calls=None)], task_id="t")
    ran = Rollout.from_messages([ASK, assistant(TAGGED), tool("ok")], task_id="t")
    assert (unparsed_calls(left.messages), unparsed_calls(ran.messages)) == (1, 0)


def test_a_result_in_the_models_turn_is_forged():
    rollout = Rollout.from_messages([ASK, assistant(f"{TAGGED}<tool_response>ok</tool_response>")], task_id="t")
    assert forged_results(rollout.messages) == 1
