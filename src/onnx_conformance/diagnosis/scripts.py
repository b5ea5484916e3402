"""The script of a reproducer. It calls the backend and compares, and needs nothing of this package."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.export import tensors
from onnx_conformance.locations import shipped
from onnx_conformance.oracle import Expected
from onnx_conformance.spec.types import Array, is_float, is_native
from onnx_conformance.workers.runners import Runner

MISMATCH = "Mismatch in"
_HEAD = '''"""Fails for as long as the bug is there. README.md describes it."""

from pathlib import Path

import numpy as np
{imports}
{backend}


def compare(name, actual, expected, allowed=None):
    """`allowed` is the error that each element may have. Without it, even the sign of a zero counts."""
    if isinstance(expected, (list, dict)):
        assert len(actual) == len(expected), f"{mismatch} {{name}}: {{len(actual)}} items, not {{len(expected)}}"
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            compare(f"{{name}}[{{key}}]", actual[key], expected[key], allowed[key])
        return
    actual = np.asarray(actual)
    good = actual.shape == np.shape(expected) and actual.dtype == getattr(expected, "dtype", actual.dtype)
    if good and allowed is not None:
        a, e = actual.astype(float), np.asarray(expected, float)
        with np.errstate(invalid="ignore"):
            good = np.all((a == e) | (np.abs(a - e) <= allowed) | np.isinf(allowed) | np.isnan(a) & np.isnan(e))
    elif good:
        good = repr(actual.tolist()) == repr(np.asarray(expected).tolist())
    assert good, f"{mismatch} {{name}}:\\nexpected {{expected!r}}\\nactual   {{actual!r}}"


HERE = Path(__file__).resolve().parent
data = np.load(HERE / "data.npz")
'''
_OF_A_TRANSFORMER = """
import onnx
from onnx.reference import ReferenceEvaluator

before = (HERE / "model.onnx").read_bytes()
after = transform(before{options})
(HERE / "transformed.onnx").write_bytes(after)
onnx.checker.check_model(after, full_check=True)
old, new = (onnx.load_from_string(model).graph for model in (before, after))
for was, now in zip(old.output, new.output):
    assert was.name == now.name, "{mismatch} the outputs' names"
    assert was.type.tensor_type.elem_type == now.type.tensor_type.elem_type, "{mismatch} the outputs' types"
