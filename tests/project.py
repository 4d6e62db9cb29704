"""A user's folder, for tests that go through specs."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import verifier

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "verifier"]


def kinds(case):
    return {finding.kind for finding in case.findings}


def by_name(results):
    return {case.name: case for case in results.cases}


class Project:
    def __init__(self, root):
        self.root = root

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def spec(self, *checks, top="", name="spec.yaml"):
        """Each check is the inside of a YAML flow mapping. They are called c0, c1 and so on."""
        rows = "".join(f"- {{name: c{i}, {check}}}\n" for i, check in enumerate(checks))
        return self.write(name, f"{top}\nchecks:\n{rows}".lstrip())

    def run(self, *checks, top="", **options):
        return verifier.run(self.spec(*checks, top=top), out=None, **options).cases

    def expect(self, check, status, *words, top=""):
        """Run one check, and demand its status and these words in its message, findings or notes."""
        (case,) = self.run(check, top=top)
        told = " ".join([case.message, *(f"{f.kind}: {f.text}" for f in case.findings), *case.notes])
        assert case.status == status and all(word in told for word in words), (case.status, told)
        assert "unexpected" not in told
        return case

    def cli(self, *words, **options):
        done = subprocess.run(
            [*COMMAND, *map(str, words)],
            cwd=self.root,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            **options,
        )
        assert "Traceback" not in done.stdout, done.stdout
        return done.returncode, done.stdout

    def results(self, folder="verifier-report"):
        return json.loads((self.root / folder / "results.json").read_text())
