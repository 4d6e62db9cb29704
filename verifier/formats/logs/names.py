"""The names that a log has in front of numbers, for suggestions and for `inspect`."""

import itertools
import re
from collections import Counter
from pathlib import Path

from verifier.formats.logs import stream
from verifier.formats.logs.finder import NOT_INSIDE_A_NAME, STEP_LABELS

CHUNKS_READ = 32
_WORD = r"[^\W\d][\w/.-]{0,60}"
_NUMBER = r"""["']?(?:[-+]?\.?[0-9]|(?i:-?nan|-?inf)\b)"""
# Before `:` or `=` a name may have several words. Before a bare space only the last two can be told from the rest.
NAME = re.compile(
    rf"""{NOT_INSIDE_A_NAME}(?:({_WORD}(?: \(?{_WORD}\)?){{0,5}})["']?[ ]*[:=][ ]*"""
    rf"|((?:[a-z]+ )?{_WORD})[ ]+){_NUMBER}"
)


def names_in(path: Path) -> list[str]:
    """The most frequent first."""
    counts: Counter[str] = Counter()
    for _, text in itertools.islice(stream.chunks(path), CHUNKS_READ):
        counts.update(match[1] or match[2] for match in NAME.finditer(text))
    return [name for name, _ in counts.most_common(200) if name.rpartition(" ")[2].lower() not in STEP_LABELS]
