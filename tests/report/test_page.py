"""report.html, in headless Chromium, opened from file:// with no network."""

import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import verifier
from verifier import cli
from verifier.arrays.values import InMemory, Series
from verifier.model.findings import Finding, Kind, Level, SourceLine
from verifier.model.result import Audit, CaseResult, Entry, Excerpt, Runs, Sample, Status
from verifier.report import html, reading, record
from verifier.report.changes import Change, RunDifference, Topic
from verifier.report.folder import ReportFolder

QUIET = "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
BACKGROUND = "getComputedStyle(document.body).backgroundColor"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET.split())


@pytest.fixture
def visit(browser):
    """Opens a page. Any error, dialog or request that it makes fails the test."""
    trouble, pages = [], []

    def opened(path, address="", **options):
        pages.append(page := browser.new_page(offline=True, **options))
        for event in ("pageerror", "dialog", "console", "request"):
            page.on(event, lambda item: getattr(item, "url", "").startswith(path.as_uri()) or trouble.append(item))
        page.goto(path.as_uri() + address)
        return page

    yield opened
    for page in pages:
        page.close()
    assert not trouble


@pytest.fixture
def show(visit, tmp_path):
    def shown(*cases, address="", command="run", against=None, **options):
        built = replace(record.build(list(cases), command, time.time()), against=against)
        (tmp_path / "r.html").write_text(html.render(built))
        return visit(tmp_path / "r.html", address, **options)

    return shown


def case(name="c", status=Status.FAILED, **details):
    return CaseResult("s.yaml", name, status, **{"message": "what happened", "check": name} | details)


def matrix(rows, columns, fails, check="c"):
    return [
        case(
            f"{check}[m={m},n={n}]",
            Status.FAILED if fails(m, n) else Status.PASSED,
            check=check,
            params={"m": m, "n": n},
        )
        for m in range(rows)
        for n in range(columns)
    ]


def visible(page):
    names = page.locator(".case:not([hidden]) > .head > span:not(.used)")
    return names.evaluate_all("(spans) => spans.map((span) => span.firstChild.data.trim())")


def point_at(page, figure, x, y=0.5):
    """What is read out at these shares of the plot's width and height."""
    plot = page.locator(f"{figure} .plot").first
    box = plot.bounding_box()
    plot.hover(position={"x": x * box["width"], "y": y * box["height"]})
    return page.locator(f"{figure} output").first.inner_text()


def wait_for_focus(page, selector):
    page.locator(f"{selector}:focus").wait_for()


def test_the_page_works_by_keyboard_and_keeps_text_as_text(ran, visit):
    page = visit(ran.out / "report.html")
    cases = page.locator(".case:visible")
    assert cases.count() == len(ran.results()["cases"]) == 9 and "failed" in cases.first.get_attribute("class")
    assert page.locator("img").count() == 0 and page.locator("figure").count() == 7
    page.keyboard.press("/")
    page.keyboard.type("cols=6")
    assert cases.count() == 2
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    assert cases.count() == 1 and "passed" in cases.first.get_attribute("class")
    page.locator("#overview .matrix").evaluate("(grid) => { grid.open = true; }")
    page.locator(".grid a.failed").first.press("Enter")
    page.locator(".case:target .rerun").wait_for()


def test_a_message_cut_inside_an_escape_code_hides_no_case(show):
    coloured = [case(f"c{n}", Status.ERROR, message="x" * n + "\x1b[1;31m" * 99 + "\x1b[") for n in range(7)]
    page = show(*coloured, case("last", Status.PASSED))
    assert page.locator("#cases > .case").count() == 8


def test_an_address_finds_its_case_after_a_rerun(show):
    page = show(case("a"), case("b", Status.PASSED))
    page.locator(".case.passed .head").click()
    address = page.evaluate("location.hash")
    page = show(*(case(f"new{n}") for n in range(250)), case("b", Status.PASSED), address=address)
    wait_for_focus(page, ".case.passed[open] .head")


def test_a_changed_address_opens_its_case(show):
    page = show(case("a"), wanted := case("b", Status.SKIPPED))
    page.evaluate(f"location.hash = '{html.anchor(wanted)}'")
    wait_for_focus(page, ".case.skipped[open] .head")


