"""The docs' examples are run, their links are followed, and the generated pages are held to the product."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from project import ROOT

from verifier.cli import COMMANDS, parser_for
from verifier.spec.load import load
from verifier.spec.schema import spec_schema

GENERATED = runpy.run_path(ROOT / "docs/generate.py")["pages"]()
MANUAL = sorted(ROOT.glob("docs/**/*.md"))


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def as_pattern(line):
    """Figures, spacing and the engine differ between machines, and `...` stands for anything."""
    escaped = re.escape(" ".join(re.sub(r"\(engine.*", "...", line).split())).replace(r"\.\.\.", ".*")
    return (
        escaped if "passed in" not in line and not re.search(r"e-0|%", line) else re.sub(r"(?<!^)\d+", r"\\d+", escaped)
    )


def check_console(block, folder):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
        done = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True)
        printed = iter(" ".join(line.split()) for line in (done.stdout + done.stderr).splitlines())
        assert done.returncode in ((0, 1) if shown else (0,)), done.stdout + done.stderr
        for line in filter(lambda line: line.strip(". "), shown.splitlines()):
            assert any(re.fullmatch(as_pattern(line), other) for other in printed), f"{line}\nis not in:\n{done.stdout}"


# test_explain.py runs the examples of the findings.
@each_of([ROOT / "README.md", *(page for page in MANUAL if page not in GENERATED)])
def test_examples(page, project):
    shutil.copytree(ROOT / "specs", project.root / "specs")
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        if named := re.match(r"(?:#|//) (\S+\.\w+)\n", block):
            assert not Path(named[1]).exists() or Path(named[1]).read_text() == block[named.end() :]
            project.write(named[1], block)
        if language == "yaml" and "checks" in yaml.safe_load(block):
            assert [case.decided for case in load([project.write("_block.yaml", block)]) if case.decided] == []
        elif language == "console":
            check_console(block, project.root)
        elif language == "python" and not named:
            subprocess.run([sys.executable, "-c", block], check=True)


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links_of(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        yield (page.parent / target).resolve() if target else page, anchor


@each_of([*sorted(ROOT.glob("*.md")), *MANUAL])
def test_links(page):
    for target, anchor in links_of(page):
        assert target.exists() and (not anchor or anchor in anchors_of(target)), f"{target}#{anchor}"


def test_the_index_lists_every_page():
    index = ROOT / "docs/index.md"
    assert {page.resolve() for page in MANUAL if page != index} == {target for target, _ in links_of(index)}


@each_of(GENERATED)
def test_a_generated_page_is_current(page):
    assert page.read_text() == GENERATED[page], "Run `make reference`."


def test_the_ci_recipes_commands_parse():
    text = re.sub(r"\$CI_NODE_\w+", "1", (ROOT / "docs/guides/ci.md").read_text())
    commands = [shlex.split(found) for found in re.findall(r"verifier ((?:run|merge|audit|validate) [^`'\n]+)", text)]
    assert len(commands) >= 6 and all(parser_for(words[0]).parse_args(words).main for words in commands)


def test_the_reference_has_every_key_and_flag():
    keys, commands = (GENERATED[ROOT / "docs/reference" / name] for name in ("keys.md", "commands.md"))
    definitions = spec_schema()["definitions"]
    for schema in (spec_schema(), *(definitions[name] for name in ("check", "source", "tolerance"))):
        assert [key for key in schema["properties"] if f"\n| `{key}` |" not in keys] == []
    for command in COMMANDS:
        parser = parser_for(command)._subparsers._group_actions[0].choices[command]
        section = commands.partition(f"## verifier {command}\n")[2].partition("\n## ")[0]
        flags = set(re.findall(r"^  (--[a-z0-9-]+)", parser.format_help(), re.MULTILINE)) - {"--debug"}
        assert [flag for flag in flags if f"`{flag}" not in section] == []
