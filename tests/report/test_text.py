"""Users' text, as every report shows it."""

import shlex
import subprocess

import pytest

from verifier.report.rerun import to_paste
from verifier.report.text import for_terminal, printable


@pytest.mark.parametrize(
    "written, shown",
    [
        pytest.param("\x1b[1mok\x1b(B\x1b[m", "ok", id="tput"),
        pytest.param("\x1b]8;;file:///a\x1b\\a.cu\x1b]8;;\x1b\\:3", "a.cu:3", id="a hyperlink"),
        pytest.param("\x1b]0;title\x07\x1b7\x1b=ok\x1b8\x1bM\x0f\x07", "ok", id="a title and the cursor"),
        pytest.param("\x1bPq#0;2\x1b\\ok\x9b0m", "ok", id="a picture and an 8-bit code"),
        pytest.param("ok\x1b[1;3", "ok", id="cut short"),
        pytest.param("o\bok\bk\r\nnext\rlast", "ok\nnext\nlast", id="typed over"),
        pytest.param("at 50%\b\b\b75%\n\bok", "at 75%\nok", id="a progress counter"),
        pytest.param("a\u202ebc\u2066\u200b", "a<U+202E>bc<U+2066><U+200B>", id="turned and hidden"),
        pytest.param("שלום\tü 👩\u200d🔬", "שלום\tü 👩\u200d🔬", id="ordinary text"),
    ],
)
def test_terminal_codes_leave_plain_text(written, shown):
    assert printable(written) == shown


def test_a_shown_command_gives_a_shell_the_same_words():
    words = ["\x1b[31mit's\x1b[0m", "a\u202eb\tc\r", "##[error]", "%s \\033 $HOME", "two\nlines"]
    shown = for_terminal(to_paste(shlex.join(["printf", "%s|", *words])))
    assert subprocess.run(["sh", "-c", shown], capture_output=True).stdout.decode().split("|")[:-1] == words
