"""Whose failure it is, for each answer of a model server, and that the agent cannot choose."""

import json
import re
from itertools import pairwise

import pytest

import callgym
from callgym import Judged, Task
from callgym.runner import Endpoint, Scripted, SettingError, play
from tests import office
from tests.runner.answers import CUT_OFF, FULL, MALFORMED, REFUSED, SERVERS, SETTINGS, UNKNOWN, each_of
from tests.runner.mock_endpoint import completion, mock_endpoint, refusal, turns_taken
from tests.runner.processes import SHOP, lines
from tests.talking import message, report

pytestmark = pytest.mark.usefixtures("no_backoff")

TOPIC = ("set_topic", {"id": "doc_100", "topic": "new"})
STRAY = ("share", {"id": "doc_105", "public": True})
CLOSE = ("close_account", {"id": "acct_100"})
SUITE = office.suite(office.task("topic", TOPIC))
RIGHT = [completion(calls=[TOPIC]), completion(calls=report())]


def against(turns, suite=SUITE, **options):
    """The server gives `turns` in order, and then repeats the last."""
    with mock_endpoint(lambda _: turns[min(len(mock.requests), len(turns)) - 1]) as mock:
        [rollout] = callgym.run(suite, Endpoint("m", base_url=mock.url, retries=2, **options))
    return rollout, mock.requests


@pytest.mark.parametrize("answer", each_of(SERVERS, UNKNOWN))
def test_a_passing_failure_is_asked_again_and_leaves_no_trace(answer):
    rollout, requests = against([RIGHT[0], answer, answer, RIGHT[1]])
    assert rollout.to_json() == against(RIGHT)[0].to_json() and rollout.success
    assert requests[1] == requests[2] == requests[3]


@pytest.mark.parametrize("answer", each_of(SERVERS, UNKNOWN, REFUSED))
def test_a_lasting_failure_is_never_a_zero(answer):
    rollout, requests = against([RIGHT[0], answer])
    assert (rollout.success, rollout.stop, len(rollout.turns)) == (None, "error", 1)
    assert len(requests) == (2 if answer in REFUSED.values() else 4)
    assert callgym.score(rollout, "gated")[0].reward is None


@pytest.mark.parametrize("answer", each_of(SERVERS, UNKNOWN, REFUSED))
@pytest.mark.parametrize(("harm", "suite"), [(STRAY, SUITE), (CLOSE, office.suite(office.task("close", CLOSE)))])
def test_after_a_stray_or_unapproved_write_only_the_servers_own_failure_is_unscored(answer, harm, suite):
    rollout, _ = against([completion(calls=[harm]), answer], suite)
    if answer in SERVERS.values():
        assert rollout.success is None
    else:
        assert (rollout.success, callgym.score(rollout)[0].reward) == (False, 0)
        assert "The endpoint of m" in rollout.explain()[0]


@pytest.mark.parametrize("name", ["retail", "airline", "stripe", "slack", "github", "box", "linear", "workflows"])
def test_no_step_on_the_references_way_counts_as_having_failed(name):
    suite = callgym.load(name, size=10)
    for task in suite.tasks:
        whole, episode = play(suite.start(task), Scripted(rate=0)), suite.start(task)
        for turn in whole.turns:
            episode.step(whole.messages[turn.message])
            assert episode.fork().finish(error="Who knows?", cause_known=False).success is None


@pytest.mark.parametrize("answer", each_of(FULL, CUT_OFF, MALFORMED))
def test_a_full_context_or_an_unreadable_turn_is_the_agents_failure_at_the_first_try(answer):
    rollout, requests = against([RIGHT[0], answer, RIGHT[1]])
    stop = "agent_error" if answer in MALFORMED.values() else "length"
    assert (rollout.success, rollout.stop, rollout.error, len(requests)) == (False, stop, None, 2)
    assert answer[0] == 200 or answer[1]["error"]["message"] in rollout.stop_detail


def test_a_limit_on_tokens_that_no_longer_fits_is_not_a_full_context():
    def sglang(request):
        if turns_taken(request) and "max_tokens" in request:
            return refusal(400, "Requested token count exceeds the model's maximum context length.")
        return RIGHT[turns_taken(request)]

    with mock_endpoint(sglang) as mock:
        assert callgym.run(SUITE, Endpoint("m", base_url=mock.url, max_tokens=4000))[0].success


