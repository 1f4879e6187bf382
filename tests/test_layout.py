import ast
from collections import Counter

from tests.support.running import ROOT


def test_no_name_means_two_classes():
    trees = (ast.parse(path.read_text()) for path in (ROOT / "qualify").rglob("*.py"))
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, times in names.items() if times > 1 and not name.startswith("_")] == []
