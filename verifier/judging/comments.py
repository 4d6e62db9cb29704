"""The values in a table's comments, such as `# E_total = -5.2`.

Comments also hold dates, hosts, versions and whatever a person has added. So only a value that stands behind the same
words on both sides is compared.
"""

import re
from collections.abc import Callable, Iterator, Sequence

from verifier.arrays import grammar
from verifier.arrays.text_numbers import from_tokens
from verifier.arrays.traits import Remainder
from verifier.arrays.values import Dense
from verifier.model.wording import clipped

_NUMBER = re.compile(rf"(?:(?P<name>[^\W\d][\w/()\[\]-]*)[ :=]+|^[ ]*)(?P<number>{grammar.REAL})(?![\w:/-]|\.[0-9])")
# Any number behind `=`, a fraction behind `:` or alone, and elsewhere one that could be no version, as `2024.2` could.
_IS_A_VALUE = re.compile(r"(?i)=|(?:^|:)[ +-]*[0-9]*\.|\.[0-9]{3}|[0-9.][ed][-+]?[0-9]+$|(?:nan|inf)$")
_OF_THE_RUN = re.compile(r"(?i)version|elapsed|wall|cpu|run ?time|\btook\b|\bpid\b|\bjob|date|stamp|created|generated")
LONGEST_READ = 500  # characters of a comment
Agree = Callable[[Dense, Dense], bool]


def _numbers(comments: Sequence[str]) -> dict[str, list[re.Match[str]]]:
    """By the word before them."""
    found: dict[str, list[re.Match[str]]] = {}
    for comment in comments:
        for number in () if _OF_THE_RUN.search(comment) else _NUMBER.finditer(comment[:LONGEST_READ]):
            found.setdefault(number["name"] or "", []).append(number)
    return found


def _disagree(pair: Sequence[re.Match[str]], agree: Agree) -> bool:
    ours, theirs = (grammar.token_of(found["number"]) for found in pair)
    is_value = any(_IS_A_VALUE.search(found[0]) for found in pair)
    return is_value and ours != theirs and not agree(from_tokens([ours]), from_tokens([theirs]))


def differences(actual: Remainder, expected: Remainder, agree: Agree) -> Iterator[str]:
    """The first of each table."""
    for key in (key for key in expected.comments if key in actual.comments):
        ours, theirs = _numbers(actual.comments[key]), _numbers(expected.comments[key])
        pairs = (pair for name in theirs for pair in zip(ours.get(name, ()), theirs[name], strict=False))
        if pair := next((pair for pair in pairs if _disagree(pair, agree)), None):
            own, other = (clipped(found.string.strip(), 60) for found in pair)
            yield (
                f"a value in a comment differs: actual has `{own}` and expected has `{other}`. To leave comments out, "
                f"put `!{key}` in `keys`, or for a table without a header add `accept: [unchecked]`."
            )