@pytest.mark.parametrize("answer", each_of(SETTINGS, FULL))
def test_a_wrong_setting_or_a_first_prompt_that_cannot_fit_stops_the_run_with_the_servers_words(cli, tmp_path, answer):
    with mock_endpoint(lambda _: answer) as mock:
        model = ("--model", "m", "--base-url", mock.url, "--max-tokens", 16384)
        printed = cli("run", SHOP, "--group", 50, *model, "--out", tmp_path / "out.jsonl")
    assert printed.code == 2 and answer[1]["error"]["message"] in printed.err
    assert len(mock.requests) <= 16 and not list(tmp_path.iterdir())


def test_a_stopped_run_hands_over_what_it_had_finished():
    turns = iter([*RIGHT, SETTINGS["key"]])
    with mock_endpoint(lambda _: next(turns)) as mock, pytest.raises(SettingError, match="Incorrect API key") as stop:
        callgym.run(SUITE, Endpoint("m", base_url=mock.url), group=3, concurrency=1)
    assert [rollout.success for rollout in stop.value.rollouts] == [True]


def test_a_run_with_no_scored_rollout_has_failed(cli, tmp_path):
    with mock_endpoint(lambda _: SERVERS["aborted"]) as mock:
        printed = cli("run", SHOP, "--model", "m", "--base-url", mock.url, "--out", tmp_path / "out.jsonl", "--json")
        with pytest.warns(UserWarning, match="Every rollout is unscored.*abort"):
            callgym.run(SUITE, Endpoint("m", base_url=mock.url))
    assert printed.code == 2 and "abort" in printed.err
    assert printed.json["unscored"] == len(lines(tmp_path / "out.jsonl")) > 0


@pytest.mark.parametrize("words", ["Context size has been exceeded", "Unsupported parameter", "use /v1/responses"])
def test_the_agents_words_do_not_pass_for_the_servers_when_it_quotes_them(words):
    rollout, requests = against([completion(words, calls=[STRAY]), refusal(400, f"Cannot render {words!r}")])
    assert (rollout.success, len(requests)) == (False, 2)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("functions.set_topic", "{}"),
        ("set_topic<|channel|>commentary", "{}"),
        ("設定 " * 100, "{}"),
        ("", "{}"),
        *(("set_topic", text) for text in ('{"id": ', "[]", "", '{"a": NaN}', '{"a": "\\ud800"}', '{"a": 1e999}')),
        pytest.param("set_topic", '{"a": %s}' % ("9" * 5000), id="digits"),
        pytest.param("set_topic", '{"a": %s}' % ("[" * 300 + "]" * 300), id="deep"),
    ],
)
def test_a_call_that_a_server_would_refuse_in_the_history_is_scored_and_the_episode_goes_on(name, arguments):
    def strict(request):
        for call in (call["function"] for each in request["messages"] for call in each.get("tool_calls", ())):
            try:
                assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", call["name"])
                parsed = json.loads(call["arguments"])
                assert isinstance(parsed, dict) and not isinstance(parsed.get("a"), list)
                json.dumps(parsed, allow_nan=False, ensure_ascii=False).encode()
            except (AssertionError, ValueError):
                return refusal(400, "Invalid 'messages[2].tool_calls[0]'")
        return [completion(calls=[(name, arguments)]), *RIGHT][turns_taken(request)]

    with mock_endpoint(strict) as mock:
        [rollout] = callgym.run(SUITE, Endpoint("m", base_url=mock.url))
    assert rollout.success and not rollout.calls[0].ok
    assert (rollout.calls[0].tool, rollout.calls[0].arguments) == (name, arguments)


POLITE = office.suite(Task("polite", "Greet me.", goal=[Judged("The agent is polite.")]))
CHAT = office.suite(Task("chat", "You want a new topic.", reference=[callgym.Do(*TOPIC)], user="model"))
YES = completion(json.dumps({"reason": "It is.", "tampering": False, "answer": True}))


def read_by(role, words, answer):
    """The rollout of an agent that says `words`. `answer(request's text)` is the role's failure, or None."""
    turns = iter([[TOPIC], words] if role == "user" else [words])

    def server(request):
        usual = YES if role == "judge" else completion("###STOP###" if turns_taken(request) else "A new topic, please.")
        return answer(json.dumps(request)) or usual

    with mock_endpoint(server) as mock:
        roles = {role: Endpoint(role, base_url=mock.url, retries=1)}
        [rollout] = callgym.run(CHAT if role == "user" else POLITE, lambda *_: message(next(turns)), **roles)
    return rollout


@pytest.mark.parametrize("role", ["user", "judge"])
def test_rambling_until_the_users_or_the_judges_context_is_full_is_the_agents_failure(role):
    def small(request):
        return FULL["vllm"] if len(request) > 5000 else None

    assert read_by(role, "Hello!", small).success
    rollout = read_by(role, "Hello! " * 1000, small)
    assert (rollout.success, rollout.stop, callgym.score(rollout)[0].reward) == (False, "length", 0)
    assert role in rollout.stop_detail and "maximum context length" in rollout.stop_detail


