import pytest

import callgym
from tests.paths import ROOT

LIBRARY = ROOT / "examples" / "library"


@pytest.mark.parametrize("suite", [f"{LIBRARY}/library.py:suite", LIBRARY / "tasks.yaml"], ids=["python", "yaml"])
def test_the_library_example_runs_checks_and_replays(cli, suite, tmp_path):
    out = tmp_path / "rollouts.jsonl"
    ran = cli("run", suite, "--group", 16, "--out", out, "--json").json
    assert ran["unscored"] == 0 and 0 < ran["success_rate"] < 1
    checked = cli("check", suite, "--json").json
    assert (checked["findings"], checked["notes"]) == ([], [])
    assert "--suite" in cli("replay", out).err
    assert cli("replay", out, "--suite", suite, "--json").json["verdicts_agreed"] == ran["rollouts"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("reference: [{call: lend_book, arguments: {member_id: m_17, bookid: b_52}}]", "call of lend_book fails"),
        ("reference: [{call: lend_book, arguments: {member_id: m_17, book_id: b_99}}]", "call of lend_book fails"),
        ("goal: [{not_called: lend_book, arguments: {bookid: b_99}}]", "Did you mean 'book_id'"),
        ("goal: [{outcome: done}], user: {consents: [lend]}", "consents to 'lend', which is no tool"),
    ],
)
def test_a_typo_that_would_invert_a_verdict_is_refused_on_loading(tmp_path, fields, message):
    with pytest.raises(callgym.CallgymError, match=message):
        library_task(tmp_path, fields)


def test_a_number_may_have_a_rival_in_words(tmp_path):
    suite = library_task(tmp_path, "goal: [{said: 21, rivals: [two weeks, 14]}]")
    verdicts = [suite.start("t").finish(text).success for text in ("21 days.", "21 days, or two weeks.")]
    assert verdicts == [True, False]


def library_task(folder, fields):
    path = folder / "tasks.yaml"
    path.write_text(f"services: {LIBRARY}/library.py:service\ntasks:\n  - {{id: t, instruction: Hi, {fields}}}\n")
    return callgym.load(path)
