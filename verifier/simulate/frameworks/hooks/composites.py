"""The operations that torch takes for granted on CUDA and lacks on the CPU, written in terms of others."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten


def _softmax(op: Any, x: Tensor, dim: int, to_float: bool) -> Tensor:
    x = x.float() if to_float else x
    return op.out(x, dim, False, out=x.new_empty(x.shape))


def _softmax_backward(op: Any, gradient: Tensor, y: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
    out = op._schema.arguments[-1].name
    return op(gradient, y.to(gradient.dtype), dim, gradient.dtype, **{out: gradient.new_empty(gradient.shape)}).to(
        dtype
    )


def _dropout(x: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    """The CPU's kernel would draw from the CPU's generator."""
    if train is False:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    kept = torch.empty_like(x, dtype=torch.bool).bernoulli_(1 - p)
    return x * kept * (1 / (1 - p) if p < 1 else 0), kept


def _product(product: Callable[..., Tensor], *args: Any, out: Tensor | None = None, **kwargs: Any) -> Tensor:
    """With `out_dtype`, which comes last."""
    *operands, dtype = args
    wide = torch.promote_types(operands[-1].dtype, torch.float32)
    result = product(*(operand.to(wide) for operand in operands), **kwargs).to(dtype)
    return result if out is None else out.resize_(result.shape).copy_(result)


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def _lstm_cell(
    inputs: Tensor, hidden: Tensor, cell: Tensor, input_bias: Tensor | None = None, hidden_bias: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    admit, keep, candidate, emit = (_biased(inputs, input_bias) + _biased(hidden, hidden_bias)).chunk(4, 1)
    cell = keep.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
    return emit.sigmoid() * cell.tanh(), cell, cell.new_empty(0)


def _gru_cell(
    inputs: Tensor, hidden: Tensor, state: Tensor, input_bias: Tensor | None = None, hidden_bias: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    input_reset, input_update, input_new = _biased(inputs, input_bias).chunk(3, 1)
    hidden_reset, hidden_update, hidden_new = _biased(hidden, hidden_bias).chunk(3, 1)
    new = (input_new + (input_reset + hidden_reset).sigmoid() * hidden_new).tanh()
    return new + (input_update + hidden_update).sigmoid() * (state - new), new.new_empty(0)


def _generic(op: Any, *args: Any, **kwargs: Any) -> Any:
    return op._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)


def _attention(*args: Any, **kwargs: Any) -> Tensor:
    """By its formula, whichever fused kernel the program asks for."""
    from torch.nn.attention import SDPBackend, sdpa_kernel

    with sdpa_kernel(SDPBackend.MATH):
        return _generic(aten.scaled_dot_product_attention.default, *args, **kwargs)


# torch has derivatives for these.
KERNELS: dict[str, Callable[..., Any]] = {
    "_softmax": partial(_softmax, aten._softmax),
    "_log_softmax": partial(_softmax, aten._log_softmax),
    "_softmax_backward_data": partial(_softmax_backward, aten._softmax_backward_data.out),
    "_log_softmax_backward_data": partial(_softmax_backward, aten._log_softmax_backward_data.out),
    "native_dropout": _dropout,
    **{
        f"{name}.{overload}": partial(_product, getattr(torch, name))
        for name in ("mm", "bmm", "addmm", "baddbmm")
        for overload in ("dtype", "dtype_out")
    },
    "_use_cudnn_ctc_loss": lambda *args: False,
    "_use_cudnn_ctc_loss.Tensor": lambda *args: False,
    "_use_miopen_ctc_loss": lambda *args: False,
    "_use_miopen_ctc_loss.Tensor": lambda *args: False,
    "_fused_sdp_choice": lambda *args, **kwargs: int(torch._C._SDPBackend.MATH),
}
# Autograd follows the operations inside these.
DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "_thnn_fused_lstm_cell": _lstm_cell,
    "_thnn_fused_gru_cell": _gru_cell,
    "_fused_rms_norm": partial(_generic, aten._fused_rms_norm.default),
    "scaled_dot_product_attention": _attention,
}


NAMES = {*KERNELS, *DECOMPOSITIONS}


def register(library: Any, known: list[str]) -> None:
    """A release of torch may lack some of them."""
    for key, kernels in (("CUDA", KERNELS | DECOMPOSITIONS), ("AutogradCUDA", DECOMPOSITIONS)):
        for name in kernels.keys() & known:
            library.impl(name, kernels[name], key)
