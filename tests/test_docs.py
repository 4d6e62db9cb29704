"""The docs' examples are run, and their links, commands and keys are held to the product."""

import os
import re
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

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EVERYTHING = "\n".join(page.read_text() for page in PAGES)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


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


@each_page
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


@each_page
def test_links(page):
    for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in (page.parent / target).read_text().lower()


def test_the_ci_recipes_commands_parse():
    text = re.sub(r"\$CI_NODE_\w+", "1", (ROOT / "docs/ci.md").read_text())
    commands = [shlex.split(found) for found in re.findall(r"verifier ((?:run|merge|audit|validate) [^`'\n]+)", text)]
    assert len(commands) >= 6 and all(parser_for(words[0]).parse_args(words).main for words in commands)


def test_every_key_and_option_is_documented():
    definitions = spec_schema()["definitions"]
    keys = {key for name in ("check", "source", "tolerance") for key in definitions[name]["properties"]}
    assert [key for key in keys if not re.search(rf"`\{{?{key}[`:,]|[ {{]{key}[:}}]", EVERYTHING)] == []
    for command in COMMANDS.keys() - {"compare"}:
        parser = parser_for(command)._subparsers._group_actions[0].choices[command]
        flags = set(re.findall(r"--[a-z-]+", parser.format_usage()))
        assert f"verifier {command}" in EVERYTHING and [flag for flag in flags if flag not in EVERYTHING] == []
