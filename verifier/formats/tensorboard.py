"""TensorBoard's scalars. The records are framed here, because its own loaders stop in silence at a cut."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from verifier.arrays.values import Bundle, InMemory, Series, Value
from verifier.formats.request import ReadRequest
from verifier.model.errors import VerifierError, import_extra

HEAD = struct.Struct("<QI")  # a record's length, and that length's checksum
CHECKED_BELOW = 4096  # the checksum is pure Python; larger records are images and graphs


def _records(path: Path) -> Iterator[bytes]:
    checksum = import_extra("tensorboard.compat.tensorflow_stub.pywrap_tensorflow", "A TensorBoard file").masked_crc32c
    size = path.stat().st_size
    with open(path, "rb") as file:
        while head := file.read(HEAD.size):
            broken = VerifierError(
                f"{path.name} is cut short or damaged at byte {file.tell() - len(head):,}. "
                "Close the writer before the check reads it."
            )
            length, head_sum = HEAD.unpack(head) if len(head) == HEAD.size else (size, 0)
            if length + 4 > size - file.tell() or checksum(head[:8]) != head_sum:
                raise broken
            record, record_sum = file.read(length), int.from_bytes(file.read(4), "little")
            if length < CHECKED_BELOW and checksum(record) != record_sum:
                raise broken
            yield record


def _scalars(path: Path) -> Iterator[tuple[str, int, Any]]:
    event_type = import_extra("tensorboard.compat.proto.event_pb2", "A TensorBoard file").Event
    to_array = import_extra("tensorboard.util.tensor_util", "A TensorBoard file").make_ndarray
    for record in _records(path):
        event = event_type.FromString(record)
        for value in event.summary.value:
            if value.HasField("simple_value"):
                yield value.tag, event.step, np.float32(value.simple_value)
            elif value.HasField("tensor") and not value.tensor.tensor_shape.dim:
                scalar = to_array(value.tensor)
                if scalar.dtype.kind in "fiu":
                    yield value.tag, event.step, scalar[()]


def read(request: ReadRequest) -> Value:
    root = request.path
    paths = sorted(path for path in root.rglob("*tfevents*") if path.is_file()) if root.is_dir() else [root]
    several_runs = len({path.parent for path in paths}) > 1
    points = defaultdict(list)
    for path in paths:
        run = path.parent.relative_to(root).parts if several_runs else ()
        for tag, step, value in _scalars(path):
            points["/".join((*run, tag))].append((step, value))
    columns = {tag: [np.array(column) for column in zip(*pairs, strict=True)] for tag, pairs in points.items()}
    return Bundle.of(
        {tag: Series(steps, InMemory(values)) for tag, (steps, values) in columns.items()}, folds_case=True
    )
