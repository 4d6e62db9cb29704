"""The simulated runtime and driver, as a whole program meets them."""

import signal
from pathlib import Path

import pytest

LINES = Path(__file__).with_name("scenes.cu").read_text().splitlines()
STREAM_FAULTS = (
    *("chain_of_events", "default_stream", "destroyed_stream", "interleaved_elements", "atomics_on_two_streams"),
    *("variable_on_two_streams", "freed_on_another_stream", "pinned_read_early", "pinned_reused_early"),
    *(
        "managed_read_early",
        "managed_variable_read_early",
        "managed_counter",
        "branches_of_a_graph",
        "repeat_on_another_stream",
    ),
)
FAULTS = dict.fromkeys(STREAM_FAULTS, "stream") | {
    "host_reads_device_memory": "host_access",
    "copy_after_free": "use_after_free",
    "freed_twice": "use_after_free",
    "repeat_after_free": "use_after_free",
    "repeat_on_unwritten_bytes": "uninitialised",
    "file_read_into_a_busy_buffer": "stream",
    "graph_frees_beside_a_fill": "stream",
    "wrong_half_refilled": "stream",
    "managed_result_beside_its_input": "stream",
    "managed_never_written": "uninitialised",
    "overlapping_copy": "race",
    "copies_too_much": "out_of_bounds",
    "copies_what_nothing_wrote": "uninitialised",
}
SOUND = (
    *("errors", "errors_of_capture", "pointers", "rows_and_variables", "reads_a_file_beside_a_copy", "host_function"),
    *(
        "graph_by_nodes_with_its_own_memory",
        "driver",
        "large_allocation",
        "repeats_see_every_change",
        "forked_after_use",
    ),
)


def place(mark):
    (number,) = (number for number, line in enumerate(LINES, 1) if line.endswith(f"// {mark}"))
    return f"scenes.cu:{number}"


@pytest.mark.parametrize("name", [*FAULTS, *SOUND])
def test_correct_code_gets_no_finding(simulate, scenes, name):
    ran = simulate(scenes, name)
    assert (ran.code, ran.output, ran.findings, ran.failing) == (0, "", [], [])


@pytest.mark.parametrize("name, kind", FAULTS.items())
def test_a_fault_is_found_once_by_its_line_and_the_program_goes_on(simulate, scenes, name, kind):
    ran = simulate(scenes, name, "bug")
    assert (ran.code, ran.kinds) == (0, [kind]), ran
    assert place(name) in ran.findings[0].text


def test_a_finding_says_where_the_memory_was_allocated(simulate, scenes):
    assert f"allocated at {place('allocated')}" in simulate(scenes, "freed_twice", "bug").findings[0].text


def test_a_repeated_launch_prints_and_counts_each_time(simulate, scenes):
    ran = simulate(scenes, "repeats_print")
    assert (ran.output, ran.activity.launches) == ("....", 4)


@pytest.mark.parametrize("name, words", [("bad_launch", "1,024"), ("launch_on_a_destroyed_stream", "destroyed")])
def test_a_refused_launch_fails_the_run_unless_the_program_asks(simulate, scenes, name, words):
    (problem,) = simulate(scenes, name).failing
    assert words in problem and place(name) in problem
    assert simulate(scenes, name, "asks").failing == []


def test_a_failed_assert_fails_the_run_unless_the_program_asks(simulate, scenes):
    assert "assert" in simulate(scenes, "failed_assert").failing[0]
    ran = simulate(scenes, "failed_assert", "asks")
    assert ran.failing == [] and "device-side assert triggered" in ran.output


def test_a_call_that_it_lacks_fails_by_name_whatever_the_program_does(simulate, scenes):
    expected = f"The simulator lacks `cudaIpcGetMemHandle` (called at {place('lacking_call')})."
    assert simulate(scenes, "lacking_call").failing == [expected]


def test_a_crash_keeps_the_findings_and_the_counts(simulate, scenes):
    ran = simulate(scenes, "crash")
    assert (ran.code, ran.kinds, ran.activity.launches) == (-signal.SIGSEGV, ["out_of_bounds"], 2)


@pytest.mark.parametrize("gpu, words, code", [("h100", (), "0"), ("h100", ("bug",), "1"), ("a100", (), "801")])
def test_tensor_maps_keep_the_drivers_rules(simulate, scenes, gpu, words, code):
    assert simulate(scenes, "tensor_map", *words, gpu=gpu).output == code


@pytest.mark.parametrize("gpu, told", [(None, "Simulated A100, sm_80, 163"), ("t4", "Simulated T4, sm_75, 64")])
def test_the_card_describes_itself(simulate, scenes, gpu, told):
    assert simulate(scenes, "card", gpu=gpu).output == told


def test_with_per_thread_default_streams_the_default_one_orders_nothing_else(simulate, build):
    scenes = build("scenes.cu", "-lcuda", "--default-stream", "per-thread")
    assert simulate(scenes, "default_stream").kinds == ["stream"]
    assert simulate(scenes, "pinned_read_early").kinds == []
