"""What a build meets under `simulate`: nvcc's wrapper, the probes for a GPU, and the code that results."""

import struct
import subprocess

import lz4.block
import pytest

from verifier.model.errors import VerifierError
from verifier.simulate import fatbin
from verifier.simulate.installation import installation
from verifier.simulate.tools.nvcc import architectures_to_try, split
from verifier.simulator.cards import CARDS

MAIN = """
#include <cstdio>
__device__ int elsewhere();
__global__ void k() { printf("%d %d\\n", elsewhere(), ARCH); }
int main() { k<<<1, 1>>>(); return cudaDeviceSynchronize(); }
"""
ARCH = "#ifdef __CUDA_ARCH__\n#define ARCH __CUDA_ARCH__\n#else\n#define ARCH 0\n#endif\n"
WHOLE = ARCH + MAIN + "__device__ int elsewhere() { return 4; }"


@pytest.mark.parametrize(
    "named, sm, tried",
    [
        (["75", "80", "86", "90"], 80, ["80"]),
        (["75"], 90, ["75"]),
        (["90", "90a"], 90, ["90a"]),
        (["60"], 80, ["80"]),
        (["native"], 89, ["89"]),
        (["90a", "100a"], 80, ["80", "90a"]),
    ],
)
def test_the_architecture_is_the_one_that_the_card_would_run(named, sm, tried):
    assert architectures_to_try(named, sm) == tried


def test_only_nvccs_own_flags_are_changed():
    given = ["-gencode", "arch=compute_86,code=[sm_86]", "-Xptxas", "-arch", "-cudart=static", "/x/libcudart_static.a"]
    assert split(given) == (["86", "86"], ["-Xptxas", "-arch", "-lcudart", "--cudart=shared"])


def test_device_code_is_built_optimised_even_for_debugging():
    assert split(["-G", "-Xcompiler", "-G"]) == ([], ["-D__CUDACC_DEBUG__", "-Xcompiler", "-G", "--cudart=shared"])


def test_probes_name_the_card(simulate):
    probes = "nvidia-smi --query-gpu=compute_cap,memory.total --format=csv,noheader,nounits; __nvcc_device_query"
    assert simulate("sh", "-c", probes, gpu="l4").output == "8.9, 22528\n89"


def test_relocatable_code_in_two_files(simulate, project):
    project.write("a.cu", ARCH + MAIN)
    project.write("b.cu", "__device__ int elsewhere() { return 4; }")
    steps = "nvcc -dc -arch=native a.cu b.cu && nvcc -arch=native a.o b.o -lcudart_static -o app && ./app"
    ran = simulate("sh", "-c", steps, gpu="l4")
    assert (ran.code, ran.output, ran.activity.builds) == (0, "4 890\n", 2)


def test_a_host_linker_that_is_given_the_real_static_runtime(simulate, project):
    project.write("a.cu", WHOLE)
    real = installation().nvcc.libraries[-1] / "libcudart_static.a"
    ran = simulate("sh", "-c", f"nvcc -arch=native -c a.cu && g++ a.o {real} -o app && ./app")
    assert (ran.code, ran.output, ran.failing) == (0, "4 800\n", [])


@pytest.mark.parametrize(
    "flags, words",
    [
        ("-cudart=static", "static CUDA runtime"),
        ("-cudart=shared -gencode=arch=compute_80,code=sm_80", "no PTX"),
        ("-cudart=shared -arch=compute_90", "--gpu h100"),
    ],
)
def test_a_program_from_elsewhere_that_cannot_be_simulated_says_why(simulate, project, flags, words):
    subprocess.run(["nvcc", project.write("a.cu", WHOLE), "-o", "app", *flags.split()], check=True)
    (problem,) = simulate("./app").failing
    assert words in problem and "`app`" in problem


def packed(*entries):
    body = b"".join(
        fatbin.ENTRY.pack(1, 64, len(data), len(data), sm, flags, size) + data for sm, flags, data, size in entries
    )
    return struct.pack("<4sHHQ", fatbin.FATBIN_MAGIC, 1, 16, len(body)) + body


def test_the_newest_ptx_that_the_card_runs_is_taken():
    image = packed(
        (75, 0, b"old\0", 0), (80, fatbin.LZ4, lz4.block.compress(b"fits", store_size=False), 4), (90, 0, b"new", 0)
    )
    assert [fatbin.ptx_in(image, CARDS[name], "app") for name in ("t4", "l4", "h100")] == ["old", "fits", "new"]


def test_a_truncated_fatbin():
    with pytest.raises(VerifierError, match="damaged"):
        fatbin.ptx_in(packed((80, 0, b"text", 0))[:40], CARDS["a100"], "app")
