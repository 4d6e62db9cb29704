"""torch's `cuda` device, as a project's own tests would use it. tests/frameworks/test_suite.py runs these."""

import copy
import io
import pickle

import pytest
import torch
from torch import nn
from torch.testing import assert_close


def test_tensors_are_on_a_cuda_device():
    x = torch.arange(6.0, device="cuda").view(2, 3)
    assert torch.cuda.is_available() and x.is_cuda and x.device == torch.device("cuda:0")
    assert (x @ x.T).tolist() == [[5, 14], [14, 50]] and "cuda:0" in repr(x)
    assert torch.cuda.get_device_capability() == (8, 0) and torch.accelerator.current_accelerator().type == "cuda"


@pytest.mark.parametrize(
    "mixed",
    [lambda x, y: x + y, lambda x, y: torch.cat([x, y]), lambda x, y: y[x.long()], lambda x, y: y.add_(x[0])],
    ids=["add", "cat", "index", "in place"],
)
def test_mixing_devices_raises(mixed):
    with pytest.raises(RuntimeError, match="same device"):
        mixed(torch.ones(3, device="cuda"), torch.ones(3))


def test_a_number_or_an_index_may_come_from_the_host():
    x = torch.arange(3, device="cuda")
    assert (x[torch.tensor([2, 0])] * torch.tensor(2)).tolist() == [4, 0]


def test_there_is_no_second_device():
    with pytest.raises(RuntimeError):
        torch.ones(1, device="cuda:1")


def test_views_share_memory_and_out_is_resized():
    x, out = torch.zeros(4, 4, device="cuda"), torch.empty(0, device="cuda")
    x[1:, ::2].add_(1)
    assert torch.add(x, 1, out=out) is out and out.is_cuda and out.sum().item() == 22
    assert x.resize_(20)[4].item() == 1


def test_training_agrees_with_the_host():
    torch.manual_seed(0)
    model = nn.ModuleList(
        [nn.Conv1d(4, 4, 3), nn.BatchNorm1d(4), nn.RMSNorm(8), nn.TransformerEncoderLayer(8, 2, 8, dropout=0)]
    )
    model.extend([nn.LSTM(8, 8), nn.GRU(8, 8)])
    twin, x = copy.deepcopy(model).cuda(), torch.randn(2, 4, 10)
    for layers, y in ((model, x), (twin, x.cuda())):
        for layer in layers:
            y = layer(y)[0] if isinstance(layer, nn.RNNBase) else layer(y)
        y.sin().sum().backward()
        torch.optim.SGD(layers.parameters(), lr=0.1).step()
    assert_close(twin.state_dict(), model.state_dict(), check_device=False, atol=1e-4, rtol=1e-4)


def test_a_seed_gives_the_numbers_that_torch_prints_on_a_gpu():
    torch.manual_seed(0)
    first, second = torch.rand(3, device="cuda"), torch.rand(3, device="cuda")
    torch.manual_seed(0)
    drawn = torch.stack([first, second, torch.randn(3, device="cuda")]).cpu()
    printed = [[0.3990, 0.5167, 0.0249], [0.9722, 0.7910, 0.4690], [-0.9247, -0.4253, -2.6438]]
    assert_close(drawn, torch.tensor(printed), atol=6e-5, rtol=0)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_draws_fill_any_layout_in_the_order_of_memory(dtype):
    torch.manual_seed(1)
    dense = torch.empty(1000, 1000, dtype=dtype, device="cuda").normal_(3, 2)
    torch.manual_seed(1)
    spread = torch.zeros(1000, 2000, dtype=dtype, device="cuda")
    spread[:, ::2].T.normal_(3, 2)
    assert torch.equal(spread[:, ::2], dense) and not spread[:, 1::2].any()
    assert abs(dense.double().mean() - 3) < 0.01 and abs(dense.double().std() - 2) < 0.01


