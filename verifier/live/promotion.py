"""`upcast` for the tensors that a reference holds or makes itself, such as a closure's weights or `torch.ones(n)`."""

import contextlib
from functools import cache
from typing import Any

from verifier.arrays import convert, tensors
from verifier.live.arguments import upcast_dtype


def _widened(item: Any, upcast: str) -> Any:
    if type(item) in (list, tuple):
        return type(item)(_widened(part, upcast) for part in item)
    if convert.is_tensor(item) and (item.is_floating_point() or item.is_complex()):
        return item.to(getattr(tensors.import_torch(), upcast_dtype(tensors.dtype_name(item), upcast)))
    return item


def _writes_an_argument(function: Any, kwargs: dict[str, object]) -> bool:
    """A widened copy would take the write in the original's place."""
    name = getattr(function, "__name__", "").partition(".")[0]
    if name.startswith("__"):
        return name.startswith(("__i", "__set"))
    return name.endswith("_") or bool(kwargs.get("inplace")) or kwargs.get("out") is not None


@cache
def _mode() -> Any:
    torch = tensors.import_torch()

    class Promoting(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined]
        def __init__(self, upcast: str) -> None:
            super().__init__()
            self.upcast = upcast

        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            kwargs = kwargs or {}
            if torch.compiler.is_compiling():
                return function(*args, **kwargs)
            try:
                return function(*args, **kwargs)
            except RuntimeError:
                if _writes_an_argument(function, kwargs):
                    raise
            wide = {key: _widened(item, self.upcast) for key, item in kwargs.items()}
            return function(*_widened(args, self.upcast), **wide)

    return Promoting


def promoting(upcast: str | None) -> contextlib.AbstractContextManager[Any]:
    """An operation that refuses its operands, as a product of mixed dtypes does, is made again on widened ones."""
    return _mode()(upcast) if upcast else contextlib.nullcontext()
