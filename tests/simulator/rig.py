"""Launching PTX on NumPy arrays, in the simulator or on a GPU."""

import ctypes
import shutil
import struct
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from verifier.simulator import CARDS, Buffer, Module, Run, card_for
from verifier.simulator.names import demangled
from verifier.simulator.ptx.parser import parse

HERE = Path(__file__).parent
HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n"


@cache
def compiled(source, *flags):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["nvcc", "-ptx", "-arch=sm_80", "-lineinfo", *flags, str(HERE / source), "-o", f"{folder}/out.ptx"],
            check=True,
        )
        return Path(folder, "out.ptx").read_text()


def lines_marked(source, mark):
    """The places of the lines whose comment is this word."""
    lines = (HERE / source).read_text().splitlines()
    return {f"{source}:{number}" for number, line in enumerate(lines, 1) if line.endswith(f"// {mark}")}


def ptx_kernel(body, *pointers, before="", target=None):
    """A kernel `k`. Each pointer is in the register of its name, and `t` is the thread's number in the grid."""
    parameters = ", ".join(f".param .u64 {name}_param" for name in pointers)
    loads = "".join(f".reg .u64 {name}; ld.param.u64 {name}, [{name}_param];\n" for name in pointers)
    header = f".version 8.7\n.target {target}\n.address_size 64\n" if target else HEADER
    return f"""{header}{before}
        .visible .entry k({parameters}) {{
            .reg .pred p<8>; .reg .b16 h<8>; .reg .b32 r<32>, t; .reg .b64 d<16>;
            {loads}
            mov.u32 r0, %ctaid.x; mov.u32 r1, %ntid.x; mov.u32 t, %tid.x; mad.lo.u32 t, r0, r1, t;
            {body}
            ret;
        }}"""


def _symbol(source, kernel):
    return next(name for name, function in source.functions.items() if function.is_kernel and demangled(name) == kernel)


def _sizes(sizes):
    return sizes if isinstance(sizes, tuple) else (sizes,)


def _packed(value, address):
    return struct.pack("P", address) if isinstance(value, np.ndarray) else value.tobytes()


class Simulator:
    def __init__(self, toolchain):
        self.toolchain, self._modules = toolchain, {}

    def module(self, ptx, card=None):
        """By default for the card that the PTX names."""
        if (ptx, card) not in self._modules:
            named = card_for(parse(ptx).target.sm) or CARDS["h100"]
            self._modules[ptx, card] = Module(ptx, card or named, self.toolchain)
        return self._modules[ptx, card]

    def run(self, ptx, kernel="k", grid=1, block=32, shared=0, cooperative=False, cluster=None, run=None, **arguments):
        """Arguments are arrays, which it may change, and NumPy scalars."""
        module = self.module(ptx, run and run.card)
        run = run or Run(self.toolchain, module.card, budget=10**9)
        for name, array in arguments.items():
            if isinstance(array, np.ndarray):
                run.add(
                    Buffer(name, array.ctypes.data, array.nbytes, array.flags.writeable, element_size=array.itemsize)
                )
        packed = [_packed(value, np.asarray(value).ctypes.data) for value in arguments.values()]
        run.launch(
            module,
            _symbol(module.source, kernel),
            _sizes(grid),
            _sizes(block),
            packed,
            shared,
            cooperative=cooperative,
            cluster=cluster,
        )
        return run

    def launch(self, *args, **kwargs):
        """For correct kernels."""
        findings = self.run(*args, **kwargs).findings
        assert not findings, "\n".join(finding.text for finding in findings)


class Gpu:
    def launch(self, ptx, kernel="k", grid=1, block=32, shared=0, cooperative=False, **arguments):
        import torch
        from cuda.bindings import driver

        def checked(result):
            assert not int(result[0]), result[0]
            return result[-1]

        torch.zeros(1, device="cuda")  # makes the context current
        arrays = {
            name: value.reshape(-1).view(np.uint8) for name, value in arguments.items() if isinstance(value, np.ndarray)
        }
        tensors = {name: torch.tensor(array, device="cuda") for name, array in arrays.items()}
        packed = [
            _packed(value, tensors[name].data_ptr() if name in tensors else 0) for name, value in arguments.items()
        ]
        slots = [ctypes.create_string_buffer(item, len(item)) for item in packed]
        pointers = (ctypes.c_void_p * len(slots))(*map(ctypes.addressof, slots))
        module = checked(driver.cuModuleLoadData(ptx.encode() + b"\0"))
        function = checked(driver.cuModuleGetFunction(module, _symbol(parse(ptx), kernel).encode()))
        limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        checked(driver.cuFuncSetAttribute(function, limit, shared))
        geometry = (*(*_sizes(grid), 1, 1)[:3], *(*_sizes(block), 1, 1)[:3], shared, 0, ctypes.addressof(pointers))
        checked(
            driver.cuLaunchCooperativeKernel(function, *geometry)
            if cooperative
            else driver.cuLaunchKernel(function, *geometry, 0)
        )
        torch.cuda.synchronize()
        for name, tensor in tensors.items():
            arrays[name][:] = tensor.cpu().numpy()


needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")


def normal(count):
    return np.random.default_rng(0).normal(size=count).astype(np.float32)
