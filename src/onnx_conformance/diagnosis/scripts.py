"""The script of a reproducer. It calls the backend and compares, and needs nothing of this package."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.export import tensors
from onnx_conformance.diagnosis.rendering import imported_modules, render
from onnx_conformance.oracle import Expected
from onnx_conformance.spec.types import Array, is_float, is_native
from onnx_conformance.workers.runners import Runner, built_in


class Data(dict[str, Array]):
    """The arrays of data.npz, and the Python that rebuilds any value from them."""

    needs_ml_dtypes = False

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
        if is_native(value.dtype):
            self[name] = value
            return f"data[{name!r}]"
        self[name], self.needs_ml_dtypes = value.view(f"u{value.dtype.itemsize}"), True
        return f"data[{name!r}].view(ml_dtypes.{value.dtype.name})"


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


@dataclass(frozen=True)
class Check:
    """One run, as Python expressions. Where the answer is open, nothing is expected."""

    feeds: str
    expected: str = ""
    allowed: str = ""


def _checks(case: Case, data: Data) -> Iterator[Check]:
    for number, (feeds, answer) in enumerate(zip(case.feeds, case.answers, strict=True)):
        given = data.code(f"input_{number}", dict(feeds))
        if case.must_refuse or answer.unspecified:
            yield Check(given)
        else:
            expected = data.code(f"expected_{number}", _parts(answer.outputs, "value"))
            allowed = data.code(f"allowed_{number}", _parts(answer.outputs, "error"))
            yield Check(given, expected, allowed)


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


def _takes_the_options(direct: Path, runner: Runner) -> bool:
    """Whether it has a parameter for each option that is not at its default."""
    parameters = {node.arg for node in ast.walk(ast.parse(direct.read_text())) if isinstance(node, ast.arg)}
    return all(
        key in parameters or runner.settings.options.get(key) == value
        for key, value in runner.options.items()
    )


def scripts(case: Case, runner: Runner) -> Iterator[tuple[str, Data, list[Path]]]:
    """Each script that might show the bug, the shortest first, with its data and the modules that it imports.

    A runner's `direct.py` is the usual few lines for its backend. Its adapter also covers the awkward types.
    """
    data = Data()
    checks = list(_checks(case, data))

    def script(backend: str, entry: str, takes_path: bool) -> str:
        return render(
            "transformer.py" if entry == "transform" else "runtime.py",
            runner,
            backend=backend,
            entry=entry,
            takes_path=takes_path,
            checks=checks,
            must_refuse=case.must_refuse,
            needs_ml_dtypes=data.needs_ml_dtypes,
        )

    # Our runners share modules between their folders.
    shared = [runner.folder, *built_in().values()]
    direct = runner.folder / "direct.py"
    if runner.is_built_in and direct.exists() and _is_plain(case) and _takes_the_options(direct, runner):
        backend = _pruned(direct.read_text(), {"load"})
        yield script(backend, "load", takes_path=True), data, imported_modules(backend, shared)
    if runner.settings.command:
        yield script(render("command.py", runner), "load", takes_path=True), data, []
    if runner.adapter is None or runner.settings.command:
        return
    entry = "transform" if runner.role == "transformer" else "load_file" if case.files else "load"
    backend = _pruned(runner.adapter.read_text("utf-8-sig"), {entry, "configure_adapter"})
    folders = shared if runner.is_built_in else [runner.adapter.parent]
    yield script(backend, entry, takes_path=entry == "load_file"), data, imported_modules(backend, folders)