def test_draws_keep_to_their_range():
    assert torch.randint(-2, 3, [999], device="cuda").unique().tolist() == [-2, -1, 0, 1, 2]
    assert 2**39 < torch.randint(2**40, [99], device="cuda").max() < 2**40
    assert torch.rand(99999, dtype=torch.bfloat16, device="cuda").max() < 1
    with pytest.raises(RuntimeError, match="std"):
        torch.empty(3, device="cuda").normal_(0, -1)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["norm", "embedding"])
def test_gradients_in_half_precision_are_added_in_float32(name, dtype):
    torch.manual_seed(0)
    layer = (nn.LayerNorm(8) if name == "norm" else nn.Embedding(2, 8)).to("cuda", dtype)
    wide = copy.deepcopy(layer).float()
    x, upstream = torch.randn(2, 2048, 8, device="cuda").to(dtype)
    given = x if name == "norm" else (x[:, 0] > 0).long()
    layer(given).backward(upstream)
    wide(given.float() if name == "norm" else given).backward(upstream.float())
    assert torch.equal(layer.weight.grad, wide.weight.grad.to(dtype))


def test_a_narrow_input_does_not_pass_for_a_wide_convolution():
    with pytest.raises(RuntimeError, match="type"):
        nn.Conv1d(2, 2, 3, bias=False).cuda()(torch.ones(1, 2, 8, dtype=torch.bfloat16, device="cuda"))


def test_a_narrow_product_adds_to_a_wide_result_in_place():
    a, total = torch.full([2, 3], 1 + 2**-7, dtype=torch.bfloat16, device="cuda"), torch.ones(2, 2, device="cuda").T
    torch.addmm(total, a, a.T, out_dtype=torch.float32, out=total)
    assert total.stride() == (1, 2) and total.unique().item() == 1 + 3 * (1 + 2**-7) ** 2


def test_autocast_and_a_scaled_step():
    layer, scaler = nn.Linear(8, 8).cuda(), torch.amp.GradScaler(init_scale=4)
    optimiser, before = torch.optim.AdamW(layer.parameters(), fused=True), layer.weight.clone()
    with torch.autocast("cuda", torch.float16):
        y = layer(torch.ones(2, 8, device="cuda"))
        shares = y.softmax(-1)
    scaler.scale(shares[:, 0].sum()).backward()
    scaler.step(optimiser)
    assert (y.dtype, shares.dtype) == (torch.float16, torch.float32) and not torch.equal(layer.weight, before)


def test_the_generator_is_apart_from_the_hosts():
    torch.manual_seed(3)
    on_host, state = torch.get_rng_state(), torch.cuda.get_rng_state()

    def draw():
        return torch.randn(50, device="cuda") + nn.functional.dropout(torch.ones(50, device="cuda"))

    first, second = draw(), draw()
    torch.cuda.set_rng_state(state)
    assert torch.equal(draw(), first) and not torch.equal(first, second) and torch.equal(on_host, torch.get_rng_state())
    own = [torch.rand(4, device="cuda", generator=torch.Generator("cuda").manual_seed(1)) for _ in range(2)]
    assert torch.equal(*own)


@pytest.mark.parametrize("zipped", [True, False])
def test_save_and_load(zipped):
    x, file = torch.arange(12.0, device="cuda").view(3, 4), io.BytesIO()
    torch.save({"x": x, "row": x[1]}, file, _use_new_zipfile_serialization=zipped)
    loaded = torch.load(io.BytesIO(file.getvalue()))
    assert_close(loaded, {"x": x, "row": x[1]})
    assert loaded["row"].data_ptr() == loaded["x"][1].data_ptr()
    assert_close(torch.load(io.BytesIO(file.getvalue()), map_location="cpu")["x"], x.cpu())


def test_copies_and_storages():
    x = torch.arange(4.0, device="cuda")
    assert_close([copy.deepcopy(x), pickle.loads(pickle.dumps(x)), torch.from_dlpack(x)], [x] * 3)
    x.untyped_storage().resize_(64)
    assert x.untyped_storage().nbytes() == 64 and x.tolist() == [0, 1, 2, 3]


