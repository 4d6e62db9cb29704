"""What can be told from the text of a user's regular expression."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from verifier.arrays import grammar

OTHER = "_other"  # the group of a loosened pattern that holds a value of a form which the user's does not admit
_ATOM = re.compile(
    r"""(?P<text>
        \\(?:x..|u.{4}|U.{8}|N\{[^}]*\}|[0-9]+|.)                      # an escape
      | \[\^?\]?(?:\\.|[^\]\\])*\]                                    # a class
      | \(\?(?:P=\w+|\#[^)]*|[aiLmsux]+)\)                            # a reference, a comment or flags
      | (?P<opens>\((?:\?(?:P<\w+>|[-aiLmsux]*:|<?[=!]|>|\(\w+\)))?)
      | .
    )(?P<repeat>(?:[*+?]|\{[0-9]*,?[0-9]*\})[?+]?)?""",
    re.VERBOSE | re.DOTALL,
)
_DIGIT = re.compile(r"\\d|\[[-+.,eE\\]*(?:\\d|0-9)[-+.,eE\\]*\]")
_PADDING = r"[ \t]{0,64}"
_SIGN = r"(?:(?<![0-9.])[-+])?"


class Atom(NamedTuple):
    text: str
    repeat: str
    groups: tuple[str, ...]  # how each group around it opens; a group's own brackets are outside it

    def __str__(self) -> str:
        return self.text + self.repeat

    @property
    def opens(self) -> bool:
        return self.text.startswith("(") and (not self.text.endswith(")") or self.text.startswith("(?("))

    @property
    def captures(self) -> bool:
        return self.text == "(" or self.text.startswith("(?P<")

    @property
    def is_in_a_number(self) -> bool:
        return bool(_DIGIT.fullmatch(self.text)) or self.text == r"\."


def _atoms(pattern: re.Pattern[str]) -> list[Atom]:
    atoms: list[Atom] = []
    groups: tuple[str, ...] = ()
    at = 0
    while found := _ATOM.match(pattern.pattern, at):
        text, at = found["text"], found.end()
        if pattern.flags & re.VERBOSE and text == "#":
            at = (pattern.pattern + "\n").index("\n", found.start())
            continue
        groups = groups[:-1] if text == ")" else groups
        atoms.append(Atom(text, found["repeat"] or "", groups))
        groups = (*groups, text) if found["opens"] else groups
    return atoms


def required_text(pattern: re.Pattern[str]) -> str:
    r"""The longest word that every match holds: `loss` for `it \d+ loss=(\S+)`. Empty where there is none."""
    atoms = _atoms(pattern)
    if pattern.flags & re.VERBOSE or any(atom.text == "|" and not atom.groups for atom in atoms):
        return ""
    letters = (
        atom.text if not atom.groups and not atom.repeat and re.fullmatch(r"[\w:=/@]", atom.text) else " "
        for atom in atoms
    )
    return max("".join(letters).split(), key=len, default="").rstrip(":=")


def literal_digits(pattern: re.Pattern[str]) -> list[str] | None:
    """The digits that the pattern spells out, with the letter before: `k3` for `rank3`. None for `[1-4]` or `10?`."""
    letters = []
    for atom in _atoms(pattern):
        has_digits = atom.text[0] != "(" and re.search("[0-9]", atom.text.replace("0-9", ""))
        is_reference = atom.text.startswith("(?P=")
        if is_reference or (has_digits and (len(atom.text) > 1 or atom.repeat)):
            return None
        letters.append(atom.text if len(atom.text) == 1 and not atom.repeat else " ")
    return re.findall(r"[A-Za-z_@]?[0-9]+", "".join(letters))


def _non_finite(pattern: re.Pattern[str]) -> str:
    """A short unit may follow, or one that the pattern spells out, but not the rest of a word such as `info`."""
    words = [word for word in re.findall("[A-Za-z]{3,}", pattern.pattern) if word[0] not in "oO"]
    spelt_out = "".join(rf"|(?={word}\b)" for word in words)
    return rf"(?<![A-Za-z]){grammar.NON_FINITE}(?i:(?![a-z]{{3}}|o){spelt_out})"


def _loosened_context(atoms: list[Atom], non_finite: str) -> Iterator[str]:
    """Every number around the value may be padded, signed or NaN too, and a sign may take the place of a space."""
    for is_number, group in groupby(atoms, lambda atom: atom.is_in_a_number):
        run = list(group)
        text = "".join(map(str, run))
        looks_around = any(opening.startswith(("(?<", "(?=", "(?!")) for opening in run[0].groups)
        if is_number and _DIGIT.search(text) and not looks_around:
            yield f"(?:{_PADDING}(?:{_SIGN}{text}|{non_finite}))"
        else:
            yield text


def _opening(atoms: list[Atom], group: int) -> int:
    return [i for i, atom in enumerate(atoms) if atom.captures][group - 1]


def non_finite_behind_its_name(pattern: re.Pattern[str], value: int) -> re.Pattern[str] | None:
    r"""For `loss ([0-9.]+) ms`, one that matches `Loss: nan` and `loss tensor(nan)`, whatever follows them.

    None where the pattern's longest word does not stand right before the value, and so may not be its name.
    """
    atoms, name = _atoms(pattern), required_text(pattern)
    opening = _opening(atoms, value)
    start = re.sub(r"(?:(?:[ :=]|\\s)[*+?]?)+$", "", "".join(map(str, atoms[:opening])))
    if not name or not start.endswith(name) or atoms[opening].groups:
        return None
    non_finite = rf"(?P<{OTHER}>{grammar.NON_FINITE})(?!\w)"
    return re.compile(rf"{start}[ \t:=]+(?:{grammar.WRAPPER})?[(\[]*{non_finite}", re.IGNORECASE)


def loosened(pattern: re.Pattern[str], value: int) -> re.Pattern[str]:
    r"""The pattern for lines that its author did not foresee.

    `loss ([0-9.]+) ms` then also matches `loss   -2.5  ms` and `loss nan ms`. In `loss 1e+10 ms`, `OTHER` matches.
    """
    atoms, non_finite = _atoms(pattern), _non_finite(pattern)
    opening = _opening(atoms, value)
    closing = next(i for i in range(opening + 1, len(atoms)) if atoms[i].groups == atoms[opening].groups)
    before = "".join(_loosened_context(atoms[:opening], non_finite))
    if not pattern.flags & re.VERBOSE:
        before = re.sub(r"(?<!\\)(?: |\\s)+\+?$", r"(?:\\s|(?=[-+]))", before)
    inside = "".join(map(str, atoms[opening + 1 : closing]))
    # Any one word, unless it is in lower case, as the rest of a name is.
    other = rf"(?P<{OTHER}>(?<![\w.])(?![a-z]+\b)\(?(?:[^\s|=:(\[,]|,(?=[0-9])){{1,24}}(?![\w.]))"
    group = f"{atoms[opening]}{_PADDING}(?:{_SIGN}(?:{inside})|{non_finite}|{other}){atoms[closing]}"
    after = "".join(_loosened_context(atoms[closing + 1 :], non_finite))
    try:
        return re.compile(f"{before}{group}{_PADDING}{after}")
    except re.error:
        return pattern  # the value stands in a look-behind, which must have one width
