"""A value reaches a command whole, and is never run, whatever quoting is around it."""

import os
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from verifier.model.errors import VerifierError
from verifier.system import shell

HOSTILE = "$(touch RAN) `touch RAN` 'a' \"b\" \\ * ; a[$(touch RAN)] }) \nEND\ntouch RAN #"
# Each prints the value, which is @, between < and >.
TEMPLATES = [
    "printf '<%s>' @",
    'printf %s "<@>"',
    "printf %s '<@>'",
    "printf %s $'\\x3c@\\x3e'",
    'printf %s "$(printf %s "<@>")"',
    "printf %s \"$(printf '<%s>' @)\"",
    'printf %s "$(echo ")" >/dev/null; printf %s \'<@>\')"',
    "printf %s \"`printf '<%s>' @`\"",
    'x=`printf %s "<@>"`; printf %s "$x"',
    "printf %s \"$(case a in a) printf %s '<@>';; esac)\"",
    'printf %s "<${unset:-@}>"',
    "printf '<%s>' ${unset:-@}",
    "cat <<END\n<@>\nEND",
    "cat <<-END\n\t<@>\n\tEND",
    "cat <<'END'\n<@>\nEND",
    "cat <<\\END | cat\n<@>\nEND\ntrue",
    "cat <<END\n$(printf '<%s>' @)\nEND",
    "cat <<'A' >/dev/null; cat <<\"B\"\nit's\nA\n<@>\nB",
    "printf %s \"$(cat <<'END'\n<@>\nEND\n)\"",
    "cat <<<'<'@'>'",
    "# it's @\nprintf '<%s>' @",
    "x=$((1 << 2))\nprintf '<%s>' @",
    "[[ @ == @ && 1 -eq 1 ]] && printf '<%s>' @",
    "echo let it be >/dev/null @; printf '<%s>' @",
    "f() { printf '<%s>' @; }; export -f f; bash -c f",
    "((cd .; printf '<%s>' @) | cat)",
    "declare -A a; a[x@]='<'@'>'; printf %s \"${a[x@]}\"",
    "cat <(printf '<%s>' @)",
]


def printed(template, value, folder):
    texts = template.split("@")
    script = shell.script(texts, [value if isinstance(value, list) else [value]] * (len(texts) - 1))
    argv = ["bash", "-euo", "pipefail", "-c", script.text]
    done = subprocess.run(argv, env=os.environ | script.variables, cwd=folder, capture_output=True, text=True)
    assert not done.stderr and not os.listdir(folder), script.text
    return done.stdout.removesuffix("\n")


@pytest.mark.parametrize("template", TEMPLATES)
@settings(max_examples=4)
@given(value=st.text("a \n\t'\"`$\\(){}*!#", max_size=8))
@example(value=HOSTILE)
def test_a_value_arrives_whole(template, value, tmp_path_factory):
    assert printed(template, value, tmp_path_factory.mktemp("shell")) == f"<{value}>"


@pytest.mark.parametrize(
    "template, value, output",
    [
        ("printf '<%s>' @", ["a b", "*"], "<a b><*>"),
        ("printf '<%s>' \"@\"", ["a b", "c"], "<a b><c>"),
        ("printf '<%s>' '@'", ["a b", "c"], "<a b><c>"),
        ("printf '<%s>' \"x @\"", ["a", "b"], "<x a b>"),
        ("printf '<%s>' x @ y", [], "<x><y>"),
        ("echo $(( (@ + 1) * 2 )) {1..@}", "3", "8 1 2 3"),
        ("x=abcd; echo ${x:1:@}; [[ @ -gt 1 ]]", "2", "bc"),
        ("echo @>&1", "2", "2"),
        ('echo $@ "\\@"', "HOME", "$HOME \\HOME"),
        ("cat <<'END'\n$HOME `a` \\\n@\nEND", "b", "$HOME `a` \\\nb"),
        ('x="a*b"; echo "${x#@}"', "a*", "b"),
    ],
)
def test_lists_numbers_and_the_text_around(template, value, output, tmp_path):
    assert printed(template, value, tmp_path) == output


@pytest.mark.parametrize(
    "template",
    ["echo $((@))", 'echo "$[@]"', "((@))", "let x=@", "a[@]=1", "echo ${a[@]}", "echo ${x:@}", '[[ "@" -gt 1 ]]'],
)
def test_arithmetic_takes_only_whole_numbers(template):
    with pytest.raises(VerifierError, match="whole number"):
        shell.script(template.split("@"), [["a[$(touch RAN)]"]])


IN_CODE = [
    "eval echo @",
    'cd . && eval "echo $(echo @)"',
    "timeout 9 bash -eo pipefail -c \"echo '@'\"",
    "python3 -u -c 'print(\"@\")'",
    "awk -v a=1 'BEGIN { print \"@\" }'",
    "sh <<END\necho @\nEND",
    "cat <<END | bash\necho @\nEND",
    'echo "echo @" | sh',
    'sh <<< "echo @"',
    'trap "echo @" EXIT',
]


@pytest.mark.parametrize("template", IN_CODE)
def test_text_that_another_program_runs_takes_only_plain_values(template, tmp_path):
    assert printed(template, "out/a-1.5 b", tmp_path) == "out/a-1.5 b"
    with pytest.raises(VerifierError, match="could be code"):
        shell.script(template.split("@"), [[HOSTILE]])


@pytest.mark.parametrize(
    "template",
    [
        "bash -c 'printf %s \"$1\"' _ @",
        "eval true; printf %s @",
        "awk -v x=@ 'BEGIN { printf \"%s\", x }'",
        "printf %s @ | awk '{ printf \"%s\", $0 }'",
        "sh -c cat <<END\n@\nEND",
    ],
)
def test_data_beside_an_interpreter_arrives(template, tmp_path):
    assert printed(template, "$(touch RAN) 'a'", tmp_path) == "$(touch RAN) 'a'"


@pytest.mark.parametrize("template", ["bash -c @", 'eval "@"'])
def test_a_value_that_is_the_whole_program_runs(template, tmp_path):
    assert printed(template, "echo $((1 + 2))", tmp_path) == "3"


def test_an_argument_list_keeps_values_out_of_code(project):
    check = "actual: {run: [sh, -c, 'echo v 1 ${{ word }}'], log: output, metric: v}, expected: [1]"
    project.expect(check, "error", "`sh` runs", "`env`", top="vars: {word: '; touch RAN'}")


@pytest.mark.parametrize("template", ["n=@; echo $((n + 1))", "declare -i n=@"])
def test_a_subscript_does_not_reach_arithmetic_through_a_variable(template):
    with pytest.raises(VerifierError, match="whole number"):
        shell.script(template.split("@"), [["a[$(touch RAN)]"]])
