"""Flags that say how to read a file, for the commands that take no spec."""

import argparse
import os

from verifier.arrays import dtypes
from verifier.model.sources import FileSource, LogSource, Source

LOG_KEYS = ("metric", "step", "unit")
FILE_KEYS = ("format", "dtype", "shape", "key", "byte_order", "separator", "header", "step", "labels", "blanks", "unit")


def _shape(text: str) -> list[int]:
    try:
        return [abs(int(length)) for length in text.strip("[]()").replace("x", ",").split(",") if length.strip()]
    except ValueError:
        raise argparse.ArgumentTypeError(f"give lengths such as 64,128, not `{text}`") from None


def _number_or_name(text: str) -> int | str:
    return int(text) if text.removeprefix("-").isdecimal() else text


def add(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the files")
    group.add_argument("--format", help="the format, where the name does not tell it")
    group.add_argument("--dtype", choices=[*dtypes.NAMES, "mask"], metavar="DTYPE", help="what untyped bytes are")
    group.add_argument("--shape", type=_shape, help="the shape of a raw file, as in 64,128")
    group.add_argument("--key", help="one entry of a bundle")
    group.add_argument("--byte-order", choices=["little", "big"], help="of a raw or Fortran file")
    group.add_argument("--separator", help="what stands between a table's cells: a character, tab or space")
    group.add_argument("--header", type=_number_or_name, help="the line, from 1, that names the columns; or none")
    group.add_argument("--step", type=_number_or_name, help="the column of steps, or none")
    group.add_argument("--labels", type=_number_or_name, help="the column whose text names each row, or none")
    group.add_argument("--blanks", choices=["skip", "nan"], help="what a blank cell or null is")
    group.add_argument("--unit", help="convert printed units to this one, such as ms")
    group.add_argument("--metric", help="read a log, and take the number after this name")


def source_for(path: str, arguments: argparse.Namespace) -> Source:
    record, names = (LogSource, LOG_KEYS) if arguments.metric else (FileSource, FILE_KEYS)
    given = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    return record.read({record.kind: path} | given, os.getcwd())
