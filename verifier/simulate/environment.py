"""The environment in which a command sees the simulator as its one GPU."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from verifier.simulate import toolkit, variables
from verifier.simulate.libraries import StandIns
from verifier.simulator.cards import Card
from verifier.system import cache

# By which build systems look for the toolkit.
HOMES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT", "CUDA_TOOLKIT_ROOT_DIR")


def _before(given: Mapping[str, str], name: str, *first: object) -> dict[str, str]:
    return {name: os.pathsep.join(filter(None, (*map(str, first), given.get(name))))}


def for_building(libraries: StandIns, card: Card, given: Mapping[str, str]) -> dict[str, str]:
    """What to add to `given`, so that code which is compiled can be simulated on this card."""
    lasting = cache.open_folder("frameworks", cache.digest(str(libraries.folder), card.name))
    added = {
        variables.GPU: card.name,
        variables.CARD: json.dumps(asdict(card)),
        variables.LIBRARIES: str(libraries.folder),
        variables.CACHE: str(lasting),
        # A compiler cache sees the build's own flags, and would give our objects to a real build.
        "CCACHE_DIR": str(lasting / "ccache"),
        "SCCACHE_C_CUSTOM_CACHE_BUSTER": lasting.name,
        **_before(given, "LIBRARY_PATH", libraries.folder),
    }
    if blas := libraries.own_includes[1:]:
        added |= _before(given, "CPATH", *blas)
    if home := libraries.toolkit:
        added |= dict.fromkeys(HOMES, str(home)) | _before(given, "PATH", home / "bin")
        added[variables.NVCC] = str(home / "bin/nvcc-by-path")
    return added


def _write_tools(folder: Path) -> None:
    toolkit.write_script(folder / "nvidia-smi", "nvidia_smi")


def for_running(libraries: StandIns, card: Card, socket: Path, given: Mapping[str, str]) -> dict[str, str]:
    """The whole environment of a command."""
    whole = {**given, **for_building(libraries, card, given)}
    whole.pop("CUDA_VISIBLE_DEVICES", None)  # which was about this machine's own GPUs
    tools = cache.built_folder("tools", cache.digest(toolkit.script_text("nvidia_smi")), _write_tools)
    # By name alone, since the loader splits this variable at spaces, which the cache's path may hold.
    preloaded = [path.name if " " in str(path) else path for path in libraries.preloaded]
    return whole | {
        variables.SOCKET: str(socket),
        variables.DESCRIPTION: libraries.to_json(),
        **_before(whole, "PATH", tools),
        **_before(whole, "LD_LIBRARY_PATH", libraries.folder),
        **_before(whole, "LD_PRELOAD", *preloaded),
        **_before(whole, "ASAN_OPTIONS", "verify_asan_link_order=0"),  # it wants to be the first library
    }
