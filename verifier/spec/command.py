"""From a source's `run` and `env` to the command that is started."""

from verifier import expr
from verifier.model.command import SCRATCH, Command
from verifier.model.errors import VerifierError
from verifier.spec.coerce import Mapping
from verifier.system import interpreters, shell

BASH = ("bash", "-eo", "pipefail", "-c")
Written = str | expr.Field


def _words(value: object) -> list[str]:
    if isinstance(value, list | tuple | range):
        return [word for item in value for word in _words(item)]
    return [expr.as_text(value)]


def _text_of(written: Written) -> str:
    return written.text if isinstance(written, expr.Field) else str(written)


def _arguments(written: Written, scope: expr.Scope, earlier: list[str]) -> list[str]:
    """One item of an argument list. A lone `${{ }}` that gives a list is several arguments."""
    if not isinstance(written, expr.Field):
        return [str(written)]
    texts, values = written.parts(scope)
    is_lone = len(values) == 1 and not "".join(texts).strip()
    if program := interpreters.of_next_word(" ".join([*earlier, ""]), is_lone):
        interpreters.refuse_unless_plain(_words(values), program)
    if is_lone:
        return _words(values[0])
    return [texts[0] + "".join(" ".join(_words(value)) + after for value, after in zip(values, texts[1:], strict=True))]


def _started(written: Written | list[Written], scope: expr.Scope) -> tuple[tuple[str, ...], dict[str, str]]:
    """The arguments, and the variables that hold a script's values."""
    if isinstance(written, list):
        argv: list[str] = []
        for item in written:
            argv += _arguments(item, scope, argv)
        return tuple(argv), {}
    texts, values = written.parts(scope) if isinstance(written, expr.Field) else ([written], [])
    if len(values) == 1 and not "".join(texts).strip() and isinstance(values[0], list | tuple):
        return tuple(_words(values[0])), {}
    script = shell.script(texts, [_words(value) for value in values])
    return (*BASH, script.text), script.variables


def command_of(source: Mapping, scope: expr.Scope, run: int = 0) -> Command:
    """`source` is as it was written, with its fields still to be computed."""
    scope, written = expr.layered({"tmp": SCRATCH}, scope), source["run"]
    try:
        argv, variables = _started(written, scope)
        if not argv:
            raise VerifierError("`run` gives an empty list, so there is nothing to start.")
    except VerifierError as error:
        raise error.at(source.positions["run"]) from None
    env = expr.resolve(source.get("env", {}), scope) | variables
    shown = " ".join(map(_text_of, written if isinstance(written, list) else [written])).strip()
    return Command(argv, tuple(sorted(env.items())), source.folder, run, written=shown)
