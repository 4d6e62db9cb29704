"""A host function's signature, from the debugging records of its library."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from verifier.devices.compilers.signature import Parameter, Signature
from verifier.system.compile_cache import derived

POINTER_VARIABLE = "verifier_function"  # in a library that we built, it has the type of the function's address
QUALIFIERS = ("typedef", "const_type", "volatile_type", "restrict_type", "atomic_type")
POINTERS = ("pointer_type", "reference_type", "rvalue_reference_type")
ENCODINGS = {2: "bool", 3: "complex{}", 4: "float{}", 5: "int{}", 6: "int{}", 7: "uint{}", 8: "uint{}"}  # DW_ATE_*
MOST_MEMBERS = 4096  # of an array that `args` can list
NAMED_TYPES = {
    "__half": "float16",
    "__nv_bfloat16": "bfloat16",
    "__bf16": "bfloat16",
    "__nv_fp8_e4m3": "float8_e4m3fn",
    "__nv_fp8_e5m2": "float8_e5m2",
    "complex<float>": "complex64",
    "complex<double>": "complex128",
}


def _tag(entry: Any) -> str:
    return str(entry.tag).removeprefix("DW_TAG_") if entry else ""


def _attribute(entry: Any, name: str, default: Any = None) -> Any:
    found = entry.attributes.get(f"DW_AT_{name}") if entry else None
    return default if found is None else found.value


def _type_of(entry: Any, through: tuple[str, ...] = QUALIFIERS) -> Any:
    """None is void."""
    found = entry.get_DIE_from_attribute("DW_AT_type") if "DW_AT_type" in entry.attributes else None
    return _type_of(found, through) if _tag(found) in through else found


def _dtype(entry: Any) -> str | None:
    if named := NAMED_TYPES.get(_attribute(entry, "name", b"").decode()):
        return named
    bits = 8 * _attribute(entry, "byte_size", 0)
    if _tag(entry) == "enumeration_type":
        return f"int{bits}"
    pattern = ENCODINGS.get(_attribute(entry, "encoding")) if _tag(entry) == "base_type" else None
    return pattern and pattern.format(bits)


def _array(kind: Any) -> Parameter:
    element = _parameter(kind, follows_pointer=False)
    for extent in reversed(list(kind.iter_children())):
        count = _attribute(extent, "count", _attribute(extent, "upper_bound", -1) + 1)
        step = element.width
        members = tuple((step * index, element) for index in range(count if count <= MOST_MEMBERS else 0))
        element = Parameter(None, False, step * count, members)
    return element


def _members(kind: Any) -> tuple[tuple[int, Parameter], ...]:
    """Those of a base come first. None for a union, or where there are bit fields."""
    found: list[tuple[int, Parameter]] = []
    for child in kind.iter_children() if _tag(kind) in ("structure_type", "class_type") else ():
        offset = _attribute(child, "data_member_location")
        if _attribute(child, "bit_size") or isinstance(offset, list):
            return ()
        if offset is not None and _tag(child) == "inheritance":
            found += [(offset + inner, member) for inner, member in _members(_type_of(child))]
        elif offset is not None:
            found.append((offset, _parameter(child, follows_pointer=False)))
    return tuple(found)


def _parameter(entry: Any, follows_pointer: bool = True) -> Parameter:
    """A pointer inside a struct is not followed, since it may lead back to that struct."""
    kind = _type_of(entry)
    if _tag(kind) == "array_type":
        return _array(kind)
    if is_pointer := _tag(kind) in POINTERS:
        kind = _type_of(kind, (*QUALIFIERS, "array_type"))  # `float rows[][4]` points to floats
    members = () if _dtype(kind) or (is_pointer and not follows_pointer) else _members(kind)
    return Parameter(_dtype(kind), is_pointer, _attribute(kind, "byte_size", 0), members)


def _units(elf: Any, symbol: str) -> Iterator[Any]:
    """The compilation units to search. A large library has thousands, so any index of addresses is used."""
    info, table = elf.get_dwarf_info(follow_links=False), elf.get_section_by_name(".dynsym")
    symbols, ranges = table.get_symbol_by_name(symbol), info.get_aranges()
    offset = ranges.cu_offset_at_addr(symbols[0]["st_value"]) if symbols and ranges and ranges.entries else None
    yield from info.iter_CUs() if offset is None else [info.get_CU_at(offset)]


def _function(elf: Any, symbol: str) -> Any:
    for unit in _units(elf, symbol):
        for entry in unit.get_top_DIE().iter_children():
            if _attribute(entry, "name") != symbol.encode():
                continue
            if symbol == POINTER_VARIABLE:
                return _type_of(_type_of(entry))
            # A C++ overload has a mangled name too, and a mere declaration may have no parameters.
            is_defined = not _attribute(entry, "declaration") and not _attribute(entry, "linkage_name")
            if _tag(entry) == "subprogram" and is_defined and _attribute(entry, "external"):
                return entry
    return None


def _read(path: Path, symbol: str) -> list[Parameter] | None:
    from elftools.common.exceptions import DWARFError, ELFError
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as file:
        try:
            elf = ELFFile(file)
            function = _function(elf, symbol) if elf.has_dwarf_info(strict=True) else None
        except (ELFError, DWARFError):
            return None  # such as a macOS library
        children = list(function.iter_children()) if function else []
        if not function or any(_tag(child) == "unspecified_parameters" for child in children):
            return None
        parameters = [_parameter(child) for child in children if _tag(child) == "formal_parameter"]
        # With -g1, a function is listed without its parameters. Fortran's are all passed by address.
        producer = _attribute(function.cu.get_top_DIE(), "producer", b"")
        return parameters if parameters and b"fortran" not in producer.lower() else None


def signature_in(path: Path, name: str, symbol: str) -> Signature | None:
    """None where the library does not tell."""

    def read() -> str:
        return msgspec.json.encode(_read(path, symbol) or ()).decode()

    parameters = msgspec.json.decode(derived(path, f"layouts of {symbol}", read), type=tuple[Parameter, ...])
    return Signature(name, symbol, parameters) if parameters else None
