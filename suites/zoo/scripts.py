"""A recipe as a script for an exporter's worker, in the form that docs/exporters.md describes.

A script has only the definitions that it uses, without comments. So its text changes just when its model might.
"""

from __future__ import annotations

import ast
from functools import cache
from pathlib import Path

from onnx_conformance.suites.exporters.writing import prelude

from .recipes import Export, Recipe

PROGRAMS = Path(__file__).with_name("programs")
SIZES = {"fixed": [(1, 7)], "dynamic": [(2, 7), (1, 5)]}
"""The batch and the length of each set of inputs. The first is traced."""

_BODY = """
network = {recipe.network}
inputs = [({recipe.inputs},) for batch, length in {sizes}]
program = program_of(network, {recipe.call}, inputs[0])
run, native
"""


def script(recipe: Recipe, export: Export) -> str:
    source = recipe.source
    texts = [prelude(f"in_{source.framework}"), *map(_program, source.programs)]
    offered = [statement for text in texts for statement in _statements(text)]
    body = ast.parse(_BODY.format(recipe=recipe, sizes=SIZES[export.shapes])).body
    kept = _needed(offered, body)
    return "\n".join(dict.fromkeys(map(ast.unparse, [*kept, *body[:-1]]))) + "\n"


@cache
def code_of_tool(name: str) -> list[str]:
    """All of programs/forms.py that one of its functions depends on."""
    return [ast.unparse(kept) for kept in _needed(_statements(_program("forms")), ast.parse(name).body)]


@cache
def _program(name: str) -> str:
    return (PROGRAMS / f"{name}.py").read_text(encoding="utf-8")


@cache
def _statements(text: str) -> list[ast.stmt]:
    """Without docstrings, and without imports of the neighbouring files, whose text the script has."""
    module = ast.parse(text)
    for node in ast.walk(module):
        if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef):
            node.body = [statement for statement in node.body if not _is_docstring(statement)]
    return [s for s in module.body if not (isinstance(s, ast.ImportFrom) and s.level)]


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _needed(offered: list[ast.stmt], body: list[ast.stmt]) -> list[ast.stmt]:
    """Those that define a name which the script uses, and those that define nothing and so act."""
    kept: list[ast.stmt] = []
    while True:
        used = {name for statement in (*kept, *body) for name in _used(statement)}
        wanted = [s for s in offered if not (defined := _defined(s)) or defined & used]
        if len(wanted) == len(kept):
            return kept
        kept = wanted


@cache
def _used(statement: ast.stmt) -> set[str]:
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}


def _defined(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
            return {name}
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return {alias.asname or alias.name for alias in aliases}
    return set()
