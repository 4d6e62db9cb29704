import json
import os
import pty
import shlex
import shutil
import subprocess
import time
import xml.etree.ElementTree as ET
from pathlib import Path

import jsonschema
import pytest
from project import COMMAND, Project

from verifier.model.result import CaseResult, Status
from verifier.report import html, record
from verifier.spec.schema import schema_text

HOSTILE = "</script><img src=x onerror=alert(1)> ``` ]]> ü"
SPEC = f"""
checks:
  - name: gemm
    matrix: {{cols: [32, 33, 64, 65]}}
    actual: {{numpy: "np.ones((8, cols)) * (np.arange(cols) < cols // 32 * 32)"}}
    expected: 1
  - name: '{HOSTILE}'
    description: '{HOSTILE}'
    actual: {{values: {{1: 3, 2: nan, 3: 1}}}}
    expected: {{values: {{1: 3, 2: 2, 3: 1, 4: 0}}}}
  - {{name: layers, actual: {{numpy: {{'{HOSTILE}': np.ones(20) * 1j}}}}, expected: 2}}
  - {{name: noisy, actual: {{run: "printf '\\\\033[31m\\\\001'; false", log: output, metric: x}}, bounds: {{}}}}
  - {{name: absent, requires: absent_package, actual: 1, expected: 1}}
  - {{name: timed, benchmark: true, actual: {{python: "numpy:ones", as: numpy, args: [3]}}, expected: 1}}
"""


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("reports"))
    project.write("spec.yaml", SPEC)
    project.code, project.text = project.cli("run", "spec.yaml")
    project.out = project.root / "verifier-report"
    return project


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=chromium,
            args=[
                "--disable-quic",
                "--no-first-run",
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync",
            ],
        )


def opened(browser, path, **options):
    page, trouble = browser.new_page(offline=True, **options), []
    for event in ("pageerror", "dialog", "console", "request"):
        page.on(event, lambda item: getattr(item, "url", "") == path.as_uri() or trouble.append(item))
    page.goto(path.as_uri())
    return page, trouble


def test_results_follow_their_schema(ran):
    ran.cli("audit", "spec.yaml", "--shard", "1/1", "--out", "audit")
    for folder in ("verifier-report", "audit"):
        jsonschema.validate(ran.results(folder), json.loads(schema_text("results")))
    assert ran.results()["summary"] == {"passed": 3, "failed": 4, "error": 1, "skipped": 1}


def test_results_of_format_1_still_open(project):
    assert project.cli("merge", Path(__file__).with_name("format_1"))[0] == 1
    assert (
        project.results()["cases"]
        == json.loads(Path(__file__).with_name("format_1").joinpath("results.json").read_text())["cases"]
    )


def test_the_terminal_has_its_sections_in_order(ran):
    marks = [
        "gemm ",
        "Benchmark",
        "Options",
        "p99",
        "Verification errors",
        "not a multiple of 32",
        "would pass",
        "rerun:",
    ]
    places = [ran.text.index(mark) for mark in marks]
    assert ran.code == 1 and places == sorted(places) and "\x1b" not in ran.text


def test_a_rerun_line_reruns_its_case(ran):
    ran.cli(*shlex.split(ran.results()["cases"][4]["rerun"])[1:], "--out", "again")
    assert [case["name"] for case in ran.results("again")["cases"]] == [HOSTILE]


def test_a_terminal_gets_colour_and_progress(project):
    project.spec("actual: {run: 'sleep 2; echo loss 1', log: output, metric: loss}, expected: [1]")
    ours, theirs = pty.openpty()
    env = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    subprocess.run([*COMMAND, "run", "spec.yaml"], stdout=theirs, stderr=theirs, env=env, check=True)
    shown = os.read(ours, 1 << 16)
    assert b"0 of 1 case done" in shown and b"\x1b[32m" in shown


def test_junit(ran):
    cases = ET.parse(ran.out / "junit.xml").findall(".//testcase")
    assert [case.get("name") for case in cases][4] == HOSTILE and {key for case in cases for key in case.attrib} == {
        "name",
        "classname",
        "time",
    }
    assert "the last 1 of 33 columns" in cases[1].find("failure").text
    ran.cli("run", "spec.yaml", "-k", "absent", "--junit-locations", "--out", "located")
    located = ET.parse(ran.root / "located/junit.xml").find(".//testcase")
    assert (located.get("file"), located.get("line")) == ("spec.yaml", "13")


def test_markdown_fences_the_users_text(ran):
    text = (ran.out / "summary.md").read_text()
    assert text.startswith("### ❌ verifier: 3 passed, 4 failed") and f"```` {HOSTILE} ````" in text


def test_the_page_works_by_keyboard_and_keeps_text_as_text(ran, browser):
    page, trouble = opened(browser, ran.out / "report.html")
    visible = page.locator(".case:visible")
    assert visible.count() == 9 and "failed" in visible.first.get_attribute("class")
    assert page.locator("img").count() == 0 and page.locator("svg").count() == 7
    page.keyboard.press("/")
    page.keyboard.type("cols=6")
    assert visible.count() == 2
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    assert visible.count() == 1 and "passed" in visible.first.get_attribute("class")
    page.locator(".grid a.failed").first.press("Enter")
    assert page.locator("#c1 .rerun").is_visible() and not trouble


def test_the_page_is_light_and_dark(ran, browser):
    pages = [opened(browser, ran.out / "report.html", color_scheme=scheme)[0] for scheme in ("light", "dark", "light")]
    pages[2].click("#theme")
    light, dark, toggled = (page.evaluate("getComputedStyle(document.body).backgroundColor") for page in pages)
    assert light != dark == toggled


def test_twenty_thousand_cases_lay_out_only_a_page(browser, tmp_path):
    cases = [
        CaseResult(
            spec="s.yaml",
            name=f"c[n={n}]",
            status=Status("failed" if n == 19_000 else "passed"),
            position=n,
            params={"n": n},
        )
        for n in range(20_000)
    ]
    (tmp_path / "r.html").write_text(html.render(record.build(cases, "run", time.time())))
    page, trouble = opened(browser, tmp_path / "r.html")
    shown = "Array.from(document.querySelectorAll('.case:not([hidden])'), (row) => row.id)"
    assert len(page.evaluate(shown)) == 200 and page.evaluate(shown)[0] == "c19000"
    page.fill("#search", "n=12345]")
    assert page.evaluate(shown) == ["c12345"] and not trouble
