"""The structs and constants of runtime/lanes.h and runtime/machine.h that Python touches."""

import ctypes
from ctypes import POINTER, Structure, c_bool, c_int, c_int64, c_uint32, c_uint64, c_void_p
from enum import IntEnum, IntFlag

import numpy as np

LANES = 32
SHARED_WINDOW = 0x53 << 56
LOCAL_WINDOW = 0x4C << 56
FUNCTION_WINDOW = 0x46 << 56
SLOT_BITS = 20
SLOT_MIDDLE = 1 << SLOT_BITS - 1
LOCAL_GAP = 4096
MAX_EVENTS = 200
MAX_DEPTH = 1000
POISON = 0xFF

INSTRUCTION = np.dtype(
    [
        *((name, "u8") for name in ("run", "together", "operand", "table", "offset")),
        ("guard", "i4"),
        *((name, "u4") for name in ("negated", "line", "detail")),
        ("flags", "u2"),
        *((name, "u1") for name in ("space", "width", "count", "operands", "cost", "origin")),
    ],
    align=True,
)
FUNCTION = np.dtype(
    [
        *((name, "u4") for name in ("entry", "local_size", "parameter_size", "saved_count", "array_count")),
        ("saved", "u8"),
        ("array_starts", "u8"),
    ],
    align=True,
)


class Storage(IntEnum):
    NARROW = 0
    WIDE = 1
    PREDICATE = 2


class Space(IntEnum):
    GENERIC = 0
    SHARED = 1
    LOCAL = 2
    FRAME = 3


class Flag(IntFlag):
    NONE = 0
    SIGNED = 1
    VOLATILE = 2
    ATOMIC = 4
    BLOCK_SCOPE = 8
    RELEASES = 16
    OBSERVES = 32
    POLLS = 64
    REPLICATED = 128


class EventKind(IntEnum):
    OUT_OF_BOUNDS = 0
    READ_ONLY = 1
    MISALIGNED = 2
    UNWRITTEN = 3
    NOT_LANDED = 4
    RACE = 5
    RACE_FOR_WANT_OF_A_FENCE = 6
    RACE_IF_UNFENCED = 7
    RACE_IF_UNSTEPPED = 8
    DIFFERENT_BARRIERS = 9
    DEADLOCK = 10
    ENDLESS_WAIT = 11


class Deed(IntEnum):
    READS = 0
    WRITES = 1
    UPDATES = 2
    WAITS = 3


class Status(IntEnum):
    RUNNING = 0
    FINISHED = 1
    LIBRARY_CALL = 2
    TRAPPED = 3
    STACK_OVERFLOW = 4
    BAD_JUMP = 5
    OUT_OF_MEMORY = 6


class Party(Structure):
    _fields_ = (("block", c_uint64), ("thread", c_uint32), ("pc", c_uint32), ("deed", c_uint32))


class Event(Structure):
    _fields_ = (
        ("kind", c_uint32),
        ("size", c_uint32),
        ("address", c_uint64),
        ("base", c_uint64),
        ("extent", c_uint64),
        ("first", Party),
        ("second", Party),
    )


class Plan(Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("code", "functions", "presets", "shared_sizes", "homes")),
        *((name, c_uint32) for name in ("function_count", "preset_bytes", "register_bytes", "shared_count")),
        ("grid", c_uint32 * 3),
        *((name, c_uint32) for name in ("threads", "order", "has_fence")),
    )


class Progress(Structure):
    """The first member of a Launch."""

    _fields_ = (
        *((name, c_uint64) for name in ("instructions", "work", "blocks_done")),
        ("paused", Party),
        ("paused_lanes", c_uint32),
        ("event_count", c_uint32),
        ("events", Event * MAX_EVENTS),
    )


def declare(runtime: ctypes.CDLL) -> None:
    launch = POINTER(Progress)
    for name, result, *parameters in (
        ("sim_begin", launch, POINTER(Plan)),
        ("sim_add_region", c_bool, launch, c_uint64, c_uint64, c_bool),
        ("sim_remove_region", None, launch, c_uint64),
        ("sim_advance", c_int, launch, c_int64),
        ("sim_find", c_void_p, launch, c_uint32, c_uint64, POINTER(c_uint64)),
        ("sim_frame", c_uint64, launch, c_uint32),
        ("sim_end", None, launch),
    ):
        function = getattr(runtime, name)
        function.restype, function.argtypes = result, parameters
