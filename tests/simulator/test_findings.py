"""Each fault is found, in any order of threads, and named by its lines."""

import numpy as np
import pytest
from simulator.rig import compiled, lines_marked, needs_nvcc, normal

from verifier.simulator import Buffer, Run

pytestmark = needs_nvcc

# The kernel, its finding, the memory that it names, and words of its text.
FAILURES = [
    (
        "reads_past_the_end",
        "out_of_bounds",
        "x",
        "thread 63 of block 1 reads 4 bytes at byte 512 of `x`, which has 512 bytes",
    ),
    ("writes_before_the_start", "out_of_bounds", "y", "writes 4 bytes at byte -4 of `y`"),
    ("far_into_another_buffer", "out_of_bounds", "y", "of `y`, which has 512 bytes. That is past its end"),
    ("wild_pointer", "out_of_bounds", None, "at the address 0x8, which is in no buffer"),
    ("atomic_past_the_end", "out_of_bounds", "y", "atomically updates 4 bytes at byte 512"),
    ("into_the_next_shared_array", "out_of_bounds", "first", "byte 256 of the shared variable `first`"),
    ("too_little_dynamic_memory", "out_of_bounds", "staged", "dynamic shared memory `staged`, which has 128 bytes"),
    ("local_array", "out_of_bounds", "local memory", "which has 160 bytes"),
    (
        "into_the_next_local_array",
        "out_of_bounds",
        "local memory",
        "byte 32 of an array in its local memory, which has 32",
    ),
    ("into_the_local_array_before", "out_of_bounds", "local memory", "byte -4 of an array in its local memory"),
    ("misaligned_vector", "misaligned", "x", "must be a multiple of 8, and is 4 past one"),
    ("misaligned_shared", "misaligned", "staged", "writes 16 bytes"),
    ("read_before_the_barrier", "race", "staged", "No barrier lies between them"),
    ("written_while_still_read", "race", "staged", "No barrier lies between them"),
    ("chosen_by_another_warp", "race", "first", "thread 40 of block"),
    ("no_syncwarp", "race", "staged", "No barrier lies between them"),
    ("syncwarp_of_the_wrong_lanes", "race", "staged", "No barrier lies between them"),
    ("lost_update_in_a_block", "race", "y", "writes it"),
    ("lost_update_of_equal_values", "race", "y", "writes it"),
    ("lost_update_across_blocks", "race", "y", "Nothing orders two blocks"),
    ("lost_update_beside_an_atomic", "race", "y", "Nothing orders two blocks"),
    ("lost_update_after_a_ticket", "race", "y", "Nothing orders two blocks"),
    ("volatile_lost_update_before_a_ticket", "race", "y", "Nothing orders two blocks"),
    ("no_barrier_before_a_swap_loop", "race", "staged", "No barrier lies between them"),
    ("no_barrier_before_a_ticket", "race", "staged", "No barrier lies between them"),
    ("ticket_without_a_fence", "race", "y", "only with a `__threadfence()` before it"),
    ("volatile_lost_update", "race", "y", "either may win"),
    ("shifted_in_place", "race", "x", "byte 256 of `x`"),
    ("zeroed_while_others_add", "race", "y", "atomically updates"),
    ("block_atomic_across_blocks", "race", "y", "Nothing orders two blocks"),
    ("byte_within_a_word", "race", "y", "thread 6 of block 1"),
    ("refilled_with_the_same_values", "race", "staged", "Add a `__syncthreads()`"),
    ("flag_read_with_no_acquire", "race", "x", "has not acquired it"),
    ("read_only_load_of_a_new_value", "race", "x", "read-only load"),
    ("condition_reset_too_early", "race", "changed", "Add a `__sync"),
    ("verdict_read_too_early", "race", "verdict", "thread 63 of block"),
    ("data_read_on_the_line_of_its_flag", "race", "y", "`__threadfence()` before it"),
    ("flag_in_a_register", "barrier", None, "keeps any other value in a register"),
    ("left_out_of_its_own_mask", "barrier", None, "leaves out its own lane"),
    ("atomic_on_local_memory", "out_of_bounds", "local memory", "no atomics on local memory"),
    ("misplaced_by_its_neighbour", "misaligned", "tile", "128 threads have this fault"),
    ("different_barriers", "barrier", None, "must reach the same one"),
    ("shuffle_that_waits_for_a_barrier", "barrier", None, "Neither can ever go on"),
    ("flag_that_nobody_sets", "barrier", None, "waits for ever"),
]


