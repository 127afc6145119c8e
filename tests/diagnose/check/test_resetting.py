"""A check of wrapped functions whose `reset` misses something."""

import pytest

import callgym
from callgym import CallgymError, Do, Suite, Task
from callgym.diagnose.check import check

IDS = [f"id_{number}" for number in range(9)]
both = pytest.mark.parametrize("checker", [check, callgym.check_contract])


def office(restored):
    """A suite that deletes one note, and the state, of which `reset` puts back the collections named."""
    state = {name: {id: {} for id in IDS} for name in ("notes", "files")}

    def delete_note(note_id: str):
        """Delete a note."""
        del state["notes"][note_id]

    def delete_file(file_id: str):
        """Delete a file."""
        del state["files"][file_id]

    def reset():
        state.update({name: {id: {} for id in IDS} for name in restored})

    service = callgym.wrap("office", [delete_note, delete_file], reset=reset, snapshot=lambda: state)
    return Suite(
        "office", service, [Task("t", "Delete it.", reference=[Do("delete_note", {"note_id": "id_0"})])]
    ), state


@both
def test_check_on_wrapped_functions_whose_reset_misses_something_stops_before_any_call_is_made_up(checker):
    suite, state = office(["files"])
    with pytest.raises(CallgymError, match=r"reset did not undo the calls of the last episode: office\.notes id_0"):
        checker(suite)
    assert list(state["notes"]) == IDS[1:]


@both
def test_so_does_a_reference_whose_change_was_made_for_good_earlier(checker):
    suite, state = office([])
    del state["notes"]["id_0"]
    with pytest.raises(CallgymError, match=r"No reference changes.*delete_note fails"):
        checker(suite)
    assert (list(state["notes"]), list(state["files"])) == (IDS[1:], IDS)


@both
def test_what_no_reference_touches_loses_one_call_at_most(checker):
    suite, state = office(["notes"])
    with pytest.raises(CallgymError, match=r"reset did not undo the calls.*office\.files"):
        checker(suite)
    assert len(state["files"]) == len(IDS) - 1


@both
def test_a_change_to_another_service_proves_nothing(checker):
    def add(data):
        data["count"] += 1

    suite, state = office([])
    services = [*suite.services.values(), callgym.wrap("other", [add], state={"count": 0})]
    with pytest.raises(CallgymError, match="No reference changes what the snapshot of office shows"):
        checker(Suite("both", services, [Task("t", "Add.", reference=[Do("add", {})])]))
    assert (list(state["notes"]), list(state["files"])) == (IDS, IDS)


def test_without_a_check_no_episode_starts_with_its_goal_already_met():
    suite, _ = office(["files"])
    for _ in range(2):
        with pytest.raises(CallgymError, match=r"reset did not undo.*office\.notes id_0"):
            suite.start("t")


@both
def test_a_whole_reset_passes(checker):
    assert checker(office(["notes", "files"])[0]).findings == []
