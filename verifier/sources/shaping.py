"""The keys that all sources share, in the order that they apply."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np

from verifier import expr
from verifier.arrays import convert, globs, units
from verifier.arrays.rounding import widen
from verifier.arrays.steps import slack_at_end
from verifier.arrays.traits import Ending, Remainder
from verifier.arrays.values import Bundle, Dense, Entry, InMemory, Series, Value, stored_values
from verifier.formats.folder import Folder
from verifier.model.errors import VerifierError
from verifier.model.findings import unchecked
from verifier.model.wording import as_list, did_you_mean, listing
from verifier.sources import steps
from verifier.sources.context import Context
from verifier.sources.reduce import reduce
from verifier.system.machine import ensure_fits

UNUSED_VALUE = (
    "`transform` does not use `value`, so its source was not compared. Call the source's values `value` there."
)


def _rename(bundle: Bundle, renames: dict[str, str]) -> Bundle:
    unused = dict(renames)

    def new_name(name: str) -> str:
        for old, new in renames.items():
            if (changed := globs.renamed(name, old, new)) is not None:
                unused.pop(old, None)
                return changed
        return name

    loaders = {}
    for name, load in bundle.loaders.items():
        if (changed := new_name(name)) in loaders:
            raise VerifierError(f"after `rename`, two entries are called `{changed}`. Keep more of their names.")
        loaders[changed] = load
    remainder = bundle.remainder.renamed(new_name)
    for old in unused:
        raise VerifierError(f"the `rename` glob `{old}` renames nothing. The entries are {listing(bundle.loaders)}.")
    return replace(bundle, loaders=loaders, remainder=remainder)


def _keep(bundle: Bundle, patterns: list[str]) -> Bundle:
    names = [*bundle.loaders, *bundle.remainder.names]

    def matching(glob: str) -> set[str]:
        forms = (glob, f"{glob}/*") if isinstance(bundle, Folder) else (glob,)  # a file or a folder names all in it
        found = {name for name in names for form in forms if globs.matches(name, form)}
        return found or {name for name in names if bundle.folds_case and globs.matches(name.lower(), glob.lower())}

    wanted = [glob for glob in patterns if not glob.startswith("!")]
    dropped = [glob[1:] for glob in patterns if glob.startswith("!")]
    for glob in wanted:
        if matching(glob).isdisjoint(bundle.loaders):
            why = _why_left_out(bundle, matching(glob)) or f"The entries are {listing(bundle.loaders)}."
            raise VerifierError(f"the `keys` glob `{glob}` matches nothing that holds numbers.", hint=why, key="keys")
    kept = set().union(*map(matching, wanted or ["*"])).difference(*map(matching, dropped))
    if kept.isdisjoint(bundle.loaders):
        raise VerifierError("`keys` drops every entry.", key="keys")
    loaders = {name: load for name, load in bundle.loaders.items() if name in kept}
    return replace(bundle, loaders=loaders, remainder=bundle.remainder.only(kept))


def _why_left_out(bundle: Bundle, names: Collection[str]) -> str:
    return next((reason for name, reason in bundle.remainder.left_out.items() if name in names), "")


def _transform(entry: Entry, code: expr.Code, context: Context) -> Entry:
    if not code.names & {"value", "step"} and (unused := unchecked(UNUSED_VALUE)) not in context.findings:
        context.findings.append(unused)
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
            remainder=values.traits.remainder,
        )
        if result.shape == values.shape:
            rows = values.traits.rows and values.traits.rows.without_units()
            result = result.with_traits(missing=values.traits.missing, labels=values.traits.labels, rows=rows)
            if isinstance(entry, Series):
                return Series(entry.steps, result)
    return result


def _shape_entry(entry: Entry, options: dict[str, Any], context: Context) -> Entry:
    if isinstance(entry, Series):
        entry = steps.merge_duplicates(entry, options.get("duplicates"), context.notes)
        if "step_range" in options:
            entry = steps.in_range(entry, *options["step_range"])
    elif "step_range" in options:
        raise VerifierError("`step_range` needs a series, and these values have no steps. Set `step`, or use `count`.")
    ending = _ending(entry, options)
    if "transform" in options:
        entry = _transform(entry, options["transform"], context)
    return reduce(entry, options["reduce"]).with_traits(ending=ending) if "reduce" in options else entry


def _ending(entry: Entry, options: dict[str, Any]) -> Ending | None:
    """Where a series ends, if `reduce` is about to hide that."""
    values = stored_values(entry)
    if options.get("reduce") in (None, "first", "count") or not values.size:
        return None
    stated = "count" in options or options.get("step_range", (None, None))[1] is not None
    if isinstance(entry, Series):
        return Ending(entry.steps.max().item(), values.size, stated, slack_at_end(entry.steps))
    # With `runs`, a plain list is a run's curve too.
    is_curve = values.traits.curve or ("runs" in options and len(values.shape) == 1)
    return Ending(None, values.size, stated) if is_curve else None


def _in_unit(entry: Entry, options: dict[str, Any], context: Context) -> Entry:
    """A table's reader converts the columns that it can. Where one entry was asked for, it must be among them."""
    if not (wanted := options.get("unit")):
        return entry
    traits = stored_values(entry).traits
    if traits.unit and not units.same(traits.unit, wanted):
        raise VerifierError(
            f"values in `{traits.unit}` cannot be converted to `{wanted}`.", hint="Correct `unit`.", key="unit"
        )
    if not traits.unit and not (traits.rows and traits.rows.units is not None):
        context.notes.append(f"no unit is printed, so the values were taken to be in {wanted}")
    return entry


def _taken_from(bundle: Bundle, name: str) -> Entry:
    """With the text that describes it, as netCDF's `t:units` does `t`."""
    entry, texts = bundle[name], bundle.remainder.texts or {}
    if isinstance(entry, Dense) and (own := texts.get(f"{name}:units")):
        return entry.with_traits(remainder=entry.traits.remainder | Remainder(texts={f"{name}:units": own}))
    return entry


def apply(value: Value, options: dict[str, Any], context: Context) -> Value:
    if not isinstance(value, Bundle):
        for key in options.keys() & {"rename", "keys", "key"}:
            raise VerifierError(f"`{key}` needs a bundle of named entries, and this source gives one value. Remove it.")
        return _shape_entry(_in_unit(value, options, context), options, context)
    if options.get("rename"):
        value = _rename(value, options["rename"])
    if "keys" in options:
        value = _keep(value, as_list(options["keys"]))
    if "key" in options:
        if (name := value.resolve(options["key"])) is None:
            hint = _why_left_out(value, [options["key"]]) or did_you_mean(options["key"], value.loaders)
            raise VerifierError(f"there is no entry `{options['key']}` that holds numbers.", hint=hint, key="key")
        return _shape_entry(_in_unit(_taken_from(value, name), options, context), options, context)

    def shaped(name: str, load: Callable[[], Entry]) -> Callable[[], Entry]:
        def load_shaped() -> Entry:
            entry = load()
            try:
                return _shape_entry(entry, options, context)
            except VerifierError as error:
                error.in_entry(name)
                raise

        return load_shaped

    return replace(value, loaders={name: shaped(name, load) for name, load in value.loaders.items()})
