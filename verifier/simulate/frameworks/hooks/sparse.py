"""Sparse CUDA tensors. Their indices and values are ordinary ones, so kernels can be given them."""

from functools import partial, reduce
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

LAYOUTS = ("Sparse", "SparseCsr")  # as dispatch keys begin
# These only put a sparse tensor together or take it apart, and their CPU kernels serve any device.
STRUCTURAL = {
    *("_sparse_coo_tensor_with_dims", "_sparse_coo_tensor_with_dims_and_tensors", "empty", "empty_like", "clone"),
    *("_indices", "_values", "indices", "values", "crow_indices", "col_indices", "ccol_indices", "row_indices"),
    *("_nnz", "sparse_dim", "dense_dim", "_dimI", "_dimV", "is_coalesced", "_coalesced_", "copy_", "zero_"),
    *("copy_sparse_to_sparse_", "resize_", "resize_as_sparse_", "sparse_resize_", "sparse_resize_and_clear_"),
}
# From dense tensors.
CONVERSIONS = {f"_to_sparse{form}" for form in ("", ".sparse_dim", "_csr", "_csc", "_bsr", "_bsc")}


def _operation(name: str) -> Any:
    base, _, overload = name.partition(".")
    return reduce(getattr, (base, overload or "default"), torch.ops.aten)


def _as_it_is(name: str, key: str, *args: Any, **kwargs: Any) -> Any:
    return _operation(name)._op_dk(getattr(torch._C.DispatchKey, key), *args, **kwargs)


def _on_copies(name: str, *args: Any, **kwargs: Any) -> Any:
    op, originals = _operation(name), {}

    def to_host(tensor: torch.Tensor) -> torch.Tensor:
        originals[id(copy := tensor.detach().cpu())] = tensor
        return copy

    def to_device(result: torch.Tensor) -> torch.Tensor:
        if id(result) not in originals or not op._schema.is_mutable:
            return result.cuda()
        changed = originals[id(result)]
        if changed.layout == torch.strided:
            return changed.resize_(result.shape).copy_(result)
        return changed.resize_as_sparse_(on_device := result.cuda()).copy_(on_device)

    args, kwargs = tree_map_only(torch.Tensor, to_host, (args, kwargs))
    return tree_map_only(torch.Tensor, to_device, op(*args, **kwargs))


def register(library: Any, names: list[str]) -> None:
    for name in CONVERSIONS:
        library.impl(name, partial(_on_copies, name), "CUDA")
    for layout in LAYOUTS:
        for name in names:
            if torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", f"{layout}CPU"):
                is_structural = name.partition(".")[0] in STRUCTURAL
                kernel = partial(_as_it_is, name, f"{layout}CPU") if is_structural else partial(_on_copies, name)
                library.impl(name, kernel, f"{layout}CUDA")
