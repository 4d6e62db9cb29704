"""`record`, for one case: write a missing golden, and with --update a failing one."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import widen
from verifier.arrays.values import Bundle, Dense, Entry, Series, Sparse, Value, entries_of, stored_values
from verifier.formats.text import Text
from verifier.judging.judgement import Judgement
from verifier.judging.status import Demands, decide
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, Level, with_accepted
from verifier.model.settings import Settings
from verifier.model.sources import FileSource, LogSource, Source, Typed, ValuesSource
from verifier.model.wording import counted, shown
from verifier.sources.paths import paths_of
from verifier.sources.stored import path_of
from verifier.system import folder_paths
from verifier.worker import verifying
from verifier.worker.modes.record import in_place
from verifier.worker.modes.record.goldens import Golden, held_by
from verifier.worker.modes.record.staging import StagedFiles, staging
from verifier.worker.sides import Attempt, with_references

START_AFRESH = "If that is as it should be, remove the golden and record it afresh."


def _holds_nan(values: Dense, ignore: tuple[str, ...]) -> bool:
    """Other than where the format has no value, or the tolerance leaves the text out."""
    values = values.ignoring(ignore) if isinstance(values, Text) else values
    if (missing := values.traits.missing) is None:
        return values.has_nan()
    return any((np.isnan(block) & ~marks).any() for block, marks in zip(values.blocks(), missing.blocks(), strict=True))


def _has_finite(entry: Entry) -> bool:
    """A text has its words, and a sparse array its zeros."""
    values = stored_values(entry)
    if isinstance(entry, Text) or (isinstance(entry, Sparse) and values.size < entry.size):
        return True
    return any(dtypes.is_whole(values.dtype) or np.isfinite(widen(block)).any() for block in values.blocks())


def _refuse_bad_values(actual: Value, ignore: tuple[str, ...]) -> None:
    size, has_finite = 0, False
    for key, entry in entries_of(actual):
        size += 1 if isinstance(entry, Text) else stored_values(entry).size
        has_finite = has_finite or _has_finite(entry)
        if _holds_nan(stored_values(entry), ignore):
            raise VerifierError(f"actual holds NaN{f' in `{key}`' if key else ''}. Mend it first.")
    if not size:
        raise VerifierError("actual is empty.")
    if not has_finite:
        raise VerifierError("actual has no finite value. Mend it first.")


def _has_rows(actual: Value) -> bool:
    """A table, like a log, is written line by line, and a run that died leaves it short."""
    return any(stored_values(entry).traits.rows for _, entry in entries_of(actual))


def _refuse_loss(old: Entry, new: Entry, is_printed: bool) -> None:
    if isinstance(old, Series):
        if not isinstance(new, Series):
            raise VerifierError("actual has no steps, and the golden has.", hint=START_AFRESH)
        in_place.refuse_lacking_steps(old.steps.tolist(), new.steps.tolist())
    elif (is_printed or isinstance(new, Series)) and not isinstance(old, Text) and stored_values(new).size < old.size:
        raise VerifierError(
            f"it holds {counted(old.size, 'value')}, and actual has {stored_values(new).size:,}.", hint=START_AFRESH
        )
    if not _has_finite(new) and _has_finite(old):
        raise VerifierError("actual has no finite value. Mend it first.")


def _refuse_losses(old: Value, new: Value, is_printed: bool) -> None:
    """Of what the golden held, and a run that died or diverged does not."""
    before, after = (value if isinstance(value, Bundle) else Bundle.of({"": value}) for value in (old, new))
    for name in before.loaders:
        is_lone = len(before.loaders) == len(after.loaders) == 1
        if (own := next(iter(after.loaders)) if is_lone else after.resolve(name)) is None:
            if name:
                raise VerifierError(f"it would lose `{name}`.", hint=START_AFRESH)
            continue
        entries = None
        with contextlib.suppress(VerifierError):  # an entry that cannot be read is left to the check itself
            entries = before[name], after[own]
        try:
            if entries:
                _refuse_loss(*entries, is_printed)
        except VerifierError as error:
            raise error.in_entry(name) if name else error from None


class GoldenRecorder:
    def __init__(self, attempt: Attempt, settings: Settings) -> None:
        self.attempt, self.settings, self.case = attempt, settings, attempt.request.case
        self.expected = attempt.request.computed(self.case.sides["expected"])
        is_file = isinstance(self.expected, FileSource)
        self.path = path_of(self.expected) if isinstance(self.expected, FileSource) else Path(self.case.spec).resolve()
        self.old_one = "the old file" if is_file else "the old values"

    def _verify(self, expected: Source) -> Judgement:
        sides = self.case.sides
        own, sides["expected"] = sides["expected"], expected
        try:
            return verifying.verify(with_references(self.attempt), self.settings)
        finally:
            sides["expected"] = own

    def _failures(self, findings: list[Finding]) -> list[Finding]:
        return [finding for finding in with_accepted(findings, self.case.accept) if finding.level is Level.FAILURE]

    def _has_own_entry(self) -> bool:
        return (os.path.realpath(self.path), str(self.expected.key).casefold()) in self.settings.own_entries

    def _is_there(self) -> bool:
        if self.path.is_dir():  # one that was made for it and is still empty is not the golden
            return any(not child.name.startswith(".") for child in self.path.iterdir())
        is_shared = os.path.realpath(self.path) in self.settings.shared_paths
        if is_shared and self._has_own_entry() and isinstance(self.expected, FileSource):
            held = held_by(self.expected)  # another check may have made the file for its own entry
            if isinstance(held, Bundle) and not held.resolve(str(self.expected.key)):
                return False
        return self.path.exists() or bool(folder_paths.matches(self.path))

    def _stage_file(self, source: FileSource, actual: Value, stage: StagedFiles) -> Source:
        is_shared = os.path.realpath(self.path) in self.settings.shared_paths and not self._has_own_entry()
        if is_shared or str(self.path) not in paths_of(self.case.sides["expected"], self.case):
            raise VerifierError(
                "several cases or ranks may use it.",
                hint="Give each its own `key` or file, by matrix names and `rank`, as in golden/y-${{ n }}.npy.",
            )
        golden = Golden(source, self.case, stage)
        staged = source.at(str(golden.stage(actual)))
        if golden.old is not None and (new := held_by(staged)) is not None:
            _refuse_losses(golden.old, new, isinstance(self.case.sides["actual"], LogSource) or _has_rows(actual))
        return staged

    def _stage_spec(self, actual: Value, stage: StagedFiles) -> Source:
        text, values = in_place.updated_spec(self.path.read_bytes(), self.case, actual)
        stage.file(self.path.name, self.path).write_bytes(text)
        assert isinstance(self.expected, ValuesSource)
        return replace(self.expected, values=Typed(values))

    def _write(self, actual: Value) -> Judgement:
        """Nothing changes unless the case then passes."""
        with staging(self.path) as stage:
            for finding in self._failures(self.attempt.findings()):
                raise VerifierError(finding.text)
            _refuse_bad_values(actual, self.case.tolerance.ignore)
            if isinstance(self.expected, FileSource):
                staged = self._stage_file(self.expected, actual, stage)
            else:
                staged = self._stage_spec(actual, stage)
            try:
                result = self._verify(staged)
            except VerifierError as error:
                result = Judgement.of_error(error)
            home = shown(folder_paths.base_of(self.path).parent)
            result.reword(lambda text: text.replace(f"{shown(stage.folder)}/", "" if home == "." else f"{home}/"))
            outcome = decide(result, Demands(self.case.allow_empty, accept=tuple(self.case.accept)))
            for finding in self._failures(result.findings) if not result.objection else ():
                raise VerifierError(f"{finding.kind}: {finding.text}")
            if outcome.status.is_bad:
                hint = "" if result.lines_up else "Nothing is deleted, so first remove what actual no longer has."
                raise VerifierError(f"the check would still not pass: {outcome.message.rstrip('.')}.", hint=hint)
            stage.commit()
        return result

    def record(self) -> Judgement:
        before = None
        if self._is_there():
            try:
                before = self._verify(self.case.sides["expected"])
            except VerifierError as error:
                before = Judgement.of_error(error)
            is_right = before.holds and not self._failures(before.findings)
            if is_right or not self.settings.update:
                before.notes.append(f"kept {shown(self.path)}" + ("" if is_right else "; `--update` would rewrite it"))
                return before
        if (actual := self.attempt.actual.value) is None:
            return Judgement()
        result = self._write(actual)
        result.remark = f"{'recorded' if before is None else 'updated'} {shown(self.path)}"
        if before is not None:
            change = f"; the largest change is {before.max_abs_error:.6g}" if before.max_abs_error else ""
            result.notes.append(f"against {self.old_one}: {decide(before, Demands()).message}{change}")
            result.notes += [finding.text for finding in before.findings]
        return result
