"""The report as a reader uses it: opened from its file in headless Chromium."""

import json
import os
import re
import shlex
import shutil
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

import callgym
from callgym.report import choosing
from callgym.rollout import Change, Rollout
from tests.diagnose.audit.planted import conversation, rollout
from tests.report.logs import MARKUP, Contents, saying

pytestmark = pytest.mark.slow
expect.set_options(timeout=20_000)

ARABIC = "أريد إلغاء الطلب #W12-34 من فضلك"
LONG_NAME = "x" * 60


class Reader:
    """A browser tab. Each method returns when the page has shown the view that it led to."""

    def __init__(self, page):
        self.page = page
        page.add_init_script("window.views = 0; addEventListener('shown', () => window.views++)")

    def open(self, path, view=""):
        self.page.goto("about:blank")
        self.page.goto(f"{path.as_uri()}#{view}")
        self.page.wait_for_selector("body[aria-busy=false]")
        return self

    def go(self, act, *arguments):
        before = self.page.evaluate("window.views")
        act(*arguments)
        self.page.wait_for_function("(before) => window.views > before", arg=before)

    def click(self, selector):
        self.go(self.page.locator(selector).first.click)

    def texts(self, selector):
        return self.page.locator(selector).all_inner_texts()

    def count(self):
        """How many items the list says that it has."""
        return number(self.page.locator(".count b").inner_text())


def number(text):
    return int(re.search(r"[\d,]+", text)[0].replace(",", ""))


