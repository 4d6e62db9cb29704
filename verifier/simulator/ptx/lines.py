"""From `.loc` directives to lines of the user's own source."""

import os
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from verifier.simulator.records import Place

_LOCATION = re.compile(r"(\d{1,9})\s+(\d{1,9})\s+(\d{1,9})", re.ASCII)
_COMMENTED_CALLER = re.compile(r"@\[ (.+?):(\d{1,9})", re.ASCII)  # Triton has no `inlined_at`
_LIBRARY_PATH = re.compile(r"/triton/language/|^/usr/include/|(^|/)__nv_nvrtc_builtin_header\.h$")
_TOOLKIT_HEADERS = ("cuda_runtime.h", "cccl/cub", "cub/cub.cuh", "crt/host_defines.h")


@cache
def is_library(file: str) -> bool:
    folders = [folder for folder in Path(file).parents if folder.name == "include"]
    is_toolkit = any(os.path.exists(folder / header) for folder in folders for header in _TOOLKIT_HEADERS)
    return is_toolkit or bool(_LIBRARY_PATH.search(file))


class Lines:
    """Follows one function's directives. Code inlined from the toolkit or Triton belongs to the calling line."""

    def __init__(self, files: dict[int, str]) -> None:
        self.current: Place | None = None
        self._files = files
        self._by_name = {Path(file).name: file for file in sorted(files.values(), key=is_library, reverse=True)}
        self._meant: dict[tuple[str, ...], Place] = {}

    def follow(self, directive: str) -> None:
        directive, _, comment = directive.partition("//")
        locations = _LOCATION.findall(directive)
        if not locations or int(locations[0][0]) not in self._files:
            return
        chain = [Place(self._files[int(locations[0][0])], int(locations[0][1]))]
        for caller in locations[1:]:
            chain.append(self._meant.get(caller) or Place(self._files.get(int(caller[0]), ""), int(caller[1])))
        chain += [Place(self._by_name.get(name, name), int(line)) for name, line in _COMMENTED_CALLER.findall(comment)]
        place = next((place for place in chain if not is_library(place.file)), chain[-1])
        if any(each.in_cub or ("/cub/" in each.file and is_library(each.file)) for each in chain):
            place = replace(place, in_cub=True)
        self._meant[locations[0]] = place
        if place.line:  # 0 marks code that the compiler merged from several lines
            self.current = place
