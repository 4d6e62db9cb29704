"""What the simulator finds in torch programs. A test named `test_finds_KIND_...` must fail with that finding alone."""

import pytest
import torch
import triton
import triton.language as tl


@triton.jit
def twice(y_ptr, x_ptr, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y_ptr + i, 2 * tl.load(x_ptr + i, mask=i < n), mask=i < n)  # the kernel's line


def launch(y, x, n=None):
    twice[(1,)](y, x, n or x.numel(), 64)
    return y


@pytest.fixture
def x():
    return torch.ones(40, device="cuda")


def test_a_right_kernel(x):
    assert launch(torch.empty_like(x), x).tolist() == [2] * 40


def test_finds_out_of_bounds_by_one_element(x):
    y = torch.empty(41, device="cuda")
    short = torch.ones(40, device="cuda")  # the allocation's line
    launch(y, short, 41)


@pytest.mark.xfail(reason="a finding is not what it expects")
def test_finds_out_of_bounds_again_in_a_later_test(x):
    launch(torch.empty(41, device="cuda"), x, 41)


def test_finds_uninitialised_in_a_copy_to_the_host(x):
    launch(torch.empty_like(x), x, 39).clone().cpu()  # the copy's line


def test_finds_uninitialised_that_a_kernel_computed_for_torch(x):
    launch(torch.empty_like(x), torch.empty_like(x)).sum()


def test_torch_sees_nan_where_nothing_was_written(x):
    assert launch(torch.empty_like(x), x, 39).isnan().nonzero().tolist() == [[39]]


def test_what_is_left_out_may_be_uninitialised(x):
    padded = torch.empty(8, 5, device="cuda")
    padded[:, :3] = 1
    y = launch(torch.empty_like(padded), padded)
    assert y[:, :3].cpu().sum() == y[:, [0, 1, 2]].sum() == 48


def test_finds_use_after_free(x):
    addresses = torch.tensor([torch.ones(40, device="cuda").data_ptr()], device="cuda")

    @triton.jit
    def through(y, addresses):
        tl.store(y, tl.load(tl.load(addresses).to(tl.pointer_type(tl.float32))))

    through[(1,)](x, addresses)


def test_finds_stream_where_one_does_not_wait(x):
    with torch.cuda.stream(torch.cuda.Stream()):
        launch(torch.empty_like(x), x)
    torch.cuda.synchronize()


def test_finds_stream_where_a_freed_block_is_reused():
    side, x = torch.cuda.Stream(), torch.ones(40, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        x.sin()
    del x
    torch.zeros(40, device="cuda")
    torch.cuda.synchronize()


def test_record_stream_keeps_a_block_from_being_reused():
    side, x = torch.cuda.Stream(), torch.ones(40, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        y = x * 2
    x.record_stream(side)
    del x
    z = torch.zeros(40, device="cuda")
    torch.cuda.synchronize()
    assert (y + z).sum() == 80


def test_two_streams_may_write_other_columns():
    table = torch.zeros(8, 2, device="cuda")
    torch.cuda.synchronize()
    for column in range(2):
        with torch.cuda.stream(torch.cuda.Stream()):
            table[:, column] = column + 1
    torch.cuda.synchronize()
    assert table.sum() == 24


def test_finds_stream_where_the_host_reads_a_copy_too_soon(x):
    on_host = torch.empty(40, pin_memory=True).copy_(x, non_blocking=True)
    on_host.sum()
    torch.cuda.synchronize()


def test_a_kernel_in_a_graph(x):
    y, graph = launch(torch.empty_like(x), x), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        launch(y, x + 1)
    x.fill_(4)
    graph.replay()
    assert y.tolist() == [10] * 40


CONFIGS = [triton.Config({"BLOCK": 32}), triton.Config({"BLOCK": 64})]


@triton.jit
def add_one(x, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i) + 1)


@pytest.mark.parametrize("restore_value, total", [(["x"], 1), ([], 3)])
def test_a_tuner_runs_each_configuration_once(restore_value, total):
    x = torch.zeros(64, device="cuda")
    triton.autotune(CONFIGS, key=[], restore_value=restore_value)(add_one)[(1,)](x)
    assert x[0] == total


def test_finds_out_of_bounds_in_a_configuration_that_does_not_win(x):
    triton.autotune(CONFIGS, key=[], restore_value=["x"])(add_one)[(1,)](x)


def test_tritons_timer_runs(x):
    assert triton.testing.do_bench(lambda: launch(x, x), warmup=1, rep=1) > 0


def test_torch_compile_runs_its_kernels_in_the_simulator(x):
    def step(x):
        return (x.sin() * x).sum()

    leaf = x.requires_grad_()
    torch.compile(step, mode="reduce-overhead", fullgraph=True)(leaf).backward()
    torch.testing.assert_close(leaf.grad, x.sin() + x * x.cos())
