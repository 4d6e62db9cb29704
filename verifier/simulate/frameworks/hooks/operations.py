"""Which of torch's own operations run on the host, and in what manner."""

import warnings

import torch

from . import bridge, composites, sparse

# native/library.cpp has these.
NATIVE = {
    "empty.memory_format",
    "empty_strided",
    "resize_",
    "set_",
    "set_.source_Storage_storage_offset",
    "record_stream",
}
# They change a tensor's shape or storage, and touch no values.
AS_THEY_ARE = {
    *("as_strided", "view", "_reshape_alias", "unfold", "view_as_real", "view_as_complex"),
    *("is_set_to", "set_.source_Storage", "set_.source_Tensor"),
}
# Their composite kernels choose by the device, and would choose CUDA's.
COMPOSITE_ON_HOST = {"copy_", "convolution", "convolution_backward", "_convolution", "_grouped_mm"}

# The rest are names without overloads, for the fields of `Manner` in native/on_host.h.
WAIT = {
    *("_local_scalar_dense", "equal", "nonzero", "masked_select", "bincount", "repeat_interleave", "_ctc_loss"),
    *("_unique", "_unique2", "unique_dim", "unique_consecutive", "unique_dim_consecutive", "linalg_lstsq"),
}
SELECT = {
    *("index", "index_select", "gather", "take", "masked_select", "where", "tril", "tril_", "triu", "triu_"),
    *("masked_fill_", "masked_scatter_", "index_fill_", "index_copy_", "_index_put_impl_", "scatter_", "nan_to_num"),
}
OVERWRITE = {
    *("copy_", "fill_", "zero_", "_foreach_zero_", "_foreach_copy_", "normal_", "uniform_", "random_", "bernoulli_"),
    *("exponential_", "geometric_", "cauchy_", "log_normal_"),
}
WIDEN = {
    *("native_layer_norm", "native_layer_norm_backward", "nll_loss_forward", "nll_loss2d_forward", "prod", "col2im"),
    *("embedding_dense_backward", "_embedding_bag_backward", "_embedding_bag_dense_backward"),
    *("convolution", "convolution_backward", "avg_pool2d_backward", "max_pool2d_with_indices_backward"),
    *("grid_sampler_2d", "grid_sampler_3d"),
}
OTHER_LAYOUTS = ("SparseCPU", "SparseCsrCPU", "QuantizedCPU", "MkldnnCPU", "NestedTensorCPU")

_written_in_python = torch.library.Library("aten", "IMPL")  # its kernels last as long as it does


def _has(name: str, *keys: str) -> bool:
    return any(torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", key) for key in keys)


def _has_composite(name: str) -> bool:
    return _has(name, "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")


def register() -> None:
    library = bridge.operations()
    library.bridge_start()
    names = [name.removeprefix("aten::") for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of each kernel that is replaced
        composites.register(_written_in_python, names)
        sparse.register(_written_in_python, names)
    for name in set(names) - NATIVE - composites.NAMES - sparse.CONVERSIONS:
        if name in AS_THEY_ARE:
            library.bridge_as_it_is(name.encode())
        elif _has(name, "CPU") or name in COMPOSITE_ON_HOST or (_has(name, "CUDA") and _has_composite(name)):
            base = name.partition(".")[0]
            library.bridge_on_host(name.encode(), base in WAIT, base in SELECT, base in OVERWRITE, base in WIDEN)
        elif _has(name, "CUDA") or not (
            _has_composite(name) or _has(name, "CompositeImplicitAutograd", *OTHER_LAYOUTS)
        ):
            library.bridge_lacking(name.encode())
