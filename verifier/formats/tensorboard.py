"""TensorBoard's scalars. The records are framed here, because its own loaders stop in silence at a cut."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from verifier.arrays.values import Bundle, InMemory, Series, Value
from verifier.formats.request import ReadRequest
from verifier.model.errors import VerifierError, import_extra
from verifier.model.wording import counted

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


def _events(path: Path) -> Iterator[Any]:
    event_type = import_extra("tensorboard.compat.proto.event_pb2", "A TensorBoard file").Event
    return map(event_type.FromString, _records(path))


def _scalar(value: Any) -> Any:
    """None for an image, a histogram, text and the like."""
    if value.HasField("simple_value"):
        return np.float32(value.simple_value)
    if value.HasField("tensor") and not value.tensor.tensor_shape.dim:
        scalar = import_extra("tensorboard.util.tensor_util", "A TensorBoard file").make_ndarray(value.tensor)
        return scalar[()] if scalar.dtype.kind in "fiu" else None
    return None


def _run(paths: list[Path], request: ReadRequest) -> dict[str, list[tuple[int, Any]]]:
    """The points of each tag. A writer marks the step that it resumes at, and what stood from there on is void."""
    points: dict[str, list[tuple[int, Any]]] = defaultdict(list)
    others: dict[str, None] = {}
    voided = 0
    for event in chain.from_iterable(map(_events, paths)):
        if event.HasField("session_log") and event.session_log.status == event.session_log.START:
            for own in points.values():
                kept = [point for point in own if point[0] < event.step]
                voided, own[:] = voided + len(own) - len(kept), kept
        for value in event.summary.value:
            if (scalar := _scalar(value)) is None:
                others[value.tag] = None
            else:
                points[value.tag].append((event.step, scalar))
    if voided:
        request.notes.append(f"{request.path.name}: dropped {counted(voided, 'point')} that a restart discarded")
    request.note_left_out("tags that are no scalars", list(others))
    return {tag: own for tag, own in points.items() if own}


def read(request: ReadRequest) -> Value:
    root = request.path
    runs = defaultdict(list)
    for path in sorted(path for path in root.rglob("*tfevents*") if path.is_file()) if root.is_dir() else [root]:
        runs[path.parent].append(path)
    series = {}
    for folder, paths in runs.items():
        prefix = folder.relative_to(root).parts if len(runs) > 1 else ()
        for tag, points in _run(paths, request).items():
            steps, values = (np.array(column) for column in zip(*points, strict=True))
            if (name := "/".join((*prefix, tag))) in series:
                raise VerifierError(f"two runs both give `{name}`.", hint="Name one run's folder.")
            series[name] = Series(steps, InMemory(values))
    return Bundle.of(series, folds_case=True)