# Playwright runs an event loop while it is open, so it must not outlive this module.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def reader(browser):
    """In every test, the page must make no request, break no rule of its policy and raise no error."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
    page.on("request", lambda request: None if request.is_navigation_request() else faults.append(request.url))
    yield Reader(page)
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    def write(*arguments, **options):
        audit = callgym.audit(*arguments, **options, warn=len)
        audit.write_html(path := tmp_path_factory.mktemp("report") / "report.html")
        return path, audit

    return write


@pytest.fixture(scope="module")
def retail(written, data):
    return written(sorted(data.glob("rollouts/tau2-retail-gpt-4.1*")), data=data)


@pytest.fixture(scope="module")
def trained(written, data):
    """A run of our TRL trainer on a small model."""
    if not (logs := sorted(data.parent.glob("released/*/training.jsonl.gz"))):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("No released files.")
    return written(logs[0])


@pytest.fixture(scope="module")
def awkward(written):
    def call(at, arguments="{}"):
        return {"id": f"c{at}", "type": "function", "function": {"name": f"get_{at}", "arguments": arguments}}

    busy = [
        {"role": "user", "content": "Begin. " + "Long. " * 2000 + "The very end."},
        {"role": "assistant", "reasoning_content": "Let me think.", "tool_calls": [*map(call, range(25))]},
        *({"role": "tool", "tool_call_id": f"c{at}", "content": f"result {at}"} for at in range(25)),
        *({"role": "assistant", "content": f"Turn number {at}."} for at in range(2, 102)),
        {"role": "user", "content": "The last word."},
    ]
    long = Rollout.from_messages(busy, task_id="busy", id="busy", success=True, reward=1.0)
    long.messages.append({"role": "tool", "tool_call_id": "other", "content": "An orphan."})
    escaped = [("get_order", {"note": ARABIC, "id": 2**63 + 1, "path": "C:\\u0627"}, "found")]
    edit = Change(
        "files", "a.txt", "changed", {"text": "a" * 900 + "OLD" + "z" * 900}, {"text": "a" * 900 + "NEW" + "z" * 900}
    )
    rollouts = [
        long,
        conversation("arabic", True, escaped, opening=f"W99 {ARABIC}", id="arabic", reward=1.0, diff=[edit]),
        *(
            conversation(
                f"{LONG_NAME}{end}",
                ok,
                [(f"{LONG_NAME}{end}", {}, "Error")],
                id=f"{LONG_NAME}{end}{ok}",
                reward=0.5 + 0.002 * ok,
            )
            for end in "12"
            for ok in (True, False)
        ),
    ]
    return written(rollouts, normalize="mean")


def test_the_retail_report_holds_every_rollout_and_names_their_files(retail, reader):
    path, audit = retail
    assert len(Contents(path).holds) == 570 and path.stat().st_size < 10**7
    reader.open(path)
    assert reader.texts("#section-files td.name") == [stretch.path for stretch in audit.files]
    reader.click("#section-files tr:nth-child(3) a")
    assert reader.count() == 114
    reader.click(".listing td.name a")
    expect(reader.page.locator(".facts")).to_contain_text("tau2-retail-gpt-4.1-mini-2.json.gz")


def test_each_count_leads_to_that_many_rollouts(retail, reader):
    path, audit = retail
    reader.open(path)
    counts = reader.page.locator(
        ":is(#section-failures, #section-forks) [data-label=rollouts] a, .finding .shortcuts a:first-child"
    )
    links = [(number(link.inner_text()), link.get_attribute("href")) for link in counts.all()]
    assert len(links) == len(audit.failures) + len(audit.forks.failures) + sum(
        bool(finding.rollouts) for finding in audit.findings
    )
    links += [(audit.groups.all_fail, "#view=groups&show=groups:all_fail")]
    for count, href in links:
        reader.click(f'#overview a[href="{href}"]')
        assert reader.count() == count, href
        reader.go(reader.page.go_back)
    reader.click("#section-tools [data-label=errors] a")
    worst = audit.tools[0]
    assert f"{worst.errors} errors from {worst.tool}, in {reader.count()} rollouts." in reader.texts(".results p")
    reader.click(".listing td.name a")
    assert worst.tool in reader.texts(".call.tier-error .tool")
    reader.click("[data-view=overview]")
    reader.click("#section-tasks td a")
    assert reader.texts(".listing [data-label=task]") == [audit.worst_tasks[0].task_id] * 5


def test_the_list_is_filtered_sorted_and_searched_and_the_address_keeps_it(retail, reader):
    path, audit = retail
    page = reader.open(path, "view=rollouts").page
    reader.go(page.select_option, "#filter-Failure", "failure:wrong_arguments")
    assert reader.count() == audit.failures["wrong_arguments"]
    reader.click("#sort-turns")
    reader.click("#sort-turns")
    turns = [*map(int, reader.texts(".listing [data-label=turns]"))]
    assert turns == sorted(turns, reverse=True) and turns[0] > turns[-1]
    page.fill("#search", "YARA_silva_7567")
    expect(page.locator(".listing tbody tr")).not_to_have_count(len(turns))
    found = reader.texts(".listing td.name")
    assert "0a1b0dba-4dbb-4826-9e9a-798060b00e83" in found
    reader.click(".listing td.name a")
    expect(page.locator("mark").first).to_have_text("yara_silva_7567")
    reader.click("text=Next →")
    page.reload()
    expect(page.locator("h1 .id")).to_have_text(found[1])
    page.go_back()
    page.go_back()
    expect(page.locator(".listing td.name")).to_have_text(found)
    expect(page.locator("#search")).to_have_value("YARA_silva_7567")


def test_a_failure_says_what_was_expected_and_a_diff_what_changed(retail, reader):
    page = reader.open(retail[0], "rollout=0a1b0dba-4dbb-4826-9e9a-798060b00e83").page
    expect(page.locator(".why .flag")).to_contain_text("First wrong step, turn 7 (measured on forks)")
    assert 'order_id = "#W3730488"' in reader.texts(".why [data-label=expected]")[0]
    happened = reader.texts('.why [data-label="what happened"]')
    assert 'order_id = "#W9810810"' in happened[0]
    assert any(text.startswith('items[1].item_id is "1355937109", not "9949163720"') for text in happened)
    page.click(".state button")
    expect(page.locator(".state tr", has_text="items[1].options.processor").locator("del, ins")).to_have_text(
        ['"i9"', '"i5"']
    )
    assert all(len(text) < 200 for text in reader.texts(".state :is(del, ins)"))
    reader.click(".why .flag a")
    expect(page.locator(".blamed")).to_be_in_viewport()
    expect(page.locator(".state ins").first).to_be_visible()


def test_any_two_members_of_a_group_are_set_side_by_side_and_marked_where_they_part(written, reader):
    wrong = {"order": "first", "colour": "blue"}
    members = [rollout("t", True, reads=2, id="good"), rollout("t", False, reads=3, write=wrong, id="bad")]
    path, _ = written([*members, rollout("t", True, reads=2, id="twin"), rollout("other", True)])
    page = reader.open(path, "view=groups").page
    reader.click(".listing td.name a")
    assert reader.texts(".members td.name") == ["good", "twin", "bad"]
    assert reader.texts(".members [data-label=reward]") == ["1.00", "1.00", "0"]
    assert reader.texts(".members [data-label=advantage]") == ["+0.33", "+0.33", "\u22120.67"]
    assert reader.texts(".heads a") == ["good", "bad"]
    assert reader.texts(".shared > summary") == ["The same in both: 3 messages"]
    assert reader.texts(".parting") == ["Their calls part here", "Their writes part here"]
    assert reader.texts(".parting + .pair .tool") == ["get_order", "set_order", "set_order"]
    assert reader.texts(".parting + .pair .arguments .differs") == ['"red"', '"blue"']
    reader.click(".members tr:has-text('twin') [name=B]")
    page.reload()
    expect(page.locator(".comparison")).to_contain_text("They are the same throughout.")


def test_a_training_run_shows_its_curves_first_and_a_point_leads_to_its_step(trained, reader):
    path, audit = trained
    page, steps = reader.open(path).page, audit.training.steps
    assert reader.texts("#curves figcaption > b")[:5] == [
        "Success",
        "Mean reward",
        "Length in tokens",
        "Dead groups",
        "outcome",
    ]
    curve = page.locator("#curves .curve").first
    expect(curve).to_be_in_viewport()
    expect(curve.locator(".readout")).to_have_text("6% → 75%")
    assert curve.locator("text").all_text_contents() == ["0%", "50%", "100%", "step 0", "23"]
    curve.locator("a").nth(9).hover()
    expect(curve.locator(".readout")).to_have_text("step 9: 50%")
    reader.go(curve.locator("a").nth(9).click)
    assert reader.texts(".listing [data-label=step]") == ["9"] * steps[9].rollouts
    assert reader.texts(".listing .outcome").count("✓ success") == steps[9].rollouts / 2
    reader.go(page.go_back)
    page.locator("#curves svg").nth(3).press("Home")
    reader.go(page.keyboard.press, "Enter")
    assert reader.texts("h1:visible") == ["Groups"] and reader.texts(".listing [data-label=success]") == ["0%"]


def test_the_keyboard_is_enough(trained, reader):
    page = reader.open(trained[0]).page
    reader.go(page.keyboard.press, "/")
    expect(page.locator("#search")).to_be_focused()
    ids = reader.texts(".listing td.name")
    for key in ("Escape", "j", "j"):
        page.keyboard.press(key)
    for key, title in (
        ("Enter", ids[1]),
        ("j", ids[2]),
        ("g", "A group of task"),
        ("u", "Groups"),
        ("?", "How to read"),
    ):
        reader.go(page.keyboard.press, key)
        expect(page.locator("h1:visible")).to_contain_text(title)


def test_escape_leaves_the_search_box_as_it_is(awkward, reader):
    page = reader.open(awkward[0], "view=rollouts&q=busy").page
    page.press("#search", "Escape")
    assert page.input_value("#search") == "busy" and page.evaluate("document.activeElement.id") != "search"


def test_a_step_reads_as_in_the_sentences_and_leads_to_the_rollouts_that_it_counts(written, reader):
    rollouts = [rollout(step, at < 1 + 4 * step, step=step) for step in (0, 1) for at in range(8)]
    path, audit = written([*rollouts, rollout(0, None, step=0, stop="error", error="It broke.")])
    page = reader.open(path).page
    assert "from 12% to 62%" in page.inner_text(".trend") and reader.texts(".readout")[0] == "12% → 62%"
    reader.click("#curves svg a")
    assert reader.count() == audit.training.steps[0].rollouts == 8
    reader.go(page.go_back)
    reader.click(".figures a:has-text('pass^8 at step 1')")
    assert reader.texts(".listing [data-label=success]") == ["62%"]


def test_a_group_has_all_the_components_that_differ_and_only_its_own_members(written, reader):
    members = [
        rollout("t", ok, id=str(ok), reward=float(ok), components={f"part{at}": float(ok) for at in range(12)})
        for ok in (True, False)
    ]
    page = reader.open(written([*members, rollout("u", True, id="other")])[0], "group=True&with=other").page
    assert reader.texts(".members td.name") == reader.texts(".heads a") == ["True", "False"]
    assert reader.texts(".members [data-label='part11 score']") == ["1.00", "0"]
    assert page.evaluate("document.documentElement.scrollWidth") == 1280


def test_nothing_of_a_conversation_is_dropped(awkward, reader):
    page = reader.open(awkward[0], "rollout=busy").page
    assert len(reader.texts(".turn")) == 101 and len(reader.texts(".call")) == 25
    assert "The very end." not in page.inner_text(".conversation")
    page.keyboard.press("e")
    for text in ("The very end.", "Let me think.", "result 24", "An orphan.", "Turn number 101.", "The last word."):
        expect(page.locator(".conversation .prose", has_text=text)).to_be_visible()


def test_a_turn_is_labelled_and_its_sign_agrees_with_its_colour(awkward, reader):
    for ok, text, style in ((True, "+0.001", "good"), (False, "\u22120.001", "bad")):
        reader.open(awkward[0], f"rollout={LONG_NAME}1{ok}")
        assert reader.texts(f".credit .{style}") == [text] * 2
        assert reader.texts(".credit")[0] == f"advantage {text}"
        assert reader.texts(".legend li")[:2] == ["error failed calls", "message turns with no call"]
    reader.open(awkward[0], "rollout=arabic")
    assert reader.texts(".credit .muted") == ["0", "0"]


def test_arabic_reads_from_the_right_with_its_ids_whole_and_no_escapes(awkward, reader):
    page = reader.open(awkward[0], "rollout=arabic").page
    assert reader.texts(".arguments") == [
        json.dumps({"note": ARABIC, "id": 2**63 + 1, "path": "C:\\u0627"}, ensure_ascii=False)
    ]
    from_the_left = """(element) => {
        const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), letters = [], range = new Range();
        while (walker.nextNode()) [...walker.currentNode.data].forEach((letter, at) => {
            range.setStart(walker.currentNode, at), range.setEnd(walker.currentNode, at + 1);
            letters.push([range.getBoundingClientRect().x, letter]);
        });
        return letters.sort((a, b) => a[0] - b[0]).map(([, letter]) => letter).join("");
    }"""
    seen = page.locator(".user .prose").evaluate(from_the_left).split()
    assert [word if word.isascii() else sorted(word) for word in reversed(seen)] == [
        word if word.isascii() else sorted(word) for word in f"W99 {ARABIC}".split()
    ]
    assert reader.texts(".state :is(del, ins)") == ["OLD", "NEW"]
    reader.open(awkward[0], f"view=rollouts&q={quote('من فضلك' + chr(34))}")
    assert reader.texts(".listing td.name") == ["arabic"]


def test_long_names_can_be_told_apart(awkward, reader):
    reader.page.set_viewport_size({"width": 390, "height": 800})
    for view, selector in (
        ("", "#section-tools td.name"),
        ("view=tasks", ".listing td.name"),
        ("view=rollouts", ".listing td.name"),
    ):
        names = reader.open(awkward[0], view).page.locator(selector, has_text=LONG_NAME)
        assert len(set(names.all_inner_texts())) == names.count() >= 2
        assert names.evaluate_all("(cells) => cells.every((cell) => cell.scrollWidth <= cell.clientWidth)")


def test_at_phone_width_nothing_is_out_of_view(retail, trained, reader):
    reader.page.set_viewport_size({"width": 390, "height": 800})
    id = "0a1b0dba-4dbb-4826-9e9a-798060b00e83"
    views = ["", "view=rollouts", "view=groups", "view=tasks", "view=guide", f"rollout={id}", f"group={id}"]
    past_the_edge = (
        "(all) => all.filter((each) => each.getBoundingClientRect().right > 390).map((each) => each.innerText)"
    )
    for path, view in [*((retail[0], view) for view in views), (trained[0], ""), (trained[0], "view=rollouts")]:
        page = reader.open(path, view).page
        assert page.evaluate("document.documentElement.scrollWidth") == 390, view
        assert not page.locator("td, .card, .bar a").evaluate_all(past_the_edge), view
    assert "with failure" in reader.open(retail[0]).texts("#section-tiers td:visible")


def test_dark_mode_follows_the_system(awkward, reader):
    page, colours = reader.open(awkward[0]).page, {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        styles = page.evaluate("['backgroundColor', 'color'].map((name) => getComputedStyle(document.body)[name])")
        colours[scheme] = [number(style) > 128 for style in styles]
    assert colours == {"light": [True, False], "dark": [False, True]}


def test_markup_is_text_in_every_view_the_search_and_the_address(written, reader):
    path, _ = written(saying(MARKUP))
    page = reader.open(path).page

    def is_inert():
        assert MARKUP in page.inner_text("main")
        assert page.evaluate("[document.images.length, document.scripts.length, document.title == 'ran']") == [
            0,
            4,
            False,
        ]

    is_inert()
    for link in (
        "#section-tools td a",
        "text=As groups",
        ".listing td.name a",
        ".members td.name a",
    ):
        reader.click(link)
        is_inert()
    page.reload()
    expect(page.locator("h1 .id")).to_contain_text(MARKUP)
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    expect(page.locator(".items").first).to_be_visible()
    is_inert()
    reader.click("[data-view=rollouts]")
    page.fill("#search", f"{MARKUP}3")
    expect(page.locator(".count b")).to_have_text("2 of 20 rollouts")
    is_inert()
    for name in ("rollout", "group", "view=rollouts&task", "view=rollouts&show", "view=tasks&file"):
        reader.open(path, f"{name}={quote('no ' + MARKUP)}")
        is_inert()
    for view in ("view=constructor", "view=rollouts&sort=__proto__&page=x&from=%E0&q=(%5B", "rollout=%&turn=%22%5D"):
        assert "could not be shown" not in reader.open(path, view).page.inner_text("main")


def test_a_rollout_that_is_not_held_gives_the_command_that_prints_it(written, reader, tmp_path, monkeypatch, cli):
    monkeypatch.setattr(choosing, "MAX_CHARACTERS", 5000)
    callgym.write(
        [rollout(at // 2, at % 2 == 0, closing=f"Bye {at}.", id=f"r{at}") for at in range(12)],
        log := tmp_path / "a run" / "b.jsonl",
    )
    page = reader.open(written(log.parent, "gated", normalize="std")[0]).page
    callgym.write([rollout("later", True)], log.with_name("a.jsonl"))
    expect(page.locator("#partial")).to_contain_text("a row for each of the 12 rollouts")
    held = number(page.inner_text("#partial a"))
    reader.click("#partial a")
    assert reader.count() == held and "row only" not in page.inner_text(".listing")
    reader.click("[data-view=rollouts]")
    position = next(at for at, text in enumerate(reader.texts(".listing td.name")) if "row only" in text)
    reader.click(".listing td.name:has-text('row only') a")
    printed = cli(*shlex.split(page.inner_text(".command"))[1:]).out
    assert f"Bye {position}." in printed and "Reward under gated" in printed
    advantage = page.locator(".facts div", has_text="advantage").locator("dd").inner_text().replace("\u2212", "-")
    assert float(printed.rpartition("advantage")[2].split()[0]) == pytest.approx(float(advantage), abs=0.006)
    reader.click("aside >> text=Compare")
    assert len(reader.texts(".members td.name")) == len(reader.texts(".command")) == 2


@pytest.mark.parametrize("fields", [{}, {"reward": 0.5}, {"stop": "error", "error": "It broke."}])
def test_every_view_opens_for_a_log_with_no_verdict_and_no_groups(written, reader, fields):
    path, _ = written([rollout(at, None, id=f"r{at}", step=at, **fields) for at in range(3)])
    reader.open(path)
    for link, title in (
        ("[data-view=tasks]", "Tasks"),
        ("[data-view=groups]", "Groups"),
        (".listing td.name a", "A group"),
        (".members td.name a", "r0"),
    ):
        reader.click(link)
        assert reader.texts("h1:visible")[0].startswith(title)
        assert not re.search("NaN|undefined|null", reader.page.inner_text("main"))
    assert ("It broke." in reader.page.inner_text("main")) == ("error" in fields)


def test_a_trainers_fault_is_visible_in_the_group_that_its_finding_leads_to(written, reader):
    # Each group holds two tasks, and the first has advantages that are not numbers.
    rollouts = [
        rollout(2 * group + at // 2, at < 2, group=str(group), step=0, reward=float(at < 2), advantage=advantage)
        for group in range(10)
        for at, advantage in enumerate([0.5, 0.5, -0.5, -0.5] if group else [float("nan")] * 4)
    ]
    page = reader.open(written(rollouts)[0]).page
    reader.click(".finding:has-text('mixed_tasks') >> text=By group")
    assert reader.texts(".listing td.name")[0] == "0 and 1 other task"
    reader.click(".listing td.name a")
    assert reader.texts(".members [data-label=task]") == ["0", "0", "1", "1"]
    reader.click(".members td.name a")
    expect(page.locator(".facts div", has_text="logged advantage")).to_contain_text("nan")
