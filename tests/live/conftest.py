import sys

import pytest

from verifier.judging.status import Demands, conclude
from verifier.live.imports import HOMES
from verifier.live.patches import Patches
from verifier.model.settings import Settings
from verifier.sources.request import Assignment
from verifier.spec.load import load
from verifier.worker.case import run_case


@pytest.fixture
def here(project, monkeypatch):
    """A project whose cases run in this process, as one worker would run them. It saves importing torch each time."""
    patches, settings = Patches(), Settings()

    def run(*checks, top=""):
        cases = load([project.spec(*checks, top=top)])
        assert [case.decided for case in cases if case.decided] == []
        return [conclude(run_case(Assignment(c, patches=patches), settings), Demands.of(c, settings)) for c in cases]

    monkeypatch.setattr(project, "run", run)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(HOMES, "known", {})
    monkeypatch.setattr(HOMES, "current", None)
    yield project
    for name, module in list(sys.modules.items()):
        if str(project.root) in str(getattr(module, "__dict__", {}).get("__spec__")):
            del sys.modules[name]
