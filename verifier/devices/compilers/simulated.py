"""Choosing the card for a `cuda` source, and building its host code against the simulated runtime."""

import re
from dataclasses import dataclass

from verifier.devices.compilers import cuda
from verifier.devices.compilers.dwarf import POINTER_VARIABLE
from verifier.devices.compilers.host import BuiltFunction, CodeFile, missing_symbols
from verifier.simulate.fatbin import NEWEST_CARD
from verifier.simulate.libraries import PRIVATE_FOLDER, StandIns
from verifier.simulate.tools.nvcc import AS_WRITTEN, KEEP_FRAMES, OLDEST_SM, architectures_to_try, with_ptx
from verifier.simulator.cards import CARDS, DEFAULT_CARD, Card, card_for

NVIDIA_LIBRARIES = r"cuda|cublas|cudnn|cufft|curand|cusparse|cusolver|cutensor|cupti|nccl|npp|nvrtc|nvml|nvtx|nvjpeg"
_NVIDIA_SYMBOL = re.compile(rf"(__)?({NVIDIA_LIBRARIES}|cu)[A-Z]\w*")
_NVIDIA_FLAG = re.compile(rf"-l(({NVIDIA_LIBRARIES})(rt|devrt|Lt|w|Mg)?(_static)?|nvToolsExt|nvidia-ml)")
WAYS_OUT = ("exit", "_exit", "abort", "__assert_fail")  # see simulate/native/guarded_call.h
GUARDED_VARIABLE, ENDING_VARIABLE = "verifier_guarded", "verifier_ending"
# A function with the user's parameters, which calls theirs and leaves how that ended if it did not return.
_GUARD = f"""
#include <exception>
#include <string>
extern "C" const char *verifier_call_guarded(void (*)(void *), void *);
extern "C" {{ __attribute__((visibility("default"))) const char *{ENDING_VARIABLE}; }}
template <class Call_> void verifier_guard(Call_ verifier_call) {{
    static std::string verifier_thrown;
    verifier_thrown.clear();
    {ENDING_VARIABLE} = verifier_call_guarded([](void *verifier_context) {{
        try {{
            (*static_cast<Call_ *>(verifier_context))();
        }} catch (const std::exception &verifier_error) {{
            verifier_thrown = std::string("threw an exception: ") + verifier_error.what();
        }} catch (...) {{
            verifier_thrown = "threw an exception";
        }}
    }}, &verifier_call);
    if (!verifier_thrown.empty()) {ENDING_VARIABLE} = verifier_thrown.c_str();
}}
template <class Result_, class... Args_> struct VerifierGuarded {{
    static void call(Args_... verifier_args) {{
        verifier_guard([&] {{ ((Result_ (*)(Args_...)){POINTER_VARIABLE})(static_cast<Args_ &&>(verifier_args)...); }});
    }}
}};
template <class Result_, class... Args_> void *verifier_guarded_of(Result_ (*)(Args_...)) {{
    return (void *)&VerifierGuarded<Result_, Args_...>::call;
}}
extern "C" {{
__attribute__((visibility("default"))) void *{GUARDED_VARIABLE} = verifier_guarded_of({POINTER_VARIABLE});
}}
"""


@dataclass(frozen=True)
class SimulatedTarget:
    card: Card
    architecture: str  # to compile for, such as `90a`


def targets_for(source: CodeFile, gpu: str | None) -> list[SimulatedTarget]:
    """To try in turn. `__CUDA_ARCH__` must choose the code that the user means to run."""
    named = cuda.split_flags(source)[0]
    if gpu:
        return [SimulatedTarget(CARDS[gpu], architectures_to_try(named, CARDS[gpu].sm)[0])]
    if not named:  # code that needs Hopper to compile is not wrong
        return [SimulatedTarget(card, str(card.sm)) for card in (DEFAULT_CARD, NEWEST_CARD)]
    numbers = [max(int(name.rstrip("af")), OLDEST_SM) for name in named]
    sm = min((number for number in numbers if number >= DEFAULT_CARD.sm), default=max(numbers))
    return [SimulatedTarget(card_for(sm) or NEWEST_CARD, architectures_to_try(named, sm)[0])]


def _unserved(symbols: list[str]) -> str:
    """Functions of NVIDIA's other libraries, which stop the case only if they are called."""
    definitions = (
        f'extern "C" int verifier_missing{i}() __asm__("{symbol}");\n'
        f'int verifier_missing{i}() {{ return verifier_unserved("{symbol}", 2); }}\n'
        for i, symbol in enumerate(symbols)
    )
    return f'extern "C" int verifier_unserved(const char *, int);\n{"".join(definitions)}'


def library(source: CodeFile, function: str, count: int, architecture: str, runtime: StandIns) -> BuiltFunction:
    """Call it through GUARDED_VARIABLE."""
    flags = [flag for flag in cuda.split_flags(source)[1] if not _NVIDIA_FLAG.fullmatch(flag)]
    flags += [AS_WRITTEN, KEEP_FRAMES, "-lineinfo", with_ptx(architecture)]
    flags += ["--cudart=shared", "--cudadevrt=none", *(f"-I{folder}" for folder in runtime.own_includes)]
    flags += [
        f"-L{runtime.folder / PRIVATE_FOLDER}",
        f"-L{runtime.folder}",
        f"-l:{runtime.core.name}",
        f"-Xlinker=-rpath,{runtime.folder}",
    ]
    flags += [f"-Xlinker=--wrap={name}" for name in WAYS_OUT]
    built = cuda.host_code(source, function, count, flags, _GUARD)
    if unserved := list(filter(_NVIDIA_SYMBOL.fullmatch, missing_symbols(built.path))):
        return cuda.host_code(source, function, count, flags, _GUARD + _unserved(unserved))
    return built