evaluator = ReferenceEvaluator(after)
run = lambda feeds: evaluator.run(None, feeds)
"""


class Data(dict[str, Array]):
    """The arrays of data.npz, and the Python that rebuilds any value from them."""

    def code(self, name: str, value: Any) -> str:
        if isinstance(value, list):
            return f"[{', '.join(self.code(f'{name}.{i}', item) for i, item in enumerate(value))}]"
        if isinstance(value, dict):
            return (
                "{"
                + ", ".join(f"{k!r}: {self.code(f'{name}.{i}', v)}" for i, (k, v) in enumerate(value.items()))
                + "}"
            )
        if not isinstance(value, np.ndarray):
            return f"float({str(value)!r})" if isinstance(value, float) else repr(value)
        if value.dtype == object:
            return f"np.array({value.reshape(-1).tolist()!r}, object).reshape({value.shape})"
        self[name] = value if is_native(value.dtype) else value.view(f"u{value.dtype.itemsize}")
        return f"data[{name!r}]" + f".view(ml_dtypes.{value.dtype.name})" * (not is_native(value.dtype))


def _parts(result: Any, part: str) -> Any:
    if isinstance(result, list):
        return [_parts(item, part) for item in result]
    if isinstance(result, dict):
        return {
            key: item.value.item() if part == "value" else _parts(item, part) for key, item in result.items()
        }
    return result if result is None else result.value if part == "value" else _allowed(result)


def _allowed(expected: Expected) -> Array | None:
    if expected.accepts is not None:
        return np.array(np.inf)
    if expected.truth is None or expected.error is None or expected.value.dtype.kind in "Oc":
        return np.array(0.0) if is_float(expected.value.dtype) and not np.all(expected.signed_zero) else None
    with np.errstate(invalid="ignore"):
        rounding = np.nan_to_num(np.abs(expected.truth - expected.value.astype(np.float64)))
    return np.asarray(expected.error + np.where(expected.error > 0, rounding, 0))


def _checks(case: Case, data: Data) -> str:
    lines = []
    for number, (feeds, answer) in enumerate(zip(case.feeds, case.answers, strict=True)):
        given = [
            f"{name!r}: {data.code(f'input_{number}_{i}', x)}" for i, (name, x) in enumerate(feeds.items())
        ]
        lines.append(f"outputs = run({{{', '.join(given)}}})")
        if case.must_refuse:
            lines.append(
                f'raise AssertionError(f"{MISMATCH} what it does: it must refuse, and gave {{outputs}}")'
            )
        elif not answer.unspecified:
            expected = data.code(f"expected_{number}", _parts(answer.outputs, "value"))
            allowed = data.code(f"allowed_{number}", _parts(answer.outputs, "error"))
            lines.append(f'compare("outputs", outputs, {expected}, {allowed})')
    return "\n".join([*lines, 'print("The outputs are as expected.")', ""])


def _pruned(source: str, roots: set[str]) -> str:
    """A module without the definitions that its `roots` do not need."""
    statements = [
        s
        for s in ast.parse(source).body
        if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))
    ]
    defining: dict[str, ast.stmt] = {}
    for statement in statements:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            defining[statement.name] = statement
        elif isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
            defining[statement.targets[0].id] = statement
    kept = [s for s in statements if s not in defining.values()] + [
        defining[n] for n in roots if n in defining
    ]
    for statement in kept:
        used = (defining.get(name.id) for name in ast.walk(statement) if isinstance(name, ast.Name))
        kept += [other for other in dict.fromkeys(used) if other and other not in kept]
    lines, parts = source.splitlines(), []
    for statement in (s for s in statements if s in kept and getattr(s, "module", "") != "__future__"):
        is_block = isinstance(statement, ast.FunctionDef | ast.ClassDef)
        first = min(part.lineno for part in (statement, *getattr(statement, "decorator_list", ())))
        parts.append("\n" * is_block + "\n".join(lines[first - 1 : statement.end_lineno]) + "\n" * is_block)
    return "\n".join(parts).strip()


def _is_plain(case: Case) -> bool:
    values = [x for feeds in case.feeds for x in feeds.values()]
    values += [e.value for answer in case.answers for e in tensors(answer.plain)]
    return all(isinstance(x, np.ndarray) and is_native(x.dtype) for x in values)


def scripts(case: Case, runner: Runner) -> Iterator[tuple[str, Data, list[Path]]]:
    """Each script that might show the bug, the shortest first, with its data and the modules that it imports.

    A runner's `direct.py` is the usual few lines for its backend. Its adapter also covers the awkward types.
    """
    data = Data()
    checks = _checks(case, data)
    options = ", ".join(f"{name}={value!r}" for name, value in runner.options.items())
    more, direct = f", {options}" * bool(options), runner.folder / "direct.py"

    def script(backend: str, start: str) -> str:
        imports = "import ml_dtypes\n" * ("ml_dtypes" in checks)
        return _HEAD.format(imports=imports, backend=backend, mismatch=MISMATCH) + start + checks

    if runner.is_built_in and direct.exists() and _is_plain(case):
        yield (
            script(_pruned(direct.read_text(), {"load"}), f'run = load(str(HERE / "model.onnx"){more})\n'),
            data,
            [],
        )
    if runner.adapter is None or runner.settings.command:
        return
    source = runner.adapter.read_text("utf-8-sig")
    if runner.role == "transformer":
        entry, start = "transform", _OF_A_TRANSFORMER.format(options=more, mismatch=MISMATCH)
    elif case.files:
        entry, start = "load_file", f'run = load_file(str(HERE / "model.onnx"){more})\n'
    else:
        entry, start = "load", f'run = load((HERE / "model.onnx").read_bytes(){more})\n'
    start = f"configure_adapter({options})\n" * ("def configure_adapter" in source) + start
    backend = _pruned(source, {entry, "configure_adapter"})
    near = [*runner.adapter.parent.glob("*.py"), *shipped("runners").glob("*/*.py")]
    modules = [
        path for path in near if f"from {path.stem} import" in backend or f"import {path.stem}\n" in backend
    ]
    yield script(backend, start), data, modules
