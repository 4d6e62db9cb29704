"""From a source of any kind to its value."""

from verifier import expr
from verifier.arrays.values import Value
from verifier.model.case import SourceSpec
from verifier.model.errors import VerifierError
from verifier.sources import kinds, shaping
from verifier.sources.context import Context


def load_all(source: SourceSpec, context: Context, role: str) -> list[Value | None]:
    """The source's value; for a live call, one for each call that gave other bits. None is nothing to compare.

    `role` is `actual`, `expected`, `baseline` or `inputs.<name>`.
    """
    options = expr.resolve(source.options, context.number_scope)
    try:
        loaded = kinds.named(source.kind).load(source, options, context, role)
        values = loaded if isinstance(loaded, list) else [loaded]
        return [None if value is None else shaping.apply(value, options, context) for value in values]
    except VerifierError as error:
        error.within(f"{role} ({source.where})" if source.where and not error.position else role)
        raise


def load(source: SourceSpec, context: Context, role: str) -> Value | None:
    return load_all(source, context, role)[0]
