"""CUDA storages and the old tensor types, which torch's CPU build refuses by a switch that was compiled in."""

from typing import Any

import torch


def _bytes_of(storage: Any) -> Any:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def _new_storage(cls: type, *args: Any, **kwargs: Any) -> Any:
    """`torch.load` and `copy.deepcopy` come here."""
    device = kwargs.get("device")
    if device is None or torch.device(device).type != "cuda":
        return torch._C.StorageBase.__new__(cls, *args, **kwargs)
    if args and not isinstance(args[0], int):
        return torch.tensor(args[0], dtype=torch.uint8, device=device).untyped_storage()
    return torch.empty(args[0] if args else 0, dtype=torch.uint8, device=device).untyped_storage()


def _resize_storage(storage: Any, size: int) -> Any:
    if storage.device.type != "cuda":
        return torch._C.StorageBase.resize_(storage, size)
    if not storage.resizable():
        raise RuntimeError("Trying to resize storage that is not resizable")
    resized = torch.empty(size, dtype=torch.uint8, device=storage.device)
    kept = min(size, storage.nbytes())
    resized[:kept] = _bytes_of(storage)[:kept]
    # Only an empty storage can swap with one of another size.
    storage._swap_data_ptr_(_new_storage(type(storage), device=storage.device))
    storage._swap_data_ptr_(resized.untyped_storage())
    return storage


class _TensorType(type):
    """Such as `torch.cuda.FloatTensor`. `Tensor.type` goes by the name."""

    on_host: Any
    is_cuda, is_sparse, layout = True, False, torch.strided

    @property
    def dtype(cls) -> Any:
        return cls.on_host.dtype

    def __call__(cls, *args: Any, device: Any = "cuda") -> Any:
        if all(isinstance(size, int) for size in args) or isinstance(args[0], torch.Size):
            return torch.empty(*(args or [0]), dtype=cls.dtype, device=device)
        return torch.as_tensor(*args, dtype=cls.dtype, device=device)

    def __instancecheck__(cls, item: object) -> bool:
        return isinstance(item, torch.Tensor) and item.type() == cls.__name__


def fill_in() -> None:
    torch.UntypedStorage.__new__ = _new_storage
    torch.UntypedStorage.resize_ = _resize_storage
    for name, value in list(vars(torch.cuda).items()):
        if type(value) is type(torch.FloatTensor):
            setattr(torch.cuda, name, _TensorType(f"torch.cuda.{name}", (), {"on_host": getattr(torch, name)}))
