"""No finding has a name that the catalogue, and so the manual, lacks."""

import ast
import re

from pipeline.checks.catalogue import catalogue
from tests.support.harness import CHECKOUT


def nodes_of_files_with(pattern):
    for path in sorted((CHECKOUT / "pipeline").rglob("*.py")):
        if re.search(pattern, text := path.read_text(encoding="utf-8")):
            yield from ((path, node) for node in ast.walk(ast.parse(text)))


def calls_of(*names):
    for path, node in nodes_of_files_with(rf"\b({'|'.join(names)})[.(]"):
        if isinstance(node, ast.Call) and ast.unparse(node.func).partition(".")[0] in names:
            yield path, node


def test_only_a_check_makes_a_finding():
    assert {path.name for path, _ in calls_of("Finding")} == {"check.py"}


def test_every_check_that_the_engine_defines_is_in_the_catalogue():
    names = [call.args[0] for _, call in calls_of("Check", "_learned")]
    # The decorator and `_learned` pass on the name that they are given.
    defined = {ast.literal_eval(name) for name in names if ast.unparse(name) not in ("evaluate.__name__", "name")}
    for _, node in nodes_of_files_with(r"@check\("):
        if any(ast.unparse(decorator).startswith("check(") for decorator in getattr(node, "decorator_list", ())):
            defined.add(node.name)
    assert defined == set(catalogue())
