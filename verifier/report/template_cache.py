"""Compiled templates, kept between runs. Compiling them takes a third of a small run's time."""

import contextlib
import pickle
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket

import verifier


class TemplateCache(jinja2.FileSystemBytecodeCache):
    """Jinja checks each entry against its template's text. A damaged entry or a full disk only costs time."""

    def __init__(self, folder: Path) -> None:
        super().__init__(str(folder), f"template-{verifier.__version__}-{jinja2.__version__}-%s")

    def load_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(OSError):
            super().dump_bytecode(bucket)
