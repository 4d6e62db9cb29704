"""The machine under AddressSanitizer and UndefinedBehaviorSanitizer."""

import os
import subprocess
import sys

import pytest
from simulator.rig import HERE, compiled, needs_nvcc

# Each array is exactly its size, so that the sanitizer guards its ends.
SCRIPT = """
import contextlib, pathlib, sys
import numpy as np
from simulator import test_ordering, test_parser, test_workers
from simulator.rig import Simulator, normal
from verifier.simulator import DeviceFault, Run, Toolchain
from verifier.simulator.names import demangled

folder = pathlib.Path(sys.argv[1])
simulator, launches = Simulator(Toolchain(("sh", str(folder / "cc")))), 0
for source, block, size in (("faults", 64, 128), ("correct", 128, 256)):
    ptx = (folder / source).read_text()
    for kernel in simulator.module(ptx).kernels.values():
        if all(parameter.size == 8 for parameter in kernel.parameters):
            arrays = {name: normal(size) for name in "abc"[: len(kernel.parameters)]}
            with contextlib.suppress(DeviceFault):
                run = Run(simulator.toolchain, order=launches % 3)
                simulator.run(ptx, demangled(kernel.name), 2, block, shared=128, cooperative=True, run=run, **arrays)
            launches += 1
test_parser.test_damaged_ptx_writes_only_its_buffer(simulator)
test_ordering.check_programs(simulator, range(4))
for name in test_workers.BODIES:
    test_workers.outcome(simulator, test_workers.BODIES[name][0], 3)
print(launches)
"""


@needs_nvcc
def test_faulty_correct_and_damaged_kernels(tmp_path):
    library = subprocess.run(["cc", "-print-file-name=libasan.so"], capture_output=True, text=True).stdout.strip()
    if not os.path.isabs(library):
        pytest.skip("needs the C compiler's AddressSanitizer")
    (tmp_path / "cc").write_text(
        'unset LD_PRELOAD; exec cc "$@" -O0 -fsanitize=address,undefined -fno-sanitize-recover=all\n'
    )
    for source in ("faults", "correct"):
        (tmp_path / source).write_text(compiled(f"{source}.cu"))
    environment = {**os.environ, "LD_PRELOAD": library, "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1"}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, tmp_path], cwd=HERE.parent, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 50
