"""`ranks`: this process's part in a `torch.distributed` group."""

import os
import sys
from datetime import timedelta

from verifier.arrays import tensors


def join(rank: int, size: int, rendezvous: str, on_gpu: bool, timeout: float) -> None:
    torch = tensors.import_torch()
    # All ranks are on this machine, so nothing needs to listen beyond it.
    for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        os.environ.setdefault(variable, "lo0" if sys.platform == "darwin" else "lo")
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(size))
    if on_gpu:
        from verifier.devices.cuda import usable_torch  # which brings the compilers

        usable_torch().cuda.set_device(rank)
    else:
        torch.set_num_threads(max(1, torch.get_num_threads() // size))
    backend = "cpu:gloo,cuda:nccl" if on_gpu else "gloo"
    wait = timedelta(seconds=min(timeout + 5, 1e6))
    torch.distributed.init_process_group(backend, f"file://{rendezvous}", wait, size, rank)


def on_any_rank(flag: bool) -> bool:
    """Ranks must agree on how many calls to make, or a collective would wait for ever. This is also a barrier."""
    torch = tensors.import_torch()
    votes = torch.tensor([int(flag)], device="cpu")
    torch.distributed.all_reduce(votes)
    return bool(votes.item())
