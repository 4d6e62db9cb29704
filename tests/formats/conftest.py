import itertools

import numpy as np
import pytest

import verifier
from verifier import formats
from verifier.arrays.values import Bundle, Series, Sparse
from verifier.cli.log_survey import queries_of
from verifier.formats import logs
from verifier.formats.request import ReadRequest
from verifier.model.errors import VerifierError
from verifier.model.sources import FileSource
from verifier.sources import shaping
from verifier.sources.stored import request_for


class Files:
    """Writes files and reads them back as plain lists and mappings."""

    def __init__(self, root):
        self.root, self.notes, self.numbers = root, [], itertools.count()

    def write(self, name, content):
        # A new folder each time, because a parsed log is remembered by its path.
        path = self.root / str(next(self.numbers)) / name
        path.parent.mkdir()
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def plain(self, value):
        """NaN becomes the text `nan`, so that `==` can compare it."""
        if isinstance(value, Bundle):
            return {name: self.plain(entry) for name, entry in value.items()}
        if isinstance(value, Series):
            return list(zip(value.steps.tolist(), self.plain(value.values), strict=True))
        array = value.at(np.arange(value.size)).reshape(value.shape) if isinstance(value, Sparse) else value.whole()
        return np.where(array != array, np.array("nan", object), array.astype(object)).tolist()

    def load(self, path, **keys):
        self.notes = []
        return formats.read(ReadRequest(path, notes=self.notes, **keys))

    def read(self, path, **keys):
        return self.plain(self.load(path, **keys))

    def text(self, name, content, **keys):
        return self.read(self.write(name, content), **keys)

    def log(self, content, **keys):
        self.notes = []
        return self.plain(logs.read(self.write("a.log", content), queries_of(keys)[0], keys.get("count"), self.notes))

    def source(self, content, name="a.csv", **keys):
        """What a `file` source with these keys gives."""
        source = FileSource.read({"file": str(self.write(name, content))} | keys)
        return shaping.apply(formats.read(request_for(source, self.notes)), source, {}, self.notes)

    def verdict(self, actual, expected, name="a.csv", tolerance=None, **keys):
        """`passed`, `unchecked`, `failed` or `error`, and what is said. A number for `expected` is a bound on size."""
        try:
            sides = [side if isinstance(side, int) else self.source(side, name, **keys) for side in (actual, expected)]
            if isinstance(expected, int):
                sides[1], tolerance = 0, {"atol": expected}
            result = verifier.compare(*sides, **tolerance or {})
        except VerifierError as error:
            return "error", str(error)
        is_unchecked = result.message == "something is left unchecked"
        told = " ".join([result.message, *(finding.text for finding in result.findings)])
        return "unchecked" if is_unchecked else str(result.status), told

    def expect(self, actual, expected, status, *words, **keys):
        found, told = self.verdict(actual, expected, **keys)
        assert found == status and all(word in told for word in words), (found, told)

    def refusal(self, path, **keys):
        """The message, which must name the file."""
        with pytest.raises(VerifierError) as caught:
            self.read(path, **keys)
        assert path.name in str(caught.value)
        return str(caught.value)


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)
