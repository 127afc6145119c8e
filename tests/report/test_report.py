import json
import re
from html.parser import HTMLParser

import pytest

import callgym
from callgym.report import assets
from callgym.rollout import GoalCheck, Turn
from tests.diagnose.audit.planted import conversation, population, rollout
from tests.report.logs import MARKUP, TERMINAL, Contents, saying


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def hostile_report(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    callgym.audit(saying(MARKUP)).write_html(path)
    return path


def test_markup_in_a_log_stays_text_and_no_key_is_shown(hostile_report):
    contents = Contents(hostile_report)
    parsed = Parsed(contents.html)
    assert MARKUP in parsed.text
    # The last is no module, so the browser tests fail on any `await` outside a function.
    assert [given.get("type") for tag, given in parsed.tags if tag == "script"] == [*["text/plain"] * 3, None]
    assert not any(name.startswith("on") for _, attributes in parsed.tags for name in attributes)
    assert "sk-not-for-output" not in "".join([contents.html, *contents.texts])


def test_the_report_needs_no_network_and_allows_none(hostile_report):
    tags = [attributes for _, attributes in Parsed(hostile_report.read_text(encoding="utf-8")).tags]
    assert all(each["href"].startswith(("#", "data:")) for each in tags if "href" in each)
    assert not any("src" in each for each in tags)
    [policy] = [each["content"] for each in tags if "http-equiv" in each]
    assert policy.startswith("default-src 'none';") and "unsafe" not in policy


def test_a_text_that_repeats_is_stored_once(hostile_report):
    contents = Contents(hostile_report)
    assert len(contents.holds) == 20
    assert json.loads(contents.texts[2]).count(MARKUP) == 1
    assert {contents.rollout(at)["messages"][0]["text"] for at in contents.holds} == {MARKUP}


def test_no_two_of_the_scripts_modules_declare_one_name():
    names = re.findall(r"^(?:async function|function|const|let) (\w+)", assets.script(), re.MULTILINE)
    assert len(names) == len(set(names)) > 100


def test_a_failure_with_no_state_says_which_write_differs(tmp_path, cli):
    goal = [GoalCheck("state", "the database is as the reference leaves it", False)]
    wrong = rollout("a", False, write={"order": "first", "colour": "blue"}, stray=True, goal=goal)
    callgym.write([wrong, rollout("b", False, write=None)], log := tmp_path / "log.jsonl")
    assert wrong.explain() == ["failed: expected that the database is as the reference leaves it, but that is not so"]
    out = cli("show", log).out
    assert 'expected set_order with colour = "red", but it was called with colour = "blue"' in out
    assert 'expected no such call to delete_order, but it was called with order = "second"' in out
    assert 'colour = "red", but that call was never made' in cli("show", log, "b").out


@pytest.mark.parametrize(
    ("shapes", "sentence"),
    [
        ([(1, 1)] * 3, "is 0.50. The median success has 1 seen and 2 needed."),
        (
            [(1, 1), (1, 2), (2, 1)],
            "is 0.50. Each success has its own ratio, so this is not the median seen (1) over the median needed (3).",
        ),
    ],
)
def test_the_densitys_figures_add_up_or_say_why_they_do_not(shapes, sentence):
    def success(writes, reads):
        calls = [("get_order", {"page": at}, f'{{"id": "order_{at}_id"}}') for at in range(reads)]
        calls += [
            ("set_order", {"at": at, "ids": [f"order_{n}_id" for n in range(reads)]}, "ok") for at in range(writes)
        ]
        return conversation("t", True, calls, reference=None)

    assert sentence in str(callgym.audit([success(*shape) for shape in shapes]))


def test_a_log_with_no_verdicts_still_gets_a_report(tmp_path):
    callgym.audit([rollout("a", None)]).write_html(path := tmp_path / "new" / "report.html")
    assert "needs a verdict for each rollout" in path.read_text(encoding="utf-8")


def test_escapes_and_markup_do_nothing_in_the_terminal(tmp_path, cli):
    callgym.write(saying(TERMINAL), path := tmp_path / "log.jsonl")
    for text in (cli("audit", path, "--full").out, str(callgym.audit(path))):
        assert "[bold red]shout[/]" in text
        assert not {"\x1b", "\x07"} & set(text)
        assert "sk-not-for-output" not in text


def test_the_library_gives_the_commands_document(tmp_path, cli):
    callgym.write(population(0, tasks=12), path := tmp_path / "log.jsonl")
    document = cli("audit", path, "--reward", "gated", "--json").json
    result = callgym.audit(path, "gated")
    result.reword(lambda text: re.sub(r"`(\w+)=`", lambda found: "--" + found[1].replace("_", "-"), text))
    assert document == result.to_dict()
    assert document["reward"]["name"] == "gated"


def test_the_command_names_flags_in_its_own_advice_and_leaves_a_rollouts_text_alone(tmp_path, cli):
    rollouts = [rollout("a", True), rollout("b", None, error="set `force=True`")]
    callgym.write(rollouts, path := tmp_path / "log.jsonl")
    printed = cli("audit", path, "--html", tmp_path / "report.html").out
    for text in (printed, cli("audit", path, "--json").out, (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert "--task-key" in text and "--step-key" in text
        assert "force=True" in text and "--force" not in text
    assert "`task_key=`" in str(callgym.audit(path))


def test_the_report_is_never_written_over_a_log(tmp_path, cli):
    (path := tmp_path / "log.jsonl").write_text(text := json.dumps({"task_id": "a", "reward": 1, "messages": []}))
    assert cli("audit", path, "--html", path).code == 2
    assert path.read_text() == text


def test_a_mean_over_turns_is_named_so_here_and_by_show(tmp_path, cli):
    def logged(ok, *by_turn):
        made = rollout("t", ok, reward=float(ok), advantage=ok - 0.5)
        made.turns = [Turn(turn.message, advantage=each) for turn, each in zip(made.turns, by_turn, strict=True)]
        return made

    callgym.write([logged(True, 0.0, 0.9, 0.0), logged(False, -0.5, -0.5, -0.5)], log := tmp_path / "log.jsonl")
    callgym.audit(log).write_html(path := tmp_path / "report.html")
    contents = Contents(path)
    assert (contents.rows["advantageName"], contents.rows["advantage"]) == ("mean turn advantage", [0.3, -0.5])
    assert [dict(contents.rollout(at)["facts"]).get("logged advantage") for at in (0, 1)] == ["0.5", None]
    assert "advantage +0.500\n  mean turn advantage +0.300" in cli("show", log, "@1").out
    assert "mean turn" not in cli("show", log, "@2").out
    assert "--normalize needs --reward" in cli("show", log, "--normalize", "std").err
    callgym.audit(log, normalize="mean").write_html(path)
    assert Contents(path).rows["advantageName"] == "advantage"