def launch(simulator, kernel, order=0):
    """The arrays lie apart in one that is all ones, so that a stray write would show."""
    whole = np.ones((5, 128), np.float32)
    whole[1], whole[3] = 0, normal(128)
    run = simulator.run(
        compiled("faults.cu"),
        kernel,
        2,
        64,
        shared=128,
        run=Run(simulator.toolchain, order=order),
        y=whole[1],
        x=whole[3],
    )
    assert (whole[::2] == 1).all()
    run.use(Buffer("y", whole[1].ctypes.data, whole[1].nbytes))
    return run.findings, whole[1]


def check_lines(finding, kernel):
    marked = lines_marked("faults.cu", kernel)
    assert set(map(str, finding.places)) == marked
    assert all(place in finding.text for place in marked) and finding.kernel == kernel


@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize("kernel, kind, memory, words", FAILURES, ids=[row[0] for row in FAILURES])
def test_failure(simulator, kernel, kind, memory, words, order):
    (finding,) = launch(simulator, kernel, order)[0]
    assert (finding.kind, finding.memory) == (kind, memory)
    assert words in finding.text
    check_lines(finding, kernel)


@pytest.mark.parametrize(
    "kernel, words", [("unwritten_shared", "nothing has written"), ("copy_not_waited_for", "`cp.async`")]
)
def test_shared_memory_without_a_value_is_nan_and_a_finding(simulator, kernel, words):
    (finding,), y = launch(simulator, kernel)
    assert finding.kind == "uninitialised" and words in finding.text
    check_lines(finding, kernel)
    np.testing.assert_array_equal(y, np.where(np.arange(128) % 64 < 60, normal(128), np.nan))


def test_volatile_code_that_relies_on_lockstep_is_right_and_a_race(simulator):
    (finding,), y = launch(simulator, "relies_on_lockstep")
    assert finding.kind == "race" and "lockstep" in finding.text
    np.testing.assert_allclose(y[:2], normal(128).reshape(2, 64).sum(1), atol=1e-5)


def test_a_read_out_of_bounds_gives_zero_and_the_launch_goes_on(simulator):
    np.testing.assert_array_equal(launch(simulator, "reads_past_the_end")[1], np.r_[normal(128)[1:], 0])


def test_a_finding_is_given_once_for_many_launches(simulator):
    run = Run(simulator.toolchain)
    for _ in range(3):
        simulator.run(compiled("faults.cu"), "no_syncwarp", 2, 64, run=run, y=normal(128), x=normal(128))
    assert (len(run.findings), run.launches) == (1, 3)


def test_a_read_only_buffer_is_not_written(simulator):
    y = np.frombuffer(bytes(512), np.float32)
    (finding,) = simulator.run(compiled("faults.cu"), "reads_past_the_end", 1, 64, y=y, x=normal(128)).findings
    assert "read-only" in finding.text and not y.any()


def test_views_of_one_array_race_with_each_other(simulator):
    whole = normal(200)
    (finding,) = simulator.run(compiled("faults.cu"), "reads_past_the_end", 2, 64, y=whole[:128], x=whole[10:]).findings
    assert finding.kind == "race"


def test_a_freed_buffer_cannot_be_used(simulator):
    run, x = Run(simulator.toolchain), normal(128)
    run.add(buffer := Buffer("x", x.ctypes.data, x.nbytes))
    run.free(buffer)
    simulator.run(compiled("faults.cu"), "reads_past_the_end", run=run, y=normal(128), x=np.uint64(x.ctypes.data))
    assert [finding.kind for finding in run.findings] == ["use_after_free"]


def test_a_block_of_the_heap_cannot_be_used_once_it_is_freed(simulator):
    findings = launch(simulator, "freed_on_the_device")[0]
    assert [(finding.kind, finding.threads) for finding in findings] == [("use_after_free", 128)]
    check_lines(findings[0], "freed_on_the_device")
