import itertools

import numpy as np
import pytest

from verifier import formats
from verifier.arrays.values import Bundle, Series, Sparse
from verifier.formats import logs
from verifier.formats.logs.query import queries_of
from verifier.formats.request import ReadRequest
from verifier.model.errors import VerifierError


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

    def refusal(self, path, **keys):
        """The message, which must name the file."""
        with pytest.raises(VerifierError) as caught:
            self.read(path, **keys)
        assert path.name in str(caught.value)
        return str(caught.value)


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)