def test_an_address_of_a_case_that_is_gone_says_so(show):
    assert show(case("a"), address=f"#{html.anchor(case('b'))}").locator("#lost").is_visible()


def test_a_curve_reads_out_its_points_and_marks_the_odd_ones(project, show):
    sides = "actual: {values: {10: 5, 20: nan, 30: 3.5}}, expected: {values: {10: 5, 20: 4, 30: 3, 40: 2}}"
    page = show(*project.run(f"{sides}, tolerance: {{atol: 0.25}}"))
    assert point_at(page, ".curve", 0.66) == "step 30: actual 3.5, expected 3, allowed 2.75 to 3.25"
    assert point_at(page, ".curve", 0.99) == "step 40: actual missing, expected 2"
    assert page.locator("svg .not_finite").count() == page.locator("svg .missing").count() == 1
    page.locator(".curve .plot").press("ArrowRight")
    assert page.locator("output").inner_text() == "step 10: actual 5, expected 5"  # the next after the last


def wrong_at(shape, *places, axes=()):
    actual = np.ones(shape)
    for place in places:
        actual[place] = 2
    return verifier.compare(actual, np.ones(shape), atol=0.5, axes=axes)


def test_a_heat_map_names_rows_and_columns(show):
    page = show(wrong_at((32, 64), np.s_[8:16, 16:24], np.s_[24:, 48:56]))
    assert point_at(page, ".heat", 50.5 / 64, 25.5 / 32) == "row 25, column 50: over 1× the allowance"
    assert point_at(page, ".heat", 0.5 / 64, 0.5 / 32) == "row 0, column 0: within"
    assert {"16", "24", "48"} <= set(page.locator(".heat svg text").all_text_contents())


def test_a_heat_map_of_three_axes_names_each(show):
    page = show(wrong_at((2, 4, 8), (1, 2, 5), axes=["batch", "head", "dim"]))
    page.locator(".heat .plot").press("ArrowRight")
    assert page.locator(".heat output").inner_text().startswith("[batch=1, head=2], dim 5:")


def test_a_heat_map_of_a_long_vector_gives_its_indices(show):
    page = show(wrong_at(1_000_000, 700_000))
    page.locator(".heat .plot").press("ArrowRight")
    first, last = page.locator(".heat output").inner_text().replace(",", "").replace(":", "").split()[1:4:2]
    assert 695_000 < int(first) <= 700_000 <= int(last) < 705_000


def test_the_rerun_command_is_reached_first_and_copied(show):
    page = show(case(rerun="verifier run s.yaml -k c"), permissions=["clipboard-read", "clipboard-write"])
    page.locator(".case summary").press("Tab")
    wait_for_focus(page, ".rerun")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.get_by_text("Copied", exact=True).wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == "verifier run s.yaml -k c"


def test_a_bundle_is_plotted_and_opens_on_its_failures(show):
    entries = [Entry(f"layer.{n}", Status.FAILED if n > 250 else Status.PASSED, 9, 0, 1.1**n, 0.5) for n in range(299)]
    page = show(case(entries=[*entries, Entry("head", Status.FAILED, missing_from="actual")]))
    names = page.locator(".entries td:first-child").all_inner_texts()
    assert len(names) == 300 and names[0] == "layer.251" and page.get_by_text("Missing from actual: head").is_visible()
    assert point_at(page, ".by-entry", 260.5 / 300).startswith("layer.260: failed, largest error")


@pytest.mark.parametrize(("rows", "columns"), [(50, 40), (3, 64), (1, 2000)])
def test_a_large_grid_opens_on_its_failures_and_back_returns_to_it(show, rows, columns):
    page = show(*matrix(rows, columns, lambda m, n: (m, n) == (rows - 1, columns - 2)))
    cell, grid = page.locator(".grid a:visible"), page.locator(".matrix .scroll")
    assert cell.count() == 1 and cell.bounding_box()["y"] < 400
    assert f"m={rows - 1}" in grid.inner_text() and str(columns - 2) in grid.inner_text()
    cell.click()
    wait_for_focus(page, ".case.failed summary")
    page.go_back()
    wait_for_focus(page, ".grid a.failed")
    page.locator(".narrow").uncheck()
    assert cell.count() == rows * columns


