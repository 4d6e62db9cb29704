"""Starts the hooks in every Python that `verifier simulate` runs, and then runs the `sitecustomize` that it hides."""

import importlib.machinery
import importlib.util
import os
import sys

HERE = os.path.dirname(__file__)
NAME = "verifier_simulated"  # verifier itself may be missing from this Python, or be another version
OLDEST = (3, 10)  # as for torch


def _run(spec: "importlib.machinery.ModuleSpec | None") -> None:
    if spec and spec.loader:
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])


if sys.version_info >= OLDEST:
    _run(importlib.util.spec_from_file_location(NAME, os.path.join(os.path.dirname(HERE), "hooks", "__init__.py")))
    sys.modules[NAME].install()
    sys.modules[NAME].watch_pytest()
_run(importlib.machinery.PathFinder.find_spec(__name__, [path for path in sys.path if os.path.abspath(path) != HERE]))
