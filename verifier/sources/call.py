"""`python`, `c`, `cuda` and `triton`: a live call, guarded."""

from typing import Any

from verifier.arrays.values import Value
from verifier.live import benchmark, launchers
from verifier.live.call import Call
from verifier.live.devices import device_for
from verifier.live.guard import Guard
from verifier.model.case import SourceSpec
from verifier.model.errors import VerifierError
from verifier.model.findings import Level
from verifier.sources import shaping
from verifier.sources.context import Context


def load(source: SourceSpec, options: dict[str, Any], context: Context, role: str) -> list[Value | None]:
    case, under_test = context.case, role == "actual"
    on_host = source.kind == "c" or options.get("as") == "numpy"
    call = Call(
        source=source,
        options=options,
        inputs=context.inputs,
        # A reference gets plain arrays: one that also ignored strides would agree with the bug.
        layouts=context.layouts if under_test else {},
        scope=context.scope,
        device=device_for("cpu" if on_host else case.device),
        seed=context.seed_for(role if role.startswith("inputs.") else "call"),
        gradients=[] if role.startswith("inputs.") else case.gradients,
        upstream_seed=context.seed_for("upstream"),
        first_output=context.first_output,
        notes=context.notes,
    )
    context.announce(f"preparing {role} ({source.where})")
    guard = Guard(call, launchers.prepare(call))
    context.announce(
        f"calling {role}, {options.get('kernel') or options.get('function') or options[source.kind]} ({source.where})"
    )
    values = guard.run(case.repeat if under_test else 1, in_group=case.ranks is not None)
    context.announce("")
    context.first_output = call.first_output
    if not under_test:
        for finding in guard.findings(deterministic=False):
            if finding.level == Level.FAILURE:
                raise VerifierError(f"this call cannot serve as a reference: {finding.text}")
        return values[:1]
    context.findings += guard.findings(case.deterministic)

    def time_actual() -> tuple[dict[str, Any], Value | None]:
        context.announce(f"timing actual ({source.where})")
        timings, last = benchmark.measure(guard, in_group=case.ranks is not None)
        context.findings[:] = guard.findings(case.deterministic)
        return timings, None if last is None else shaping.apply(last, options, context)

    context.time_actual = time_actual
    return values
