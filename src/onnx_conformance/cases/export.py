"""Cases written as ONNX test folders, for tools that know nothing of this package."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from onnx_conformance.cases.case import Case
from onnx_conformance.oracle import Expected
from onnx_conformance.oracle.evaluator import value_of
from onnx_conformance.oracle.graphs import Result
from onnx_conformance.spec.types import is_float
from onnx_conformance.spec.values import serialize

FORMAT = 1


def folder_name(case_id: str) -> str:
    """One flat name that every file system takes."""
    return case_id.replace("/", "__").replace(":", "=")


def export_case(case: Case, root: Path) -> None:
    folder = root / folder_name(case.id)
    folder.mkdir(parents=True)
    write_folder(case, folder)


def write_folder(case: Case, folder: Path) -> None:
    (folder / "model.onnx").write_bytes(case.model_bytes)
    for name, content in (case.files | case.attachments()).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    declared = {value.name: value.type for value in case.model.graph.input}
    written: list[Expected] = []
    for number, (feeds, answer) in enumerate(zip(case.feeds, case.answers, strict=True)):
        data = folder / f"test_data_set_{number}"
        data.mkdir()
        for index, (name, value) in enumerate(feeds.items()):
            (data / f"input_{index}.pb").write_bytes(serialize(value, name, declared[name]))
        for index, (output, result) in enumerate(zip(case.model.graph.output, answer.outputs, strict=True)):
            if not (answer.unspecified or case.must_refuse) and all(map(_is_settled, tensors(result))):
                (data / f"output_{index}.pb").write_bytes(
                    serialize(value_of(result), output.name, output.type)
                )
                written += tensors(result)
    about = {
        "format": FORMAT,
        "id": case.id,
        "digest": case.digest,
        "requirement": case.requirement,
        "unspecified": case.unspecified,
    }
    (folder / "case.json").write_text(json.dumps(about, indent=2) + "\n")
    (folder / "data.json").write_text(json.dumps(_tolerances(written)) + "\n")


def tensors(result: Result) -> Iterator[Expected]:
    if isinstance(result, Expected):
        yield result
    elif result is not None:
        for item in result.values() if isinstance(result, dict) else result:
            yield from tensors(item)


def _is_settled(expected: Expected) -> bool:
    """Whether one value and two tolerances can say what is acceptable."""
    if expected.accepts is not None or expected.error is None:
        return expected.accepts is None
    return bool(
        np.isfinite(expected.error).all() if is_float(expected.value.dtype) else not expected.error.any()
    )


def _tolerances(outputs: list[Expected]) -> dict[str, float]:
    """Tolerances that admit all that our bounds do. Being two numbers for all elements, they admit more."""
    sizes, errors = [np.zeros(0)], [np.zeros(0)]
    atol = 0.0
    for expected in (e for e in outputs if is_float(e.value.dtype)):
        value = expected.value.astype(np.float64)
        if not np.all(expected.signed_zero) and (value == 0).any():
            atol = max(atol, 1e-300)  # Zero tolerances would also compare the sign of zero.
        if expected.truth is not None and expected.error is not None:
            finite = np.isfinite(value)
            size = np.abs(value[finite])
            error = expected.error[finite] + np.abs(expected.truth[finite] - value[finite])
            sizes.append(size)
            errors.append(np.where((error > 0) & (size - error < expected.flush_below), error + size, error))
    size, error = np.concatenate(sizes), np.concatenate(errors)
    inexact = (size > 0) & (error > 0)
    relative = np.sort(error[inexact] / np.maximum(size[inexact], error[inexact]))
    # Elements near zero have relative errors without limit, and are left to atol.
    rtol = float(relative[relative <= 8 * relative[(relative.size - 1) // 2]].max()) if relative.size else 0.0
    atol = max(atol, float(np.max(error - rtol * size, initial=0)))
    return {"rtol": float(f"{rtol * 1.01:.3g}"), "atol": float(f"{atol * 1.01:.3g}")}
