"""What a line's source says of its author's intent. Values cannot tell a NaN that was asked for from an accident."""

import ast
import linecache
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache

_COMPARING = re.compile(r"close|equal|assert")
_ACCEPTED = re.compile(r"#\s*verifier:\s*accept\b[\s,:-]*(.*)")
# Functions whose values are those written in their arguments, and functions that take only a shape.
_LITERAL = frozenset({"array", "asarray", "tensor", "as_tensor", "float", "complex", "float32", "float64"})
_FILLING = re.compile(r"(new_)?(zeros|ones|empty|full)(_like)?")
_SHARING = re.compile(r"shares?_memory|data_ptr| is ")
_COPYING = frozenset({"copy", "clone"})
_CONVERTING = _LITERAL | {"astype", "contiguous", "cpu", "detach", "double", "numpy", "to"}
_RAISING = re.compile(r"raises|warns|suppress", re.IGNORECASE)
_NAMED_NUMBERS = frozenset({"nan", "NaN", "NAN", "inf"})


def _name(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def _spans(node: ast.expr | ast.stmt, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


class SuiteSource:
    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        try:
            with warnings.catch_warnings(action="ignore"):
                self.tree = ast.parse("".join(lines))
        except (SyntaxError, ValueError):  # it changed during the run
            self.tree = ast.parse("")

    @staticmethod
    @lru_cache(4)
    def of(file: str) -> "SuiteSource":
        return SuiteSource(linecache.getlines(file))

    def _statements(self, line: int) -> list[ast.stmt]:
        """Those around the line, from the outermost."""

        def within(node: ast.AST) -> Iterator[ast.stmt]:
            for child in ast.iter_child_nodes(node):
                if isinstance(child, ast.stmt) and _spans(child, line):
                    yield child
                    yield from within(child)
                elif isinstance(child, ast.ExceptHandler | ast.match_case):
                    yield from within(child)

        return list(within(self.tree))

    def _comparison(self, line: int) -> tuple[ast.stmt, ast.Call] | None:
        """The call on that line that compares, or that calls a helper which does."""
        found = [
            (statement, node)
            for statement in self._statements(line)
            for part in ast.iter_child_nodes(statement)
            if isinstance(part, ast.expr)
            for node in ast.walk(part)
            if isinstance(node, ast.Call) and (_spans(node, line) or statement.lineno == line)
        ]

        def fit(one: tuple[ast.stmt, ast.Call]) -> tuple[bool, bool]:
            name = _name(one[1].func)
            return "close" in name, bool(_COMPARING.search(name.lower()))

        return max(found, key=fit, default=None)

    def text(self, line: int) -> str:
        return self.lines[line - 1].strip() if line <= len(self.lines) else ""

    def acceptance(self, line: int) -> str | None:
        """The reason in a comment `# verifier: accept`, on the statement or alone on the line above it."""
        first = last = line
        if found := self._comparison(line):
            first, last = found[0].lineno, max(found[1].end_lineno or line, line)
        above = [text for text in self.lines[max(first - 2, 0) : first - 1] if text.lstrip().startswith("#")]
        comment = _ACCEPTED.search("".join(above + self.lines[first - 1 : last]))
        return comment[1].strip() if comment else None

    def _is_negated(self, statement: ast.stmt, call: ast.Call) -> bool:
        around = [node for node in ast.walk(statement) if node is not call and call in ast.walk(node)]
        nots = sum(isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not) for node in around)
        nots += sum(isinstance(node, ast.Call) and _name(node.func) == "assertFalse" for node in around)
        compared = (other for node in around if isinstance(node, ast.Compare) for other in node.comparators)
        return (nots + sum(isinstance(other, ast.Constant) and other.value is False for other in compared)) % 2 == 1

    def wants_false(self, line: int) -> bool:
        """As in `assert not allclose(...)`."""
        found = self._comparison(line)
        return found is not None and isinstance(found[0], ast.Assert | ast.Expr) and self._is_negated(*found)

    def checks_at(self, line: int) -> bool:
        """Whether an `allclose` there is asserted, or raises where it is false."""
        if (found := self._comparison(line)) is None:
            return False
        statement = found[0]
        if isinstance(statement, ast.If):
            return self._is_negated(*found) and any(isinstance(node, ast.Raise) for node in statement.body)
        return isinstance(statement, ast.Assert | ast.Expr) and not self._is_negated(*found)

    def only_chooses(self, line: int) -> bool:
        """Whether an `allclose` there picks what the test does next, and fails nothing."""
        if (found := self._comparison(line)) is None or not isinstance(found[0], ast.If | ast.While):
            return False
        branches = [node for statement in (*found[0].body, *found[0].orelse) for node in ast.walk(statement)]
        return not self._is_negated(*found) and not any(
            isinstance(node, ast.Raise) or _name(node) == "fail" for node in branches
        )

    def discards(self, line: int) -> bool:
        """Whether nothing looks at what an `allclose` there returns: `assert` is missing, or is given a tuple."""
        if (found := self._comparison(line)) is None:
            return False
        statement, call = found
        if isinstance(statement, ast.Assert):
            return isinstance(statement.test, ast.Tuple) and call in statement.test.elts
        if not isinstance(statement, ast.Expr) or any(map(_expects_errors, self._statements(line))):
            return False
        return call is statement.value or (isinstance(statement.value, ast.Tuple) and call in statement.value.elts)

    def only_wraps(self, line: int) -> bool:
        """Whether the line compares just what its function was given, as in `assert_close(a.cpu(), b, atol=0.1)`."""
        functions = [node for node in self._statements(line) if isinstance(node, ast.FunctionDef)]
        if not functions or (found := self._comparison(line)) is None:
            return False
        given = {node.arg for node in ast.walk(functions[-1].args) if isinstance(node, ast.arg)} - {"self", "cls"}
        values = {name: node for name, node in _assigned([functions[-1]], line).items() if _source(node) != name}
        sides = {_source(side) for side in self._sides(line, {})}
        if starred := [node.value for node in found[1].args[:1] if isinstance(node, ast.Starred)]:
            return _source(starred[0]) in given
        return len(sides) == 2 and sides <= given - values.keys()

    def _sides(self, line: int, values: dict[str, ast.expr]) -> list[ast.expr]:
        """Actual and expected, or nothing where the line does not show both."""
        if (found := self._comparison(line)) is None:
            return []
        call = found[1]
        sides = [*call.args, *(keyword.value for keyword in call.keywords if keyword.arg not in ("rtol", "atol"))]
        if len(sides) == 1 and isinstance(call.func, ast.Attribute):  # x.allclose(y)
            sides.insert(0, call.func.value)
        return [_resolved(side, values) for side in sides[:2]] if sides[1:] else []

    def written_out(self, line: int, through_names: bool) -> tuple[str, str]:
        """For actual and for expected, its text where it alone is a constant, such as `np.full(3, np.nan)`."""
        values = _assigned([self.tree, *self._statements(line)], line) if through_names else {}
        sides = self._sides(line, values)
        if sum(map(_is_constant, sides)) != 1 or any(_is_made_up(side, values) for side in sides):
            return "", ""
        return (ast.unparse(sides[0]), "") if _is_constant(sides[0]) else ("", ast.unparse(sides[1]))

    def names_one_number(self, line: int) -> bool:
        """As in `assert_allclose(norm(residual), 1e-12, atol=1e-11)`, which bounds a value and means to allow zero."""
        return sum(map(_is_number, self._sides(line, {}))) == 1

    def checks_an_out_argument(self, line: int) -> bool:
        """As in `y = f(x, out=z)` and then `y` against `z`, which fails if `f` does not return its `out`."""
        values, sides = _assigned([self.tree, *self._statements(line)], line), self._sides(line, {})
        for result, buffer in zip(sides, reversed(sides), strict=True):
            if isinstance(call := _resolved(result, values), ast.Call) and isinstance(buffer, ast.Name):
                uses = [node for node in ast.walk(call) if isinstance(node, ast.Name) and node.id == buffer.id]
                if uses and uses == [keyword.value for keyword in call.keywords if keyword.arg == "out"]:
                    return True
        return False

    def asserts_sharing(self, line: int) -> bool:
        """Whether the statement before asserts that both sides share their memory, so that the author knows."""
        sides = {ast.unparse(side) for side in self._sides(line, {})}
        earlier = [node for node in ast.walk(self.tree) if isinstance(node, ast.stmt) and node.lineno < line]
        last = max(earlier, key=lambda node: (node.lineno, node.col_offset), default=None)
        if len(sides) != 2 or not isinstance(last, ast.Assert):
            return False
        named = {ast.unparse(node) for node in ast.walk(last.test) if isinstance(node, ast.expr)}
        return sides <= named and bool(_SHARING.search(ast.unparse(last.test)))


def _expects_errors(statement: ast.stmt) -> bool:
    items = statement.items if isinstance(statement, ast.With) else []
    return isinstance(statement, ast.Try) or any(_RAISING.search(ast.unparse(item)) for item in items)


def _source(node: ast.expr) -> str:
    """The name whose values these are, through conversions such as `np.asarray(x)` and `x.detach().cpu()`."""
    while isinstance(node, ast.Call) and _name(node.func) in _CONVERTING:
        if _name(node.func) in _LITERAL and node.args:
            node = node.args[0]
        else:
            node = node.func.value if isinstance(node.func, ast.Attribute) else node.func
    return node.id if isinstance(node, ast.Name) else ""


def _is_number(node: ast.expr) -> bool:
    parts = ast.Constant | ast.UnaryOp | ast.BinOp | ast.unaryop | ast.operator
    return all(isinstance(part, parts) for part in ast.walk(node))


def _assigned(around: list[ast.AST], line: int) -> dict[str, ast.expr]:
    """What the line's function last gave each name before it."""
    function = [node for node in around if isinstance(node, ast.Module | ast.FunctionDef | ast.AsyncFunctionDef)][-1]
    statements = [node for node in ast.walk(function) if isinstance(node, ast.Assign) and node.lineno <= line]
    return {
        target.id: statement.value
        for statement in sorted(statements, key=lambda statement: (statement.lineno, statement.col_offset))
        for target in statement.targets
        if isinstance(target, ast.Name)
    }


def _resolved(node: ast.expr, values: dict[str, ast.expr]) -> ast.expr:
    """Through names and copies."""
    for _ in range(5):
        if isinstance(node, ast.Name) and node.id in values:
            node = values[node.id]
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _COPYING:
            node = node.args[0] if node.args else node.func.value
    return node


def _is_constant(node: ast.expr) -> bool:
    if isinstance(node, ast.Call):
        name = _name(node.func)
        return bool(_FILLING.fullmatch(name) or (name in _LITERAL and node.args and _is_constant(node.args[0])))
    if isinstance(node, ast.List | ast.Tuple | ast.BinOp | ast.UnaryOp):
        return all(_is_constant(part) for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
    return isinstance(node, ast.Constant) or _name(node) in _NAMED_NUMBERS


def _is_made_up(node: ast.expr, values: dict[str, ast.expr]) -> bool:
    """As `x * nan`, or twice a constant: no code under test gave it."""
    if not isinstance(node, ast.BinOp) or _is_constant(node):
        return False
    parts = [_resolved(part, values) for part in (node.left, node.right)]
    return all(map(_is_constant, parts)) or any(_name(part) in _NAMED_NUMBERS for part in parts)
