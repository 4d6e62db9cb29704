"""Importing torch with the simulated `cuda` device. It starts nothing, so a fork server can do it."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from verifier.arrays import tensors
from verifier.model.errors import VerifierError
from verifier.simulate import frameworks, libraries, process
from verifier.simulate.frameworks import hooks
from verifier.simulate.frameworks.bridge import Bridge


def _install() -> None:
    # The hooks would build it too, but an import of torch that fails halfway cannot be tried again.
    if (spec := find_spec("torch")) and spec.origin:
        found = libraries.built()
        try:
            Bridge(Path(spec.origin).parent.resolve(), found.folder, tuple(map(str, found.includes))).built()
        except VerifierError as error:
            raise error.within("giving torch the simulated device, which needs a compiler for C++20") from None
    if "torch" in sys.modules:
        raise VerifierError("torch was imported before it could be given the simulated device.")
    os.environ.update(frameworks.bridge_variables())
    process.load()
    hooks.install()


def import_simulated_torch() -> Any:
    if not hooks.is_installed():  # as it is under `verifier simulate`
        _install()
    return tensors.import_torch()
