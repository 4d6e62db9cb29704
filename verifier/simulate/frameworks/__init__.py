"""torch, Triton and the other Python frameworks on the simulated runtime.

`hooks/` runs inside the user's Python, which may be another than ours. `bridge.py` builds `native/`, which gives torch
its `cuda` device.
"""

import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from verifier.simulate import libraries
from verifier.simulate.frameworks.hooks import settings
from verifier.system.cache import cache_folder

HERE = Path(__file__).parent
# So that nothing which was built or tuned for the simulator is found by a run on a GPU.
CACHES = {
    "TORCH_EXTENSIONS_DIR": "extensions",
    "TRITON_CACHE_DIR": "triton",
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "NUMBA_CACHE_DIR": "numba",
    "PYTORCH_KERNEL_CACHE_PATH": "kernels",
}
BOOTSTRAP = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop(1)); "
    "from verifier.simulate.frameworks.bridge import main; main(*sys.argv[1:])"
)


def bridge_variables() -> dict[str, str]:
    """What a process needs before it imports torch. None of it depends on the card."""
    built = libraries.built()
    paths = json.dumps([os.path.abspath(path) for path in sys.path])
    includes = os.pathsep.join(map(str, built.includes))
    return {
        settings.BUILDER: json.dumps([sys.executable, "-I", "-c", BOOTSTRAP, paths, str(cache_folder()), includes]),
        settings.LIBRARIES: str(built.folder),
        settings.CUDA_VERSION: str(built.cuda_version),
        "TRITON_LIBCUDA_PATH": str(built.folder),
        "TORCH_DISABLE_NATIVE_JIT": "1",  # or some of torch's own operations would be compiled for the card
    }


def build_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """For extensions and compiled kernels, on the card that `variables` name."""
    return {
        **{name: str(Path(variables[settings.CACHE], folder)) for name, folder in CACHES.items()},
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        # These launchers read a cubin from a file, and these caches are shared with other machines.
        "TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER": "0",
        "TORCHINDUCTOR_FX_GRAPH_REMOTE_CACHE": "0",
        "TORCHINDUCTOR_AUTOTUNE_REMOTE_CACHE": "0",
        "TORCHINDUCTOR_AUTOGRAD_REMOTE_CACHE": "0",
    }


def environment(variables: Mapping[str, str]) -> dict[str, str]:
    """What `verifier simulate` adds to its command's environment."""
    site = str(HERE / "site")
    others = [path for path in variables.get("PYTHONPATH", "").split(os.pathsep) if path and path != site]
    return {
        **bridge_variables(),
        **build_variables(variables),
        settings.SITE: site,
        "PYTHONPATH": os.pathsep.join([site, *others]),
    }
