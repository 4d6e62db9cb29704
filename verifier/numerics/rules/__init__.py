"""The registry of rules. Each file here holds one, and `base.py` says what it must provide."""

import pkgutil
from importlib import import_module

from verifier.model.errors import VerifierError
from verifier.numerics.keys import rule_keys
from verifier.numerics.rules.base import REGISTRY, Rule, Setting

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def build(setting: Setting) -> tuple[Rule, ...]:
    """The rules that a tolerance sets, in the order of the schema."""
    limits = setting.tolerance.limits
    for key in limits.keys() - REGISTRY.keys():
        raise VerifierError(f"this installation has no rule `{key}`.", key=key)
    kinds = dict.fromkeys(REGISTRY[key] for key in sorted(limits, key=list(rule_keys()).index))
    return tuple(kind.build(setting) for kind in kinds)
