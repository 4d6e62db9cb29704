"""The `python` launcher: a function, or what a class or factory makes of `init`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from verifier import expr
from verifier.arrays import tensors
from verifier.live import imports, randomness
from verifier.live.arguments import evaluated, own_copy
from verifier.live.call import Call, Launcher
from verifier.live.modules import Model
from verifier.model.errors import Unavailable, VerifierError, describe_exception
from verifier.model.sources import PythonSource


def _note_namespaces(call: Call, *known: dict[str, object]) -> None:
    """Where the user's code may have imported `empty` by name."""
    call.namespaces[:] = {id(space): space for space in (*known, *imports.users_namespaces())}.values()


def load_object(call: Call, target: str) -> Any:
    """`module:name` or `file.py:name`."""
    module_name, _, attributes = target.rpartition(":")
    path = call.file(module_name) if module_name.endswith(".py") else None
    call.home = imports.HOMES.of(str(path.parent) if path else call.source.folder, call.source.folder)
    imports.HOMES.enter(call.home)
    module = imports.import_module(module_name, path)
    _note_namespaces(call, imports.globals_of(module))
    return imports.attribute_of(module, module_name, attributes)


def _made_by(factory: Callable[..., Any], call: Call[PythonSource], takes_torch: bool) -> Any:
    copy = partial(own_copy, upcast=call.source.upcast, device=call.device, as_torch=takes_torch)
    library = {"np": np, "torch": tensors.import_torch()} if takes_torch else {"np": np}
    scope, init = expr.layered(expr.LazyScope(call.inputs, copy), call.scope, library), call.source.init or []
    randomness.reset(call.init_seed)
    args = evaluated(init, scope) if isinstance(init, list) else []
    kwargs = {} if isinstance(init, list) else {key: evaluated(item, scope) for key, item in init.items()}
    try:
        return factory(*args, **kwargs)
    except (VerifierError, Unavailable):
        raise
    except (Exception, SystemExit) as error:
        raise VerifierError(f"calling it with `init` raised {describe_exception(error)}") from error


def _function_of(call: Call[PythonSource], takes_torch: bool) -> Callable[..., Any]:
    target = call.source.target
    if not isinstance(target, str):  # from `verifier.check`
        _note_namespaces(call)
        return target
    function = load_object(call, target)
    if not callable(function):
        raise VerifierError(f"{target} is a {type(function).__name__}, not a function.")
    if call.source.init is None:
        if isinstance(function, type) and hasattr(function, "named_parameters"):
            raise VerifierError(f"{target} is a module's class.", hint="Add `init`, with the arguments that make one.")
        return function
    made = _made_by(function, call, takes_torch)
    if not callable(made):
        raise VerifierError(
            f"with `init`, {target} gave a {type(made).__name__}, which cannot be called.",
            hint="Name a class or a factory, or remove `init`.",
        )
    return made


def prepare(call: Call[PythonSource]) -> Launcher:
    source, takes_torch = call.source, call.source.needs_torch
    function = _function_of(call, takes_torch)
    model = Model.behind(function)
    for key in ("weights", "layers"):
        if key in source.stated and not model:
            raise VerifierError(f"`{key}` needs a torch module, and `init` made a {type(function).__name__}.")

    def bind(scope: expr.Scope) -> Callable[[], Any]:
        kwargs = {key: evaluated(item, scope) for key, item in source.kwargs.items()}
        return partial(function, *evaluated(list(source.args), scope), **kwargs)

    return Launcher(bind, takes_torch, model=model)
