"""Builds the libraries that give one installation of torch its `cuda` device. hooks/bridge.py runs it as a program."""

import os
import re
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from verifier.model.errors import VerifierError
from verifier.simulate.frameworks.hooks import settings
from verifier.system import cache, compiler

HERE = Path(__file__).parent
FLAGS = ("-std=c++20", "-O1", "-fPIC", "-shared", "-w", "-Wl,--no-as-needed")
_PURE_METHOD = re.compile(r"virtual\s+([^;(]*?(\w+)\((?:(?!virtual)[^;])*?)\s*=\s*0;")


@dataclass(frozen=True)
class Bridge:
    torch: Path
    runtime: Path  # the folder of the simulated runtime's libraries
    includes: Sequence[str]  # CUDA's headers, and the runtime's

    @property
    def is_for_cuda_build(self) -> bool:
        return (self.torch / "lib" / settings.DEVICE).exists()

    def _key(self) -> str:
        """The runtime's libraries are found by name when it is loaded, so it outlasts a new build of them."""
        ours = [Path(__file__), *(path for name in ("native", "include") for path in (HERE / name).rglob("*.*"))]
        headers = [Path(folder, name) for folder in self.includes for name in ("verifier_cuda.h", "cuda_runtime_api.h")]
        texts = [path.read_bytes() for path in (*sorted(ours), *headers) if path.is_file()]
        library = (self.torch / "lib/libtorch_cpu.so").stat()
        return cache.digest(f"{self.torch} {library.st_size} {library.st_mtime_ns}", *texts)

    def _header(self, name: str) -> str:
        return re.sub(r"//.*|/\*.*?\*/", "", (self.torch / "include" / name).read_text())

    def _generated_headers(self) -> dict[str, str]:
        """What differs between releases of torch, as this one's headers have it."""
        allocator = self._header("c10/cuda/CUDACachingAllocator.h").partition("class CUDAAllocator")[2]
        methods = (f'{head} override {{ lack("{name}"); }}\n' for head, name in _PURE_METHOD.findall(allocator))
        takes_setup = "getCurrentCUDABlasHandle(bool" in self._header("ATen/cuda/CUDAContextLight.h")
        return {"allocator_methods.h": "".join(methods), "blas_handle_parameters.h": "bool" if takes_setup else ""}

    def _links(self, *facades: str) -> list[str]:
        torch = ["c10", "torch_cpu", *(["c10_cuda"] if self.is_for_cuda_build else [])]
        folders = [f"-L{self.torch / 'lib'}", f"-L{self.runtime}", "-Xlinker", f"-rpath={self.torch / 'lib'}"]
        return [*folders, *(f"-l{name}" for name in (*torch, "verifier_cuda", *facades))]

    def _compile(self, library: Path, pattern: str | None, links: Sequence[str], work: Path) -> None:
        """As one unit, since nearly all the time goes on reading torch's headers."""
        unit = work / f"{library.stem}.cpp"
        unit.write_text("".join(f'#include "{source}"\n' for source in (sorted(HERE.glob(pattern)) if pattern else ())))
        folders = [f"-I{folder}" for folder in (work, self.torch / "include", HERE / "include", *self.includes)]
        naming = ["-o", str(library), f"-Wl,-soname,{library.name}"]
        compiler.run_compiler([*compiler.compiler(cpp=True), *FLAGS, *folders, str(unit), *naming, *links], str(work))

    def built(self) -> Path:
        """The libraries' folder."""
        return cache.built_folder("torch", self._key(), self._build)

    def _build(self, folder: Path) -> None:
        print("verifier: building the simulated device for this torch, which is done once", file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="verifier-build-") as name, ThreadPoolExecutor() as pool:
            work, links, builds = Path(name), self._links("cudart"), []
            for header, text in self._generated_headers().items():
                (work / header).write_text(text)
            if not self.is_for_cuda_build:
                # An empty library of the device's name is enough to link to, so the two slow builds run side by side.
                self._compile(work / settings.DEVICE, None, [], work)
                links.append(str(work / settings.DEVICE))
                self._compile(folder / settings.DEVICE_SECOND_NAME, None, links[-1:], work)
                device = folder / settings.DEVICE, "native/cpu_build/*.cpp", self._links("cudart", "cublas", "cublasLt")
                builds.append(pool.submit(self._compile, *device, work))
            builds.append(pool.submit(self._compile, folder / settings.OPERATIONS, "native/*.cpp", links, work))
            for build in builds:
                build.result()


def main(cache_folder: str, includes: str, runtime: str, torch: str) -> None:
    """Prints the libraries' folder."""
    os.environ["VERIFIER_CACHE"] = cache_folder
    bridge = Bridge(Path(torch).resolve(), Path(runtime), includes.split(os.pathsep))
    try:
        print(bridge.built())
    except (VerifierError, OSError) as error:
        sys.exit(str(error))
