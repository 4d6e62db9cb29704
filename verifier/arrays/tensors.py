"""Moving between torch and NumPy, bit for bit. torch is imported only when a tensor is involved."""

from typing import Any

import numpy as np

from verifier.arrays import dtypes, sparse
from verifier.arrays.values import Dense, InMemory, Sparse, flat_pieces
from verifier.model.errors import VerifierError, import_extra
from verifier.model.wording import clipped


def import_torch() -> Any:
    return import_extra("torch", "This check")


def dtype_name(tensor: Any) -> str:
    return dtypes.checked(str(tensor.dtype).removeprefix("torch."))


def same_width_integer(width: int) -> Any:
    return getattr(import_torch(), f"int{8 * width}")


def to_numpy(tensor: Any) -> np.ndarray:
    """A view where the tensor is on the CPU, else a copy."""
    tensor = tensor.detach().resolve_conj().resolve_neg().cpu()
    name = dtype_name(tensor)
    if name in dtypes.NOT_IN_NUMPY:
        return tensor.view(same_width_integer(tensor.element_size())).numpy().view(dtypes.to_numpy(name))
    return tensor.numpy()


def to_torch(array: np.ndarray) -> Any:
    """A tensor that shares the array's memory."""
    torch, name = import_torch(), dtypes.from_numpy(array.dtype)
    if name in dtypes.NOT_IN_NUMPY:
        return torch.from_numpy(array.view(f"int{8 * array.itemsize}")).view(getattr(torch, name))
    return torch.from_numpy(array)


class OnDevice(Dense):
    """A tensor that stays on its device. Only the blocks that are read reach the host."""

    def __init__(self, tensor: Any) -> None:
        super().__init__(tuple(tensor.shape), dtype_name(tensor))
        self.tensor = tensor.detach()
        if tensor.is_cuda:
            # Blocks are read from pool threads, whose streams do not wait for the one that is producing the tensor.
            import_torch().cuda.current_stream(tensor.device).synchronize()

    @property
    def order(self) -> str:
        if self.tensor.is_contiguous():
            return "row"
        return "column" if self.tensor.permute(*reversed(range(self.tensor.ndim))).is_contiguous() else "strided"

    def device_block(self, start: int, stop: int) -> Any:
        if self.tensor.is_contiguous():
            return self.tensor.reshape(-1)[start:stop]
        return import_torch().cat(list(flat_pieces(self.tensor, start, stop)))

    def read(self, start: int, stop: int) -> np.ndarray:
        return to_numpy(self.device_block(start, stop))

    def take(self, positions: np.ndarray) -> np.ndarray:
        tensor = self.tensor.reshape(self.shape or (1,))
        if not tensor.is_complex():  # torch cannot index every dtype, but it can index their bits
            tensor = tensor.view(same_width_integer(tensor.element_size()))
        index = tuple(to_torch(axis.copy()).to(tensor.device) for axis in np.unravel_index(positions, tensor.shape))
        return to_numpy(tensor[index]).view(dtypes.to_numpy(self.dtype))


def from_torch(tensor: Any) -> Dense | Sparse:
    if tensor.is_meta:
        raise VerifierError("a tensor on the meta device holds no values.")
    if tensor.is_nested:
        raise VerifierError(
            "a nested tensor is several arrays, and one is needed here.", hint="Call `.unbind()` on it."
        )
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.is_mkldnn:
        tensor = tensor.to_dense()
    try:
        return _from_layout(tensor)
    except (RuntimeError, TypeError) as error:
        if isinstance(error, import_torch().AcceleratorError):
            raise  # a kernel's fault, which shows only now
        reason = clipped(str(error).partition("\n")[0], 160)
        raise VerifierError(
            f"the values of this {type(tensor).__name__} cannot be read ({reason}).", hint="Give a plain tensor."
        ) from None


def _from_layout(tensor: Any) -> Dense | Sparse:
    layout = str(tensor.layout).removeprefix("torch.").removeprefix("sparse_")
    if layout == "strided":
        return InMemory(to_numpy(tensor)) if tensor.device.type == "cpu" else OnDevice(tensor)
    shape = tuple(tensor.shape)
    if layout in ("csr", "csc") and tensor.ndim == 2:
        by_row = layout == "csr"
        pointers = tensor.crow_indices() if by_row else tensor.ccol_indices()
        indices = tensor.col_indices() if by_row else tensor.row_indices()
        return sparse.from_compressed(shape, layout, *map(to_numpy, (pointers, indices, tensor.values())))
    listed = tensor.to_sparse_coo()
    if listed.dense_dim():
        raise VerifierError("a sparse tensor with dense dimensions is not supported. Call `.to_dense()` on it.")
    return sparse.from_coordinates(shape, layout, to_numpy(listed._indices()), to_numpy(listed._values()))
