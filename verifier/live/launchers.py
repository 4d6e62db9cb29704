"""The launcher for each kind of live source: a module with `prepare(call) -> Launcher`."""

from importlib import import_module

from verifier.live.call import Call, Launcher

MODULES = {"python": "python", "c": "c", "cuda": "cuda.launcher", "triton": "triton"}


def prepare(call: Call) -> Launcher:
    return import_module(f"verifier.live.{MODULES[call.source.kind]}").prepare(call)
