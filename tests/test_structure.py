"""What keeps the package readable, beyond the contracts that import-linter holds."""

import ast
import graphlib
import re
from collections import Counter

import grimp
from project import ROOT

TEXTS = {path: path.read_text() for path in sorted((ROOT / "verifier").rglob("*.py"))}
MOST_UNTYPED_DICTS = 40


def test_no_modules_import_each_other_in_a_circle():
    # import-linter compares siblings, so it misses a circle through a package's own __init__.
    graph = grimp.build_graph("verifier", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    imports["verifier"] = set()  # it names the public functions for type checkers, and imports them on first use
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


def test_untyped_dicts_are_left_to_json_and_yaml():
    lines = [
        f"{path.relative_to(ROOT)}:{number}"
        for path, text in TEXTS.items()
        for number, line in enumerate(text.splitlines(), 1)
        if re.search(r"dict\[str, Any\]", line)
    ]
    assert len(lines) <= MOST_UNTYPED_DICTS, "\n".join(["Give one of these a typed record:", *lines])


def test_no_two_public_classes_share_a_name():
    # The simulator takes its names from PTX and from its C interface.
    trees = (ast.parse(text) for path, text in TEXTS.items() if not path.is_relative_to(ROOT / "verifier/simulator"))
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []
