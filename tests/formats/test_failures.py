import pytest

from callgym import CallgymError
from tests.chat.test_transcript import ASK, assistant, tool
from tests.formats.logs import call, read, row, saved

RESULTS = [
    tool("API request failed: Failed to execute action: order_not_found"),
    tool("Error: no such order"),
    tool("Sorry, that order is locked."),
    tool("Could not reach the bank", is_error=True),
    tool("Could not be happier", is_error=False),
]


@pytest.fixture
def log(tmp_path):
    rows = [row(messages=[ASK, assistant(tool_calls=[call("1", "cancel")]), result]) for result in RESULTS]
    return saved(tmp_path / "log.jsonl", rows)


def test_the_guess_of_failures_is_printed_without_the_results_or_the_flagged_calls(log):
    found = read(log, notes := [], writes=["cancel"])
    assert [made.calls[0].ok for made in found] == [False, False, True, False, True]
    assert notes == [
        'Guessed from how their results begin that these calls failed: 1 like "Request failed", 1 like "Error". '
        "If others failed too, name text that their results hold with `failure_signs=`."
    ]


def test_the_user_names_other_signs(log):
    found = read(log, notes := [], writes=["cancel"], failure_signs=["is locked", "API request", ".*"])
    assert [made.calls[0].failure for made in found] == ["rejected"] * 4 + [None]
    assert notes == ["`failure_signs=` names text that is in no result of the logs: .*."]
    with pytest.raises(CallgymError, match="not blank"):
        read(log, failure_signs=[""])
