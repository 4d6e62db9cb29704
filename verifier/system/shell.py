"""Putting values into a bash script as data.

No value is written into the script. Each goes into an environment variable, and the script gets a reference to it, in
the form that the quoting around it needs. Bash never reads what a variable holds as code, so a mistake in following
that quoting could split a word, and could not run one. Arithmetic is the exception, and takes only whole numbers.
So is text that the script hands to `eval` or an interpreter, which takes only plain words.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from verifier.model.errors import VerifierError
from verifier.system import interpreters

HOLE = "\0"  # where a value goes. No script can hold this character
VARIABLE = "VERIFIER_VALUE_"
_WHOLE_NUMBER = re.compile(r"[-+]?[0-9]+")
_WORD_START = re.compile(r"(?<![^\s;&|(`])")
_KEYWORD = re.compile(r"(case|esac|let)(?![^\s;&|)])|\[\[(?=\s)|\w+\[(?=[^\]\s]*\]\+?=)")
_HERE_DOCUMENT = re.compile(r"""<<(-?)[ \t]*((?:'[^']*'|"[^"]*"|\\.|[^\s;&|()<>`])+)""")
_PARENTHESES = re.compile(r"""[()]|\\.|'[^']*'|"[^"]*\"""")
_WHOLE_WORD = re.compile(rf"""(["']?){HOLE}\1(?![^\s;&|)`])""")
_ASSIGNS = re.compile(r"""\w=["']?$""")
_COMPUTES = re.compile(r"\(\(|\[\[|\blet\s|\s-[a-zA-Z]*i\s+\w+")  # and so evaluates what a variable holds
_COMMAND_END = re.compile(r"[;|\n]|(?<![<>])&(?!>)")
_PARAMETER = re.compile(r"[#!]?(?:\w+|[-@*#?$!])?")
_COMPARES_NUMBERS = re.compile(r"\s-(?:eq|ne|lt|le|gt|ge)\s")
_TEST_CLAUSE = re.compile(r"(?:(?!&&|\|\||\]\]).)*", re.DOTALL)


class Quoting(Enum):
    NONE = auto()
    DOUBLE = auto()
    SINGLE = auto()
    ANSI_C = auto()  # $'...'
    DOCUMENT = auto()


@dataclass
class Script:
    text: str = ""
    variables: dict[str, str] = field(default_factory=dict)


@dataclass
class _HereDocument:
    ending: str
    strips_tabs: bool
    is_quoted: bool
    place: int  # of its delimiter among the written pieces
    interpreter: str | None  # which runs it


class _Writer:
    """Copies a template from left to right, with one method for each kind of nesting."""

    def __init__(self, template: str, values: Sequence[Sequence[str]]) -> None:
        self.text, self.at, self.values = template, 0, iter(values)
        self.pieces: list[str] = []
        self.variables: dict[str, str] = {}
        self.documents: list[_HereDocument] = []  # whose bodies start on the next line
        self.in_arithmetic = self.in_backticks = False
        self.interpreter: str | None = None  # which runs the word that is being copied

    def _sees(self, start: str | tuple[str, ...]) -> bool:
        return self.text.startswith(start, self.at)

    def _copy(self, count: int = 1) -> None:
        self.pieces.append(self.text[self.at : self.at + count])
        self.at += count

    def _goes_on(self, closer: str | tuple[str, ...] = ()) -> bool:
        return self.at < len(self.text) and not self._sees(closer)

    def _reference(self, word: str) -> str:
        name = f"{VARIABLE}{len(self.variables) + 1}"
        self.variables[name] = word
        return f"${{{name}}}"

    def _hole(self, quoting: Quoting) -> None:
        words, before, after = next(self.values), self.text[: self.at], self.text[self.at + 1 :]
        self.at += 1
        if program := self.interpreter or interpreters.behind_a_pipe(after.partition("\n")[0]):
            interpreters.refuse_unless_plain(words, program)
        is_whole_number = len(words) == 1 and _WHOLE_NUMBER.fullmatch(words[0])
        # Arithmetic runs the subscript in a variable that holds `a[$(...)]`.
        has_subscript = any(re.search(r"\w\[.*[$`]", word, re.DOTALL) for word in words)
        may_reach_arithmetic = has_subscript and _ASSIGNS.search(before) and _COMPUTES.search(self.text)
        if (self.in_arithmetic or may_reach_arithmetic) and not is_whole_number:
            raise VerifierError(
                "a `${{ }}` in the shell's arithmetic must give a whole number, since bash would run any other text.",
                hint="Do the arithmetic inside the `${{ }}`.",
            )
        # Bash expands `{1..9}` before any variable.
        if self.in_arithmetic or (is_whole_number and (before.endswith("..") or after.startswith(".."))):
            self.pieces.append(words[0])
            return
        quote = {Quoting.DOUBLE: '"', Quoting.SINGLE: "'"}.get(quoting)
        fills_its_quotes = quote and before.endswith(quote) and after.startswith(quote)
        if quoting is not Quoting.NONE and not fills_its_quotes:
            words = [" ".join(words)]
        references = '" "'.join(map(self._reference, words))
        forms = {Quoting.NONE: '"{}"' if words else "", Quoting.SINGLE: "'\"{}\"'", Quoting.ANSI_C: "'\"{}\"$'"}
        self.pieces.append(forms.get(quoting, "{}").format(references))

    def _step(self, quoting: Quoting) -> None:
        """One character, or the whole of what it opens."""
        if self._sees(HOLE):
            self._hole(quoting)
        elif self._sees(("\\" + HOLE, "$" + HOLE)):  # it must not act on the reference that follows
            escaped = "\\" + self.text[self.at]
            self.pieces.append(escaped.replace("\\", "\\\\") if self.in_backticks else escaped)
            self.at += 1
        elif self._sees(("\\", "$$")):
            self._copy(2)
        elif self._sees("$((") and self._opens_arithmetic():
            self._arithmetic("$((", "))")
        elif self._sees("$["):
            self._arithmetic("$[", "]")
        elif self._sees("$("):
            self._commands_in("$(", ")")
        elif self._sees("`"):
            self._commands_in("`", "`")
        elif self._sees("${"):
            self._parameter(quoting)
        elif quoting is not Quoting.NONE:
            self._copy()
        elif self._sees('"'):
            self._double_quotes()
        elif self._sees(("'", "$'")):
            self._single_quotes()
        else:
            self._copy()

    def _double_quotes(self) -> None:
        self._copy()
        while self._goes_on('"'):
            self._step(Quoting.DOUBLE)
        self._copy()

    def _single_quotes(self) -> None:
        has_escapes = self._sees("$")
        self._copy(2 if has_escapes else 1)
        while self._goes_on("'"):
            if self._sees(HOLE):
                self._hole(Quoting.ANSI_C if has_escapes else Quoting.SINGLE)
            elif has_escapes and self._sees("\\" + HOLE):
                self.pieces.append("\\")
                self._copy()
            else:
                self._copy(2 if has_escapes and self._sees("\\") else 1)
        self._copy()

    def _opens_arithmetic(self) -> bool:
        """`((cd a; make) | tee log)` is two subshells. Bash too goes by whether the two parentheses close together."""
        depth = 0
        for bracket in _PARENTHESES.finditer(self.text, self.text.index("((", self.at) + 1):
            depth += {"(": 1, ")": -1}.get(bracket[0], 0)
            if not depth:
                return self.text.startswith(")", bracket.end())
        return True

    def _is_associative(self, name: str) -> bool:
        """Then its subscripts are text."""
        declared = rf"\b(declare|local|typeset)\s+-\w*A\w*\s+{re.escape(name.lstrip('#!'))}\b"
        return bool(re.search(declared, self.text[: self.at]))

    def _arithmetic(self, opener: str, closer: str | tuple[str, ...]) -> None:
        outer, self.in_arithmetic = self.in_arithmetic, True
        self._copy(len(opener))
        while self._goes_on(closer):
            if self._sees(("(", "[")):
                self._arithmetic(self.text[self.at], ")" if self._sees("(") else "]")
            else:
                self._step(Quoting.NONE)
        if isinstance(closer, str):  # any of several closers belongs to what is around
            self._copy(len(closer))
        self.in_arithmetic = outer

    def _parameter(self, quoting: Quoting) -> None:
        """`${name...}`, in which a subscript and an offset are arithmetic."""
        name = _PARAMETER.match(self.text, self.at + 2)
        self._copy(2 + len(name[0] if name else ""))
        if self._sees("[") and not (name and self._is_associative(name[0])):
            self._arithmetic("[", "]")
        if self._sees(":") and not self._sees((":-", ":=", ":?", ":+")):
            self._arithmetic(":", ("}",))
        while self._goes_on("}"):
            if self._sees('"'):
                self._double_quotes()
            else:  # a pattern takes a value literally only in quotes of its own
                self._step(Quoting.NONE if self._sees(HOLE) else quoting)
        self._copy()

    def _test(self) -> None:
        """`[[ ... ]]`, in which both sides of `-eq` and its kin are arithmetic."""
        while self._goes_on("]]"):
            self._copy(2)
            clause = _TEST_CLAUSE.match(self.text, self.at)
            assert clause
            self.in_arithmetic = bool(_COMPARES_NUMBERS.search(clause[0]))
            while self._goes_on(("&&", "||", "]]")):
                self._step(Quoting.NONE)
        self.in_arithmetic = False

    def _commands_in(self, opener: str, closer: str) -> None:
        outer = self.in_arithmetic, self.in_backticks
        self.in_arithmetic, self.in_backticks = False, self.in_backticks or closer == "`"
        self._copy(len(opener))
        self.commands(closer)
        self._copy()
        self.in_arithmetic, self.in_backticks = outer

    def commands(self, closer: str | tuple[str, ...] = ()) -> None:
        open_cases = 0  # inside one, `)` ends a pattern
        outer, start = self.interpreter, self.at
        while self._goes_on(() if open_cases else closer):
            if _COMMAND_END.match(self.text, self.at):
                start = self.at + 1
            if starts_word := _WORD_START.match(self.text, self.at):
                is_lone_value = bool(_WHOLE_WORD.match(self.text, self.at))
                self.interpreter = outer or interpreters.of_next_word(self.text[start : self.at], is_lone_value)
            keyword = starts_word and _KEYWORD.match(self.text, self.at)
            if keyword and (keyword[0].endswith("[") or self._starts_command()):
                open_cases += {"case": 1, "esac": -1 if open_cases else 0}.get(keyword[0], 0)
                self._keyword(keyword[0])
            elif starts_word and self._sees("#"):
                self._comment(closer)
            elif self._sees("<<<"):
                self._copy(3)
            elif opening := _HERE_DOCUMENT.match(self.text, self.at):
                self._open_document(opening, self.text[start : self.at])
            elif self._sees("\n"):
                self._copy()
                self._bodies()
            elif self._sees("((") and self._opens_arithmetic():
                self._arithmetic("((", "))")
            elif self._sees("("):
                self._commands_in("(", ")")
            else:
                self._step(Quoting.NONE)
        self.interpreter = outer

    def _starts_command(self) -> bool:
        before = self.text[: self.at].rstrip(" \t")
        return not before or before.endswith((*"\n;&|(){`!", "then", "do", "else", "if", "while", "until"))

    def _keyword(self, word: str) -> None:
        if word == "[[":
            self._test()
        elif word == "let":
            self._arithmetic(word, (*"\n;&|)`",))
        elif word.endswith("[") and not self._is_associative(word[:-1]):
            self._arithmetic(word, "]")
        else:
            self._copy(len(word))

    def _comment(self, closer: str | tuple[str, ...]) -> None:
        while self._goes_on(("\n", "`") if closer == "`" else "\n"):
            if self._sees(HOLE):
                self._hole(Quoting.DOCUMENT)
            else:
                self._copy()

    def _open_document(self, opening: re.Match[str], command: str) -> None:
        if HOLE in opening[2]:
            raise VerifierError("a here-document's delimiter cannot be a `${{ }}`.", hint="Write a fixed word.")
        ending = re.sub(r"""\\(.)|['"]""", r"\1", opening[2])
        self._copy(opening.start(2) - self.at)
        rest_of_line = self.text[opening.end() :].partition("\n")[0]
        program = self.interpreter or interpreters.of_input(command) or interpreters.behind_a_pipe(rest_of_line)
        self.documents.append(_HereDocument(ending, bool(opening[1]), ending != opening[2], len(self.pieces), program))
        self._copy(len(opening[2]))

    def _bodies(self) -> None:
        documents, self.documents = self.documents, []
        for document in documents:
            self.interpreter = document.interpreter
            tabs = r"\t*" if document.strips_tabs else ""
            last = re.compile(rf"^{tabs}{re.escape(document.ending)}(?=[)`]|$)", re.MULTILINE).search(
                self.text, self.at
            )
            stop, end = last.span() if last else (len(self.text), len(self.text))
            if not document.is_quoted:
                while self.at < stop:
                    self._step(Quoting.DOCUMENT)
            elif HOLE in self.text[self.at : stop]:
                self._unquote(document, stop)
                self.at = end
            self._copy(max(end + self.text.startswith("\n", end) - self.at, 0))

    def _unquote(self, document: _HereDocument, stop: int) -> None:
        """A quoted here-document expands no variable, so it becomes an unquoted one that holds the same text."""
        if self.in_backticks:
            raise VerifierError("a `${{ }}` cannot go into a quoted here-document in backticks.", hint="Use $(...).")
        self.pieces[document.place] = ending = f"{VARIABLE}END"
        while self.at < stop:
            if self._sees(HOLE):
                self._hole(Quoting.DOCUMENT)
                continue
            if self._sees(("\\", "$", "`")):
                self.pieces.append("\\")
            self._copy()
        self.pieces.append(ending if self.text[stop - 1] == "\n" else f"\n{ending}")


def script(texts: Sequence[str], values: Sequence[Sequence[str]]) -> Script:
    """The texts, with each value between two of them. A value is a list of words."""
    if any(HOLE in text for text in (*texts, *(word for words in values for word in words))):
        raise VerifierError("a command cannot hold a null character.")
    if not values:
        return Script(texts[0])
    writer = _Writer(HOLE.join(texts), values)
    try:
        writer.commands()
    except RecursionError:
        raise VerifierError("the command is nested too deeply.", hint="Move it to a script of its own.") from None
    return Script("".join(writer.pieces), writer.variables)