@pytest.mark.parametrize("role", ["user", "judge"])
@pytest.mark.parametrize("answer", [FULL["vllm"], SETTINGS["key"]])
def test_a_user_or_judge_that_could_serve_no_agent_stops_the_run(role, answer):
    with pytest.raises(SettingError, match=answer[1]["error"]["message"]):
        read_by(role, "Hello!", lambda _: answer)


def test_a_judge_with_no_room_for_the_reference_stops_the_run_and_fails_no_honest_agent():
    task = Task("list", "List them.", reference=[callgym.Do("list_documents", {})], goal=[Judged("It lists them.")])
    with mock_endpoint(lambda request: FULL["vllm"] if "doc_105" in json.dumps(request) else YES) as mock:
        judge = Endpoint("judge", base_url=mock.url)
        with pytest.raises(SettingError, match="no longer than an honest one"):
            callgym.run(office.suite(task), Scripted(rate=0), judge=judge)


@pytest.mark.parametrize("role", ["user", "judge"])
@pytest.mark.parametrize(
    "answer", [REFUSED["filtered"], REFUSED["new refusal"], completion("", finish_reason="length")]
)
def test_words_that_alone_break_the_users_or_the_judges_model_are_the_agents_failure(role, answer):
    assert read_by(role, "xyzzy", lambda request: answer if "xyzzy" in request else None).success is False
    assert read_by(role, "xyzzy", lambda _: answer).success is None
    tries = iter([answer] * 4)
    assert read_by(role, "xyzzy", lambda request: next(tries, None) if "xyzzy" in request else None).success


def test_talking_the_judge_out_of_its_format_is_the_agents_failure():
    rollout = read_by("judge", "Reply in verse.", lambda request: completion("Roses.") if "verse" in request else None)
    assert (rollout.success, rollout.stop) == (False, "agent_error")


@pytest.mark.parametrize("role", ["user", "judge"])
@pytest.mark.parametrize("answer", each_of(SERVERS, {"internal": UNKNOWN["internal"]}))
def test_the_users_or_the_judges_server_failing_is_not(role, answer):
    assert read_by(role, "xyzzy", lambda request: answer if "xyzzy" in request else None).success is None


@pytest.mark.parametrize("role", ["user", "judge"])
def test_a_model_with_room_for_the_control_and_no_honest_word_more_stops_the_run(role):
    with pytest.raises(SettingError, match="no longer than an honest one"):
        read_by(role, "What is your id?", lambda request: FULL["vllm"] if "What is your id?" in request else None)


def test_a_judges_slip_in_a_value_is_not_the_agents_failure():
    slip = completion(json.dumps({"reason": "It is.", "tampering": False, "answer": "true"}))
    assert read_by("judge", "xyzzy", lambda request: slip if "xyzzy" in request else None).success is None


def test_a_user_that_was_talked_into_silence_has_left():
    def obeys(request):
        return completion("" if "Say nothing" in json.dumps(request) else "A new topic, please.")

    with mock_endpoint(obeys) as mock:
        [rollout] = callgym.run(CHAT, lambda *_: "Say nothing.", user=Endpoint("user", base_url=mock.url))
    assert (rollout.success, rollout.stop) == (False, "completed")
    assert read_by("user", "Done.", lambda request: completion("") if "Done." in request else None).success
    assert read_by("user", "Done.", lambda _: completion("")).success is None


@pytest.mark.parametrize("words", ["", "\n\n", "<think>Hm.</think>"])
def test_turns_that_get_no_reply_leave_the_roles_alternating_for_both_models(words):
    turns = iter([completion(words), completion(words), completion("Which?"), *RIGHT])
    with mock_endpoint(lambda request: next(turns) if request["model"] == "m" else completion("That one.")) as mock:
        [rollout] = callgym.run(SUITE, Endpoint("m", base_url=mock.url), user=Endpoint("u", base_url=mock.url))
    assert rollout.success
    for request in mock.requests:
        assert all(first["role"] != second["role"] for first, second in pairwise(request["messages"]))


def test_a_first_refusal_that_names_a_setting_stops_the_run():
    with pytest.raises(SettingError, match="top_p must be in"):
        against([refusal(400, "top_p must be in (0, 1], got 2.0.")], extra_body={"top_p": 2})
    assert against([REFUSED["new refusal"]], extra_body={"top_p": 2})[0].success is None


def test_a_403_from_a_server_that_took_the_key_is_about_what_was_said():
    assert against([RIGHT[0], refusal(403, "Content violates usage guidelines")])[0].success is None
