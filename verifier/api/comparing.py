"""`verifier.compare` and `verifier.assert_close`: values that the caller already has."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from verifier.model.errors import UsageError, VerifierError
from verifier.model.findings import Acceptance
from verifier.model.result import CaseResult, Status
from verifier.model.wording import as_list

Accept = str | Mapping[str, str] | Sequence[str | Mapping[str, str]]
_NOT_GIVEN: Any = object()


class VerifierWarning(UserWarning):
    """A check passed, and proves less than it seems to."""


def acceptances(accept: Accept) -> tuple[Acceptance, ...]:
    """Each item is written as for `--accept`, or as a mapping in a spec."""

    def one(item: object) -> Acceptance:
        if isinstance(item, str):
            return Acceptance.parse(item)
        if isinstance(item, Mapping) and "kind" in item and item.keys() <= {"kind", "at", "why"}:
            return Acceptance.of(**{key: str(value) for key, value in item.items()})
        raise UsageError(f"`accept` takes a kind such as 'unchecked', or a mapping of kind, at and why, not {item!r}.")

    return tuple(map(one, as_list(accept)))


def warn_of(result: CaseResult) -> None:
    """Called by a public function, whose caller the warnings then point to. A failure lists them itself."""
    for finding in result.warnings if result.passed else ():
        warnings.warn(f"{finding.kind}: {finding.text}", VerifierWarning, stacklevel=3)


def _result(
    actual: Any,
    expected: Any,
    *,
    baseline: Any = None,
    axes: Sequence[str] = (),
    allow_empty: bool = False,
    strict: bool = False,
    accept: Accept = (),
    **tolerance: Any,
) -> CaseResult:
    from verifier.arrays.convert import to_expected, to_value
    from verifier.judging.judge import judge
    from verifier.judging.status import Demands, conclude
    from verifier.numerics import keys
    from verifier.numerics.comparison import Comparison

    demands = Demands(allow_empty, strict=strict, accept=acceptances(accept))
    given = {key: value for key, value in tolerance.items() if value is not None}
    policy = keys.read(given, has_baseline=baseline is not None)
    trusted = None if baseline is None else to_value(baseline)
    comparison = Comparison(to_value(actual), to_expected(expected), policy, trusted, axes=axes)
    result = conclude(judge(comparison, axes), demands)
    if result.status is Status.ERROR:
        raise VerifierError(result.message)
    result.axes = list(axes)
    return result


def compare(
    actual: Any,
    expected: Any,
    *,
    baseline: Any = None,
    axes: Sequence[str] = (),
    allow_empty: bool = False,
    strict: bool = False,
    accept: Accept = (),
    **tolerance: Any,
) -> CaseResult:
    """Compare arrays, tensors, sparse matrices or mappings of them, under a spec's tolerance keys.

    The result has `passed`, `mismatches`, `max_abs_error`, `findings` and the rest of a case's record.
    `VerifierError` is raised for a bad tolerance, and where there is nothing to compare.
    """
    result = _result(
        actual,
        expected,
        baseline=baseline,
        axes=axes,
        allow_empty=allow_empty,
        strict=strict,
        accept=accept,
        **tolerance,
    )
    warn_of(result)
    return result


def _stride(item: Any) -> tuple[int, ...] | None:
    """In elements, as torch counts."""
    if hasattr(item, "strides"):
        return tuple(stride // item.itemsize for stride in item.strides)
    return tuple(item.stride()) if str(getattr(item, "layout", "")) == "torch.strided" else None


# What torch's `check_*` keywords hold equal. None is for an object that has no such thing, as a list has no dtype.
_ASPECTS: dict[str, Callable[[Any], object]] = {
    "dtypes": lambda item: str(item.dtype).removeprefix("torch.") if hasattr(item, "dtype") else None,
    "devices": lambda item: str(item.device) if hasattr(item, "device") else None,
    "layouts": lambda item: getattr(item, "layout", None),
    "strides": _stride,
    "types": lambda item: type(item).__name__,
}


def _unlike(actual: Any, expected: Any, aspects: Sequence[str]) -> Iterator[str]:
    from verifier.arrays.convert import named_leaves

    theirs = named_leaves(expected)
    for name, ours in named_leaves(actual).items():
        for aspect in aspects if name in theirs else ():
            a, e = map(_ASPECTS[aspect], (ours, theirs[name]))
            if a != e and a is not None and e is not None:
                yield f"the {aspect}{f' of `{name}`' if name else ''} differ: actual has {a}, and expected has {e}"


def assert_close(
    actual: Any,
    expected: Any = _NOT_GIVEN,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool | None = None,
    err_msg: str = "",
    verbose: bool = True,
    *,
    desired: Any = _NOT_GIVEN,
    msg: str | Callable[[str], str] | None = None,
    check_dtype: bool = False,
    check_device: bool = False,
    check_layout: bool = False,
    check_stride: bool = False,
    allow_subclasses: bool = True,
    **options: Any,
) -> None:
    """`compare`, raising an AssertionError that explains the failure.

    It also takes the arguments of `torch.testing.assert_close` and `numpy.testing.assert_allclose`. Those that are left
    out have verifier's defaults: NaN equals nothing, and dtypes and devices may differ.
    """
    __tracebackhide__ = True
    if (expected is _NOT_GIVEN) == (desired is _NOT_GIVEN):
        raise UsageError("give the reference once: as the second argument, as `expected` or as `desired`.")
    expected = desired if expected is _NOT_GIVEN else expected
    if equal_nan is not None:
        if options.get("nan") is not None:
            raise UsageError("`equal_nan` is another way to write `nan`.", hint="Give one of them.")
        options["nan"] = "equal" if equal_nan else "fail"
    result = _result(actual, expected, rtol=rtol, atol=atol, **options)
    asked = (check_dtype, check_device, check_layout, check_stride, not allow_subclasses)
    aspects = [aspect for aspect, is_asked in zip(_ASPECTS, asked, strict=True) if is_asked]
    reasons = list(_unlike(actual, expected, aspects)) if aspects else []
    if not result.passed:
        from verifier.report.text import explanation

        reasons.append(explanation(result) if verbose else result.message)
    if reasons:
        text = "\n".join(str(part) for part in (err_msg, None if callable(msg) else msg, *reasons) if part)
        raise AssertionError(msg(text) if callable(msg) else text)
    warn_of(result)
