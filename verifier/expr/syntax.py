"""From an expression's text to its code, and the names that it takes from outside."""

import ast
from functools import cache
from types import CodeType
from typing import NamedTuple

from verifier.model.errors import VerifierError
from verifier.model.wording import clipped

_REFUSED = (ast.NamedExpr, ast.Await, ast.Yield, ast.YieldFrom)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
# What can make an integer or a list of any size goes through functions that refuse to. No expression can name them.
_BOUNDED = {ast.Pow: "_power", ast.LShift: "_shift", ast.Mult: "_times"}


class Compiled(NamedTuple):
    code: CodeType
    names: frozenset[str]


def _call(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


class _Bounding(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if type(node.op) not in _BOUNDED:
            return node
        return _call(_BOUNDED[type(node.op)], node.left, node.right)

    def visit_comprehension(self, node: ast.comprehension) -> ast.comprehension:
        self.generic_visit(node)
        node.iter = _call("_loop", node.iter)
        return node

    def visit_Starred(self, node: ast.Starred) -> ast.Starred:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            node.value = _call("_items", node.value)
        return node


def _free_names(node: ast.AST, bound: frozenset[str] = frozenset()) -> set[str]:
    """By Python's scopes: in `[2 * x for x in x]`, the last `x` comes from outside."""
    if isinstance(node, ast.Name):
        return {node.id} - bound
    if isinstance(node, ast.Lambda):
        own = {argument.arg for argument in ast.walk(node.args) if isinstance(argument, ast.arg)}
        return _free_names(node.args, bound) | _free_names(node.body, bound | own)
    found: set[str] = set()
    rest: list[ast.AST] = list(ast.iter_child_nodes(node))
    if isinstance(node, _COMPREHENSIONS):
        for loop in node.generators:
            found |= _free_names(loop.iter, bound)
            bound |= {name.id for name in ast.walk(loop.target) if isinstance(name, ast.Name)}
            rest += loop.ifs
            rest.remove(loop)
    return found.union(*(_free_names(child, bound) for child in rest))


def _syntax_error(source: str, error: Exception) -> VerifierError:
    hint = ""
    if source.rstrip().endswith("%"):
        hint = "Leave out the `%`."
    elif sum(map(source.count, "([")) != sum(map(source.count, ")]")):
        hint = "Inside [...] or {...} YAML splits at each comma: quote the whole expression."
    reason = getattr(error, "msg", "too complex")
    return VerifierError(f"`{clipped(source)}` is not a Python expression ({reason}).", hint=hint)


def _refuse_statements_and_internals(tree: ast.AST) -> None:
    for node in ast.walk(tree):
        name = getattr(node, "id", None) or getattr(node, "attr", "")
        if name.startswith("_") or isinstance(node, _REFUSED):
            what = f"touch `{name}`, which begins with `_`" if name else "assign, await or yield"
            raise VerifierError(f"an expression cannot {what}. Put that code in a `python` source.")


@cache
def compiled(source: str) -> Compiled:
    try:
        tree = ast.parse(f"({source}\n)" if "\n" in source else source.strip(), mode="eval")
        _refuse_statements_and_internals(tree)
        names = frozenset(_free_names(tree))
        return Compiled(compile(ast.fix_missing_locations(_Bounding().visit(tree)), "<expression>", "eval"), names)
    except VerifierError:
        raise
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise _syntax_error(source, error) from None
