"""Joining the PTX files of a build with relocatable device code into one, which `ptxas` takes as a whole program."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from verifier.simulator.errors import Rejected
from verifier.simulator.names import demangled
from verifier.simulator.ptx import items, operands
from verifier.simulator.ptx.items import COMMENT, STRING
from verifier.simulator.ptx.operands import NAME

# The driver and the device runtime supply these. Whether the simulator does is for each kernel that calls one to learn.
_SUPPLIED = re.compile(r"vprintf|vfprintf|malloc|free|__assertfail|__profile|_*cuda[A-Z_]\w*|cnp[A-Z]\w*")
_TOKEN = re.compile(rf"{STRING}|{COMMENT}|(?<![\w$%.])({NAME})", re.ASCII)
_FILE_NUMBER = re.compile(r"(\.loc\s+|\binlined_at\s+)(\d{1,9})")
_INLINED_NAME = re.compile(rf"\bfunction_name\s+{NAME}(\s*\+\s*\d+)?")
_LINKAGE = re.compile(r"\.(visible|extern|weak|common)\b")
_STRENGTH = {"extern": 0, "weak": 1, "common": 1, "visible": 2, "": 2}


class LinkError(Rejected):
    """A symbol is defined in no file, or in two."""


@dataclass(frozen=True)
class _Symbol:
    name: str
    linkage: str
    text: str
    prototype: str = ""  # of a function
    is_dynamic_shared: bool = False
    demand: tuple[int, int] = (0, 0)  # size and alignment: of several that are as strong, the largest serves them all

    @property
    def rank(self) -> tuple[int, tuple[int, int]]:
        return _STRENGTH[self.linkage], self.demand


def _names_in(text: str) -> list[str]:
    return [name for name in dict.fromkeys(_TOKEN.findall(text)) if name]


def _symbols(file: items.SplitFile) -> Iterator[_Symbol]:
    for declaration in file.declarations:
        linkage = found[1] if (found := _LINKAGE.match(declaration)) else ""
        for index, variable in enumerate(operands.variables(declaration)):
            text, is_dynamic = "" if index else f"{declaration};", variable.is_extern and variable.space == "shared"
            yield _Symbol(
                variable.name, linkage, text, is_dynamic_shared=is_dynamic, demand=(variable.size, variable.alignment)
            )
    for routine in file.routines:
        kind = ".entry" if routine.is_kernel else ".func"
        header = f"{'.' * bool(routine.linkage)}{routine.linkage} {kind} {routine.header}"
        if routine.body:
            prototype = "" if routine.is_kernel else f"{header};"
            yield _Symbol(routine.name, routine.linkage, f"{header}\n{routine.body}", prototype)
        elif routine.name in file.aliases:
            alias = f".alias {routine.name}, {file.aliases[routine.name]};"
            yield _Symbol(routine.name, routine.linkage, alias, f"{header};")
        elif routine.linkage == "extern":
            yield _Symbol(routine.name, "extern", "", f"{header};")


def _renamed(text: str, names: dict[str, str]) -> str:
    return _TOKEN.sub(lambda found: names.get(found[1], found[0]), text) if names else text


def _with_own_names(texts: Sequence[str]) -> Iterator[items.SplitFile]:
    """Each file, with new names for those of its local symbols that another file also has."""
    files = [items.split(text) for text in texts]
    symbols = [list(_symbols(file)) for file in files]
    every = {symbol.name for of_file in symbols for symbol in of_file}
    taken = {symbol.name for of_file in symbols for symbol in of_file if symbol.linkage}
    for text, file, of_file in zip(texts, files, symbols, strict=True):
        local, names = sorted({symbol.name for symbol in of_file if not symbol.linkage}), {}
        for name in filter(taken.__contains__, local):
            names[name] = next(new for number in range(len(every) + 1) if (new := f"{name}${number}") not in every)
            every.add(names[name])
        taken.update(local)
        yield items.split(_renamed(text, names)) if names else file


def _relocated(text: str, first_file: int) -> str:
    """The names of inlined functions lie in sections that are left out, so all get the same one."""
    text = _FILE_NUMBER.sub(lambda found: f"{found[1]}{int(found[2]) + first_file}", text)
    return _INLINED_NAME.sub("function_name $L__inlined", text)


def _reached(roots: Iterable[str], symbols: dict[str, _Symbol]) -> list[_Symbol]:
    """Each comes after those that it names, but for cycles."""
    order, seen, path = [], set(), [("", iter(roots))]
    while path:
        name = next((name for name in path[-1][1] if name in symbols and name not in seen), None)
        if name is not None:
            seen.add(name)
            path.append((name, iter(_names_in(symbols[name].text))))
        elif finished := path.pop()[0]:
            order.append(symbols[finished])
    return order


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(map(demangled, names)))


def link(texts: Sequence[str]) -> str:
    """Raises `LinkError`. Functions that no kernel or variable leads to are left out, as `nvlink` leaves them."""
    files, symbols, twice = list(_with_own_names(texts)), dict[str, _Symbol](), list[str]()
    paths: dict[int, str] = {}
    for file in files:
        first_file = max(paths, default=0)
        paths.update({number + first_file: path for number, path in file.files.items()})
        for symbol in _symbols(file):
            known = symbols.get(symbol.name)
            if known and known.linkage == symbol.linkage == "visible":
                twice.append(symbol.name)
            if not known or symbol.rank > known.rank:
                symbols[symbol.name] = replace(symbol, text=_relocated(symbol.text, first_file))
    if twice:
        raise LinkError(f"More than one file defines {_listed(twice)}. Keep one definition, or make each `static`.")

    roots = (name for name, symbol in symbols.items() if not symbol.prototype and symbol.linkage != "extern")
    kept = _reached(roots, symbols)
    missing = [symbol.name for symbol in kept if symbol.linkage == "extern" and not symbol.is_dynamic_shared]
    if missing := [name for name in missing if not _SUPPLIED.fullmatch(name)]:
        raise LinkError(f"The device code does not link: no file defines {_listed(missing)}. Add the file that does.")

    major, minor = max(file.version for file in files)
    sm, is_specific = max((file.target.sm, file.target.is_specific) for file in files)
    lines = [f".version {major}.{minor}", f".target sm_{sm}{'a' * is_specific}", ".address_size 64"]
    lines += dict.fromkeys(f"{declaration};" for file in files for declaration in file.other_declarations)
    lines += [symbol.prototype for symbol in kept]
    lines += [symbol.text for symbol in kept]
    lines += [f".file {number} {path}" for number, path in paths.items()]
    lines += [".section .debug_str", "{", "$L__inlined:", ".b8 95,0", "}"]
    return "\n".join(filter(None, lines)) + "\n"
