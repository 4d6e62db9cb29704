"""`rename`, `keys` and `key`: choosing among a bundle's entries, together with what stands beside them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from verifier.arrays import globs
from verifier.arrays.values import Bundle, Entry, InMemory, stored_values, with_remainder, with_traits
from verifier.model.errors import VerifierError
from verifier.model.wording import did_you_mean, listing


def renamed(bundle: Bundle, renames: Mapping[str, str]) -> Bundle:
    unused = dict(renames)

    def new_name(name: str) -> str:
        for old, new in renames.items():
            if (changed := globs.renamed(name, old, new)) is not None:
                unused.pop(old, None)
                return changed
        owner, colon, attribute = name.rpartition(":")
        return new_name(owner) + colon + attribute if name in (bundle.remainder.attributes or ()) and owner else name

    loaders = {}
    for name, load in bundle.loaders.items():
        if (changed := new_name(name)) in loaders:
            raise VerifierError(f"after `rename`, two entries are called `{changed}`. Keep more of their names.")
        loaders[changed] = load
    remainder = bundle.remainder.renamed(new_name)
    for old in unused:
        raise VerifierError(f"the `rename` glob `{old}` renames nothing. The entries are {listing(bundle.loaders)}.")
    return replace(bundle, loaders=loaders, remainder=remainder)


def kept(bundle: Bundle, patterns: Sequence[str]) -> Bundle:
    """An entry's attributes go with it, and in a folder a file's or a folder's name stands for all in it."""
    names, attributes = [*bundle.loaders, *bundle.remainder.names], bundle.remainder.attributes or {}

    def matching(glob: str) -> set[str]:
        forms = (glob, f"{glob}/*") if bundle.is_folder else (glob,)
        found = {name for name in names for form in forms if globs.matches(name, form)}
        found |= {name for name in attributes if globs.matches(name.rpartition(":")[0], glob)}
        return found or {name for name in names if bundle.folds_case and globs.matches(name.lower(), glob.lower())}

    wanted = [glob for glob in patterns if not glob.startswith("!")]
    dropped = [glob[1:] for glob in patterns if glob.startswith("!")]
    for glob in wanted:
        if matching(glob).isdisjoint([*bundle.loaders, *attributes]):
            why = _why_left_out(bundle, matching(glob)) or f"The entries are {listing(bundle.loaders)}."
            raise VerifierError(f"the `keys` glob `{glob}` matches nothing that holds numbers.", hint=why, key="keys")
    chosen = set().union(*map(matching, wanted or ["*"])).difference(*map(matching, dropped))
    if chosen.isdisjoint(bundle.loaders):
        raise VerifierError("`keys` drops every entry.", key="keys")
    loaders = {name: load for name, load in bundle.loaders.items() if name in chosen}
    return replace(bundle, loaders=loaders, remainder=bundle.remainder.only(chosen))


def taken(bundle: Bundle, key: str) -> Entry:
    """One entry with its own attributes, or one attribute that holds numbers."""
    if (name := bundle.resolve(key)) is None:
        if isinstance(attribute := (bundle.remainder.attributes or {}).get(key), np.ndarray):
            return InMemory(attribute)
        hint = _why_left_out(bundle, [key]) or did_you_mean(key, bundle.loaders)
        raise VerifierError(f"there is no entry `{key}` that holds numbers.", hint=hint, key="key")
    entry = bundle[name]
    if bundle.remainder.attributes is None:
        return entry
    return with_remainder(entry, bundle.remainder.describing(name))


def _why_left_out(bundle: Bundle, names: Collection[str]) -> str:
    return next((reason for name, reason in bundle.remainder.left_out.items() if name in names), "")


def with_stated_end(entry: Entry) -> Entry:
    """For a series whose `step_range` gives its last step: whatever became of the run after that does not matter."""
    return with_traits(entry, remainder=replace(stored_values(entry).traits.remainder, early_end=None))