def test_a_phone_gets_the_same_information(show):
    long = "a_name_with_no_space_" * 9
    failed = replace(wrong_at((32, 64), (1, 2)), name=long, rerun=long, findings=[Finding(Kind.TAIL, long)])
    cases = [failed, case("skips", Status.SKIPPED, message="needs a GPU", seconds=1.0), *matrix(2, 20, lambda m, n: n)]
    page = show(*cases, case(long + "2", Status.PASSED, seconds=2.0), viewport={"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.get_by_text("needs a GPU").is_visible()
    assert page.locator(".heat svg text").first.bounding_box()["height"] >= 12


def test_failures_only_and_reset(show):
    page = show(case("a"), case("b", Status.ERROR), case("c", Status.PASSED), case("d", Status.SKIPPED))
    page.click("#failures")
    assert visible(page) == ["a", "b"]
    page.fill("#search", "nothing like it")
    page.click("#everything")
    assert visible(page) == ["a", "b", "c", "d"]


def test_the_tolerance_column_has_one_unit(show):
    page = show(case("a", tolerance_used=25.0), case("b", Status.PASSED, tolerance_used=0.034))
    assert page.locator(".case .used").all_inner_texts() == ["25×", "0.034×"]


def test_a_failure_that_lost_its_plots_says_so(show):
    failed = wrong_at((2, 2), (0, 0))
    page = show(*(replace(failed, name=f"c{n}") for n in range(html.MOST_IN_FULL + 1)))
    assert page.locator(".cut").count() == page.locator(".case:last-child .cut").count() == 1


def test_the_theme_follows_the_system_until_one_is_chosen(show):
    light, dark = (show(case(), color_scheme=scheme) for scheme in ("light", "dark"))
    assert light.evaluate(BACKGROUND) != dark.evaluate(BACKGROUND)
    light.click("#theme")
    light.reload()
    assert light.evaluate(BACKGROUND) == dark.evaluate(BACKGROUND)


def test_an_audit_that_is_blind_to_scale_reads_as_a_warning(show):
    page = show(case(audit=Audit(["nan"], [], [], None)))
    assert "cannot tell" in page.locator(".body .warning").inner_text()


def test_a_finding_stands_beside_its_source_lines(show):
    lines = [SourceLine("k.cu", 7, "  s[t] = x[t];"), SourceLine("k.cu", 8, "y[t] = s[t < 31 ? t + 1 : 0];")]
    page = show(case(device="simulator", findings=[Finding(Kind.RACE, "two threads", Level.FAILURE, lines)]))
    assert page.locator(".source tr").all_inner_texts() == ["k.cu:7\ts[t] = x[t];", f"k.cu:8\t{lines[1].text}"]
    assert page.locator(".device").inner_text() == "simulator"
    page.get_by_text("About race").click()
    assert "verifier explain race" in page.locator(":target").inner_text()


def test_runs_are_drawn_with_their_interval(show):
    page = show(case(runs=Runs([3.0, 3.5, 4.0], [2.0, 2.5], 1.25, (0.5, 2.0), (-1.0, 1.0), 0.95)))
    assert page.locator(".runs circle").count() == 5 and page.locator(".interval path.wrong").count() == 1
    assert point_at(page, ".runs", 0.99) == "actual, run 3: 4"


def test_a_difference_in_text_is_marked(show):
    lines = {"actual_line": Excerpt(4, "<b> 1.5 J", [(4, 7)]), "expected_line": Excerpt(5, "<b> 1.25 J", [(4, 8)])}
    page = show(case(worst=Sample([], 1.5, 1.25, line=4, **lines)))
    assert page.locator(".difference mark").all_inner_texts() == ["1.5", "1.25"]
    assert page.locator(".difference td").first.inner_text() == "<b> 1.5 J"


def test_the_page_does_not_grow_with_the_arrays():
    small, large = (
        len(html.render(record.build([wrong_at((n, n), np.s_[: n // 2])], "run", time.time()))) for n in (200, 2000)
    )
    assert large < 1.1 * small


def test_twenty_thousand_cases_lay_out_only_a_page(show):
    page = show(*matrix(1, 20_000, lambda m, n: n == 19_000))
    assert len(visible(page)) == 200 and visible(page)[0] == "c[m=0,n=19000]"
    page.fill("#search", "n=12345]")
    assert visible(page) == ["c[m=0,n=12345]"]


def test_a_history_can_be_searched_and_read(visit, project):
    hostile = "</script><img src=x onerror=alert(1)>"
    for day, share in enumerate((0.25, 7.0)):
        cases = [CaseResult("s.yaml", f"calm {n}", Status.PASSED, tolerance_used=0.1) for n in range(300)]
        cases.append(CaseResult("s.yaml", hostile, Status.FAILED if day else Status.PASSED, tolerance_used=share))
        with ReportFolder(project.root / f"runs/{day}") as folder:
            folder.write(record.build(cases, "run", day))
    assert cli.main(["history", "runs"]) == 1
    page = visit(project.root / "verifier-report/history.html")
    assert hostile in page.locator(".case.broke").inner_text()
    page.locator(".case.broke .plot").press("ArrowRight")
    assert page.locator(".case.broke output").inner_text().startswith("passed, 25%: runs/0")
    page.fill("#search", "calm 299")
    assert page.locator(".case:visible svg.small").count() == 1


@pytest.mark.parametrize(("width", "height"), [(1280, 800), (390, 720)])
@pytest.mark.parametrize("message", ["word " * 30, "a line of a traceback\n" * 60], ids=["short", "long"])
def test_the_first_failure_and_its_copy_button_are_on_the_first_screen(show, width, height, message):
    cases = [
        one for n in range(5) for one in matrix(9, 8, lambda m, n: m > 2 and 1 < n < 6, f"a_long_name_of_check_{n}")
    ]
    first = case(
        "first " * 40, message=message, description="why " * 200, rerun="verifier run " + "x " * 300, seconds=1.0
    )
    changes = [Change(topic, "s.yaml", first.name, "passed", "failed") for topic in Topic]
    others = case("e", Status.ERROR), case("s", Status.SKIPPED)
    page = show(*cases, first, *others, against=RunDifference(changes, []), viewport={"width": width, "height": height})
    box = page.locator(".case").first.locator(".copy").bounding_box()
    assert box["y"] + box["height"] <= height and box["x"] + box["width"] <= width
    assert visible(page)[0] == first.name.strip() and page.locator(".case mark.new").inner_text() == "newly failing"


def test_the_first_tab_stop_skips_to_the_failures(show):
    page = show(*matrix(4, 4, lambda m, n: m == 2))
    page.keyboard.press("Tab")
    assert (
        page.locator(":focus").inner_text() == "Skip to the failures"
        and page.locator(":focus").bounding_box()["y"] >= 0
    )
    page.keyboard.press("Enter")
    wait_for_focus(page, ".case.failed:first-child summary")


@pytest.mark.parametrize(
    ("rows", "columns", "keys", "reached"),
    [
        (4, 6, "Down Down Right Up Left Left", "m=2,n=0"),
        (4, 6, "End Down Right", "m=3,n=5"),
        (2, 200, "Right", "m=1,n=3"),  # narrowed to its failures, and wrapped
    ],
)
def test_a_grid_is_one_tab_stop_and_then_takes_arrows(show, rows, columns, keys, reached):
    page = show(*matrix(rows, columns, lambda m, n: m == 1 and n in (1, 3)))
    page.locator(".narrow" if columns > 24 else ".matrix summary").press("Tab")
    assert page.locator(":focus").get_attribute("title") == "c[m=1,n=1]: failed"
    for key in keys.split():
        page.keyboard.press(key if key == "End" else f"Arrow{key}")
    page.keyboard.press("Tab")
    wait_for_focus(page, "#search")
    page.keyboard.press("Shift+Tab")
    assert reached in page.locator(":focus").get_attribute("title")


def test_a_matrix_makes_its_claim_once(show):
    page = show(*matrix(4, 4, lambda m, n: m == 2))
    assert page.locator("main").text_content().count("fails only where m is 2") == 1


def test_search_puts_names_before_other_text(show):
    names = ["told", "layernorm", "rms-norm", "norm[n=32]", "norm[n=3]", "norm", "other"]
    page = show(*(case(name, message="a norm is broken" if name == "told" else "", rerun="x") for name in names))
    page.fill("#search", "Norm")
    assert visible(page) == ["norm", "norm[n=32]", "norm[n=3]", "rms-norm", "layernorm", "told"]
    page.fill("#search", "n=3")
    assert visible(page) == ["norm[n=3]", "norm[n=32]"]
    page.keyboard.press("Enter")
    wait_for_focus(page, f"#{html.anchor(case('norm[n=3]'))}[open] .head")
    page.fill("#search", "copy")
    assert visible(page) == []
    page.click("#everything")
    assert visible(page) == names


@pytest.mark.parametrize("length", [500, 100_000])
def test_pointing_where_a_long_curve_leaves_gives_that_step(show, length):
    steps, spike, drift = np.arange(length), length // 4 + 2, length * 3 // 5 + 1
    actual = 2 + (steps == spike) + (steps >= drift) * (0.5 + (steps - drift) / length)
    page = show(
        verifier.compare(*(Series(steps, InMemory(side)) for side in (actual, np.full(length, 2.0))), atol=0.25)
    )
    assert (
        page.locator(".summary").inner_text()
        == f"Leaves its band at step {spike:,}, and stays out from step {drift:,}."
    )
    for line, told in zip(page.locator(".turn").all(), [f"{spike:,}: actual 3", f"{drift:,}: actual 2.5"], strict=True):
        at = float(line.get_attribute("x1").rstrip("%")) / 100
        assert point_at(page, ".curve", at + 0.002) == f"step {told}, expected 2, allowed 1.75 to 2.25"


def test_a_heat_map_numbers_a_wrong_row_and_column(show):
    page = show(wrong_at((1024, 768), np.s_[301], np.s_[:, 77]))
    assert page.locator(".heat .summary").inner_text() == "Wrong: row 301; column 77."
    assert point_at(page, ".heat", 0.5, 301 / 1024).endswith("Wrong here: row 301")
    assert point_at(page, ".heat", 77 / 768, 0.9).endswith("Wrong here: column 77")


def test_terminal_codes_are_plain_text_in_a_plot_too(show):
    entries = [Entry(f"\x1b[1mlayer\x1b(B\u202e{n}", Status.FAILED, 1, 1, 10.0**n) for n in range(3)]
    page = show(case(entries=entries, rerun="run '\x1b[1m'"))
    assert point_at(page, ".by-entry", 0.5).startswith("layer<U+202E>1: failed")
    assert page.locator(".rerun").inner_text() == """run ''"$(printf '\\033')"'[1m'"""
    assert page.locator(".by-entry .axis.y").inner_text() == "↑ logarithmic scale"


def test_the_layers_with_an_error_of_their_own_are_named(show):
    own = {"a": 1.0, "b": 300.0, "c": 1.0}
    entries = [
        Entry(key, Status.FAILED if e > 9 else Status.PASSED, own_error=e, total_error=e + 9) for key, e in own.items()
    ]
    page = show(case(entries=entries))
    assert page.locator(".summary").inner_text() == "Own error is too large in b."
    assert point_at(page, ".by-entry", 0.5) == "b: failed, own error 300, total error 309"


def test_an_audit_counts_lines_and_accepted_findings(show):
    def line(number, status, level):
        found = Finding(Kind.SURVIVOR, "zeros would pass", level, [SourceLine("s.yaml", number, "x")], why="meant")
        return case(f"s.yaml:{number}", status, line=number, findings=[found])

    page = show(line(3, Status.FAILED, Level.FAILURE), line(5, Status.PASSED, Level.ACCEPTED), command="pytest")
    assert (
        page.locator("h1").inner_text() == "2 lines compare: 1 could never catch a fault, 1 passed · 1 accepted finding"
    )
    assert page.locator(".head").last.inner_text().count("s.yaml:5") == 1
    assert "Accepted because: meant" in page.locator(".finding.accepted").text_content()


def test_results_of_format_1_are_still_drawn(show):
    stored = reading.read(Path(__file__).with_name("format_1"))
    page = show(*stored.cases)
    assert len(visible(page)) == len(stored.cases)
    assert page.locator(".curve, .heat, .histogram").count() == sum(len(one.plots) for one in stored.cases)
