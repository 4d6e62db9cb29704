"""The `python` launcher, and importing the user's modules."""

import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from verifier import expr
from verifier.live.arguments import evaluated
from verifier.live.call import Call, Launcher
from verifier.model.errors import VerifierError, describe_exception
from verifier.model.wording import did_you_mean

PACKAGE = str(Path(__file__).parent.parent)


def _import_file(path: Path) -> Any:
    # Two folders may each have an `ops.py`, so the name comes from the whole path.
    name = f"{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    if name not in sys.modules:
        found = importlib.util.spec_from_file_location(name, path)
        assert found and found.loader
        sys.modules[name] = importlib.util.module_from_spec(found)
        found.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def load_object(call: Call, target: str) -> Any:
    """`module:name` or `file.py:name`."""
    home, _, attributes = target.rpartition(":")
    path = call.file(home) if home.endswith(".py") else None
    for folder in (call.source.folder, *([str(path.parent)] if path else [])):
        if folder not in sys.path:
            sys.path.insert(0, folder)
    try:
        found = _import_file(path) if path else importlib.import_module(home)
    except ModuleNotFoundError as error:
        raise VerifierError(
            f"importing {home} raised {describe_exception(error)}\n"
            f"Install it, or add `requires: [{error.name}]` to skip the check where it is missing."
        ) from None
    except (Exception, SystemExit) as error:
        raise VerifierError(f"importing {home} raised {describe_exception(error)}") from None
    homes = call.source.folder, str(path.parent) if path else call.source.folder
    for module in list(sys.modules.values()):
        file = str(getattr(module, "__dict__", {}).get("__file__"))
        if module is found or (file.startswith(homes) and "site-packages" not in file and not file.startswith(PACKAGE)):
            call.namespaces.append(vars(module))
    for attribute in attributes.split("."):
        if not hasattr(found, attribute):
            public = [name for name in dir(found) if not name.startswith("_")]
            raise VerifierError(f"{home} has no `{attribute}`.{did_you_mean(attribute, public)}")
        found = getattr(found, attribute)
    return found


def prepare(call: Call) -> Launcher:
    options = call.options
    function = load_object(call, options["python"])
    if not callable(function):
        raise VerifierError(f"{options['python']} is a {type(function).__name__}, not a function.")

    def bind(scope: expr.Scope) -> Callable[[], Any]:
        kwargs = {key: evaluated(item, scope) for key, item in options.get("kwargs", {}).items()}
        return partial(function, *evaluated(options.get("args", []), scope), **kwargs)

    return Launcher(bind, takes_torch=options.get("as", "torch") == "torch")
