"""The text of checks, for `project.expect`."""

X = "inputs: {x: {random: normal, shape: [6, 10]}}"


def python(function, call="", more="", inputs=X, expected="2 * x"):
    return f"{inputs}, actual: {{python: 'ops.py:{function}', args: [x], {call}}}, expected: {{torch: '{expected}'}}, {more}"


def c(
    function,
    more="",
    call="outputs: {y: {like: x}}, args: [y, x, {int32: x.numel()}]",
    expected="2 * x",
    file="k.c",
    inputs=X,
):
    return f"{inputs}, actual: {{c: {file}, function: '{function}', {call}}}, expected: {{numpy: '{expected}'}}, {more}"