@pytest.mark.filterwarnings("ignore:The torch.cuda")
def test_the_old_tensor_types():
    x = torch.cuda.FloatTensor([1, 2])
    assert x.is_cuda and isinstance(x, torch.cuda.FloatTensor) and torch.cuda.LongTensor(2, 3).shape == (2, 3)
    assert_close(torch.ones(2).type(torch.cuda.HalfTensor), torch.ones(2, dtype=torch.half, device="cuda"))


def test_memory_statistics():
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    x = torch.empty(1000, device="cuda")
    assert torch.cuda.memory_allocated() == before + 4096
    del x
    assert (torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated()) == (before, before + 4096)
    assert torch.cuda.mem_get_info()[1] == 40 << 30 and "Allocated memory" in torch.cuda.memory_summary()
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(1 << 40, device="cuda")


def test_streams_and_events():
    side, x = torch.cuda.Stream(), torch.ones(8, device="cuda")
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    side.wait_event(start)
    with torch.cuda.stream(side):
        assert torch.cuda.current_stream() == side != torch.cuda.default_stream()
        y = x * 2
        end.record()
    end.synchronize()
    assert start.elapsed_time(end) > 0 and end.query() and y.sum().item() == 16


def test_a_graph_replays_on_new_values():
    x, total, graph = torch.ones(4, device="cuda"), torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = (2 * x).clone().sum()
        total += y
        noise = torch.rand(4, device="cuda")
    assert total.tolist() == [0] * 4  # a capture runs nothing
    graph.replay()
    first = noise.clone()
    x.fill_(2)
    graph.replay()
    assert (y.item(), total.tolist()) == (16, [24] * 4) and not torch.equal(noise, first)


def test_a_graphed_module_trains():
    layer, x = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4)).cuda(), torch.randn(2, 4, device="cuda")
    twin = torch.cuda.make_graphed_callables(copy.deepcopy(layer), (torch.zeros_like(x),))
    for module in (layer, twin):
        module(x).sin().sum().backward()
    assert_close(twin[0].weight.grad, layer[0].weight.grad)


def test_a_forked_loader_pins_its_batches():
    kept = torch.ones(4, device="cuda")
    loader = torch.utils.data.DataLoader(torch.arange(8.0), batch_size=4, num_workers=1, pin_memory=True)
    batches = list(loader)
    assert all(batch.is_pinned() for batch in batches) and not torch.ones(1).is_pinned()
    assert sum(batch.cuda(non_blocking=True) * kept for batch in batches).tolist() == [4, 6, 8, 10]


def test_the_profiler_runs():
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities, profile_memory=True) as profile, torch.cuda.nvtx.range("step"):
        torch.ones(4, device="cuda").sin()
    assert "aten::sin" in profile.key_averages().table(sort_by="cuda_time_total")
    with torch.autograd.profiler.profile(use_device="cuda") as older:
        torch.ones(4, device="cuda").cos()
    assert "aten::cos" in older.key_averages().table()


def test_attention_whichever_kernel_is_asked_for():
    q = torch.randn(1, 2, 8, 16, dtype=torch.half)
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.FLASH_ATTENTION):
        y = nn.functional.scaled_dot_product_attention(*[q.cuda()] * 3, is_causal=True)
    assert_close(y.cpu(), nn.functional.scaled_dot_product_attention(q, q, q, is_causal=True), atol=2e-3, rtol=2e-3)


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr], ids=str)
def test_sparse_tensors(layout):
    dense = torch.tensor([[0.0, 2], [3, 0]])
    moved, made = dense.to_sparse(layout=layout).cuda(), dense.cuda().to_sparse(layout=layout)
    assert moved.values().is_cuda and moved.values().tolist() == made.values().tolist() == [2, 3]
    assert_close((moved @ dense.cuda()).cpu(), dense @ dense)
    assert_close(made.mul_(2).to_dense().cpu(), 2 * dense)
