"""The keys that all sources share, in the order that they apply."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from verifier import expr
from verifier.arrays import convert, globs
from verifier.arrays.rounding import widen
from verifier.arrays.values import Bundle, Dense, Entry, InMemory, Series, Value, stored_values
from verifier.model.errors import VerifierError
from verifier.model.tolerance import as_list
from verifier.model.wording import did_you_mean, listing
from verifier.sources import steps
from verifier.sources.context import Context
from verifier.sources.reduce import reduce
from verifier.system.machine import ensure_fits


def _rename(bundle: Bundle, renames: dict[str, str]) -> Bundle:
    loaders, unused = {}, dict(renames)
    for name, load in bundle.loaders.items():
        for old, new in renames.items():
            if (changed := globs.renamed(name, old, new)) is not None:
                unused.pop(old, None)
                break
        changed = name if changed is None else changed
        if changed in loaders:
            raise VerifierError(f"after `rename`, two entries are called `{changed}`. Keep more of their names.")
        loaders[changed] = load
    for old in unused:
        raise VerifierError(f"the `rename` glob `{old}` renames nothing. The entries are {listing(bundle.loaders)}.")
    return replace(bundle, loaders=loaders)


def _keep(bundle: Bundle, patterns: list[str]) -> Bundle:
    def matching(glob: str) -> set[str]:
        names = {name for name in bundle.loaders if globs.matches(name, glob)}
        return names or {n for n in bundle.loaders if bundle.folds_case and globs.matches(n.lower(), glob.lower())}

    wanted = [glob for glob in patterns if not glob.startswith("!")]
    for glob in wanted:
        if not matching(glob):
            raise VerifierError(f"the `keys` glob `{glob}` matches nothing. The entries are {listing(bundle.loaders)}.")
    kept = set().union(*map(matching, wanted or ["*"])).difference(*(matching(g[1:]) for g in patterns if g[:1] == "!"))
    if not kept:
        raise VerifierError("`keys` drops every entry.")
    return replace(bundle, loaders={name: load for name, load in bundle.loaders.items() if name in kept})


def _transform(entry: Entry, code: expr.Code, context: Context) -> Entry:
    values = stored_values(entry)
    ensure_fits(values.size * 16, "an array that `transform` reads")
    names = {
        "np": np,
        "value": values.whole().copy() if isinstance(entry, Dense | Series) else convert.to_python(entry),
    }
    if (
        values.traits.text
        and isinstance(names["value"], np.ndarray)
        and np.abs(widen(names["value"])).max(initial=0) < 2**53
    ):
        names["value"] = widen(names["value"])  # whole numbers would wrap
    if isinstance(entry, Series) and "step" not in context.number_scope:
        names["step"] = entry.steps.copy()
    with np.errstate(all="ignore"):
        result = convert.to_entry(code.value(expr.layered(names, context.number_scope)))
    if isinstance(result, InMemory):
        result = result.with_traits(
            text=values.traits.text and result.dtype in ("float64", "int64"),
            fills=values.traits.fills and not result.shape,
            curve=values.traits.curve and len(result.shape) == 1,
            half_units=None,
        )
        if isinstance(entry, Series) and result.shape == values.shape:
            return Series(entry.steps, result)
    return result


def _shape_entry(entry: Entry, options: dict[str, Any], context: Context) -> Entry:
    if isinstance(entry, Series):
        entry = steps.merge_duplicates(entry, options.get("duplicates"), context.notes)
        if "step_range" in options:
            entry = steps.in_range(entry, *options["step_range"])
    elif "step_range" in options:
        raise VerifierError("`step_range` needs a series, and these values have no steps. Set `step`, or use `count`.")
    if "transform" in options:
        entry = _transform(entry, options["transform"], context)
    return reduce(entry, options["reduce"]) if "reduce" in options else entry


def apply(value: Value, options: dict[str, Any], context: Context) -> Value:
    if not isinstance(value, Bundle):
        for key in options.keys() & {"rename", "keys", "key"}:
            raise VerifierError(f"`{key}` needs a bundle of named entries, and this source gives one value. Remove it.")
        return _shape_entry(value, options, context)
    if options.get("rename"):
        value = _rename(value, options["rename"])
    if "keys" in options:
        value = _keep(value, as_list(options["keys"]))
    if "key" in options:
        if (name := value.resolve(options["key"])) is None:
            hint = did_you_mean(options["key"], value.loaders)
            raise VerifierError(f"there is no entry `{options['key']}` that holds numbers.{hint}")
        return _shape_entry(value[name], options, context)

    def shaped(name: str, load: Callable[[], Entry]) -> Callable[[], Entry]:
        def load_shaped() -> Entry:
            entry = load()
            try:
                return _shape_entry(entry, options, context)
            except VerifierError as error:
                raise VerifierError(f"entry `{name}`: {error}") from None

        return load_shaped

    return replace(value, loaders={name: shaped(name, load) for name, load in value.loaders.items()})
