"""Reading a file in any format. `registry` describes the formats."""

from verifier.arrays.values import Value
from verifier.formats import detect, one_file
from verifier.formats.request import MissingFile, ReadRequest, naming

__all__ = ["MissingFile", "ReadRequest", "naming", "read"]


def read(request: ReadRequest) -> Value:
    with naming(request.path):
        if not (request.path.is_dir() or detect.is_many_files(request)):
            return one_file.read(request)
        from verifier.formats import folder  # late, since it brings the reader of whole texts

        return folder.read(request) if detect.is_many_files(request) else folder.read_as_one(request)
