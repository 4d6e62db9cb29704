"""Sources and formats that other packages add through entry points."""

from functools import cache
from typing import TYPE_CHECKING, Any

from verifier.model.errors import VerifierError, describe_exception

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

SOURCES, FORMATS = "verifier.sources", "verifier.formats"


@cache
def installed(group: str) -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points  # slow, and most runs never ask

    return {entry.name: entry for entry in entry_points(group=group)}


def call(group: str, name: str, *args: Any) -> Any:
    try:
        return installed(group)[name].load()(*args)
    except VerifierError:
        raise
    except Exception as error:
        raise VerifierError(f"the plugin `{name}` raised {describe_exception(error)}") from None
