"""Programs that follow the docs of release 0.1.0 keep working, apart from the breaks in CHANGELOG.md.

`programs/` has those docs' examples, with fewer tasks, local addresses and test inputs. The serving page shows
its break and the upgrade step. OpenEnv's break needs OpenEnv, so tests/trainers/adapters covers its upgrade step.
"""

import shutil
import tomllib
from pathlib import Path

import gymnasium
import pytest

import callgym
import callgym.trainers.gymnasium
from tests.composed import task_with
from tests.pages import run_page, unknown_names_in_docs
from tests.paths import ROOT

HERE = Path(__file__).parent
PROGRAMS = {page.stem: page.read_text(encoding="utf-8") for page in sorted(HERE.glob("programs/*.md"))}
SURFACE = tomllib.loads((HERE / "surface.toml").read_text(encoding="utf-8"))


@pytest.fixture
def examples(tmp_path):
    """The release's `examples/`. Its OpenAPI spec is still the current one."""
    folder = shutil.copytree(HERE / "examples", tmp_path / "released")
    shutil.copy(ROOT / "tests" / "samples" / "library-tasks-format-1.yaml", folder / "library" / "tasks.yaml")
    shutil.copytree(ROOT / "examples" / "openapi", folder / "openapi")
    return folder


def assert_listed_as_a_break(old_use):
    assert f"| {old_use}" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in PROGRAMS if name != "trainers"])
def test_the_released_programs_run(name, examples, tmp_path, request):
    if name == "serving":
        assert_listed_as_a_break("Call `serve`'s control routes with no token")
    run_page(PROGRAMS[name], tmp_path, lambda: request.getfixturevalue("data"), examples)


def test_the_released_names_and_keywords_exist():
    assert unknown_names_in_docs() == []


@pytest.mark.parametrize("command", SURFACE["commands"])
def test_the_released_commands_have_their_flags(command, cli):
    # An unknown flag is an error even beside --help. The value after each flag is there for those that take one.
    flags = [word for flag in SURFACE["commands"][command].split() for word in (flag, "1")]
    printed = cli(*command.split(), *flags, "--help")
    assert printed.code == 0, printed.err


def solved_without_a_report():
    suite, task = task_with("airline", "act:cancel_trip")
    episode = suite.start(task)
    cancel = {"name": "cancel_reservation", "arguments": suite.solution(task).calls[-1].arguments}
    episode.call("request_approval", {"calls": [cancel], "message": "Shall I cancel it?"})
    refund = -episode.call(cancel["name"], cancel["arguments"]).body["payment_history"][-1]["amount"]
    return episode, refund


def test_closing_words_need_a_report_instead():
    assert_listed_as_a_break("End a built-in task with words")
    episode, refund = solved_without_a_report()
    assert episode.fork().finish(f"Done. You get ${refund} back.").success is False
    assert episode.finish(report={"outcome": "done", "answers": {"refund_usd": refund}}).success


@pytest.mark.slow
def test_a_gymnasium_episode_ends_with_a_report_instead_of_words():
    assert_listed_as_a_break("End a built-in task with words")
    env = gymnasium.make("callgym/Suite-v0", suite="retail", reward="gated")
    env.reset(seed=0)
    _, _, terminated, _, info = env.step({"role": "assistant", "content": "Goodbye."})
    assert not terminated and "rollout" not in info
    report = {"type": "function", "function": {"name": "final_report", "arguments": '{"outcome": "failed"}'}}
    _, _, terminated, _, info = env.step({"role": "assistant", "tool_calls": [report]})
    assert terminated and info["rollout"].success is False


@pytest.mark.parametrize("asks_with_the_tool", [False, True])
def test_the_released_library_task_needs_request_approval_instead_of_words(examples, asks_with_the_tool):
    assert_listed_as_a_break("Get the scripted user's yes in words")
    episode = callgym.load(examples / "library" / "tasks.yaml").start("borrow")
    lend = {"name": "lend_book", "arguments": {"member_id": "m_17", "book_id": "b_52"}}
    if asks_with_the_tool:
        episode.call("request_approval", {"calls": [lend], "message": "Shall I lend you Tide Tables?"})
    else:
        episode.step({"role": "assistant", "content": "Shall I lend you Tide Tables?"})
    episode.call(lend["name"], lend["arguments"])
    assert (
        episode.finish(report={"outcome": "done", "message": "It is yours for 21 days."}).success is asks_with_the_tool
    )
