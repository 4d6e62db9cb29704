"""The numbers behind the report's plots. Their size does not grow with the arrays."""

from collections.abc import Iterator, Mapping
from typing import Any


class Indexable(Mapping[str, Any]):
    """A record that can also be read as a mapping, as in `result.benchmark["p50"]`, which users' programs do."""

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))
