"""Cases written as ONNX test folders, for tools that know nothing of this package."""

import json
import os
import shutil
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np

from onnx_conformance.cases.case import Case
from onnx_conformance.errors import InputError
from onnx_conformance.oracle import Answer, Expected
from onnx_conformance.oracle.evaluator import value_of
from onnx_conformance.oracle.graphs import Result
from onnx_conformance.spec.types import is_float
from onnx_conformance.spec.values import serialize

FORMAT = 1
_PREFIX = "test_"
_ABOUT = "case.json"


def folder_name(case_id: str) -> str:
    """One flat name that every file system takes. ONNX's runner insists on the prefix."""
    return _PREFIX + case_id.replace("/", "__").replace(":", "=")


def earlier_exports(case_id: str, root: Path) -> list[Path]:
    """The case's folders in `root`, with the prefix or without. Raises InputError if its name is another's."""
    folder = root / folder_name(case_id)
    is_empty = folder.is_dir() and not folder.is_symlink() and not any(folder.iterdir())
    if os.path.lexists(folder) and not is_empty and not _is_export_of(case_id, folder):
        raise InputError(f"{folder} exists, and is no export of {case_id}. Choose another --out.")
    names = (folder.name, folder.name.removeprefix(_PREFIX))
    return [root / name for name in names if _is_export_of(case_id, root / name)]


def _is_export_of(case_id: str, folder: Path) -> bool:
    try:
        return not folder.is_symlink() and json.loads((folder / _ABOUT).read_bytes())["id"] == case_id
    except (OSError, ValueError, LookupError, TypeError):
        return False


def export_case(case: Case, root: Path) -> bool:
    """Whether it has a folder. A test folder cannot say that its model should be refused."""
    if case.must_refuse or (case.is_rejected and case.unspecified):
        return False
    for earlier in earlier_exports(case.id, root):
        shutil.rmtree(earlier)
    folder = root / folder_name(case.id)
    folder.mkdir(parents=True, exist_ok=True)
    write_folder(_comparable(case), folder)
    return True


def _comparable(case: Case) -> Case:
    """ONNX's runner compares every output of every data set, so those without an expected value are taken out.

    Where none is left the data sets go instead, and a runner only loads the model.
    """
    outputs = case.model.graph.output
    kept = [index for index in range(len(outputs)) if all(_is_settled(a, index) for a in case.answers)]
    if len(kept) == len(outputs):
        return case
    if not kept:
        return replace(case, feeds=[])
    model = deepcopy(case.model)
    del model.graph.output[:]
    model.graph.output.extend(outputs[index] for index in kept)
    answers = [Answer([answer.outputs[index] for index in kept]) for answer in case.answers]
    return replace(case, model=model, model_bytes=model.SerializeToString(), answers=answers)


def write_folder(case: Case, folder: Path) -> None:
    about = {
        "format": FORMAT,
        "id": case.id,
        "digest": case.digest,
        "requirement": case.requirement,
        "unspecified": case.unspecified,
    }
    (folder / _ABOUT).write_text(
        json.dumps(about, indent=2) + "\n"
    )  # First, since it marks the folder as ours.
    (folder / "model.onnx").write_bytes(case.model_bytes)
    for name, content in (case.files | case.attachments()).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    declared = {value.name: value.type for value in case.model.graph.input}
    written: list[Expected] = []
    for number, (feeds, answer) in enumerate(zip(case.feeds, case.answers, strict=False)):
        data = folder / f"test_data_set_{number}"
        data.mkdir()
        for index, name in enumerate(name for name in declared if name in feeds):
            (data / f"input_{index}.pb").write_bytes(serialize(feeds[name], name, declared[name]))
        for index, (output, result) in enumerate(zip(case.model.graph.output, answer.outputs, strict=True)):
            if not case.must_refuse and _is_settled(answer, index):
                (data / f"output_{index}.pb").write_bytes(
                    serialize(value_of(result), output.name, output.type)
                )
                written += tensors(result)
    rtol, atol = _tolerances(written)
    (folder / "data.json").write_text(json.dumps({"rtol": rtol, "atol": atol}, allow_nan=False) + "\n")
    # onnxruntime's onnx_test_runner reads this one.
    (folder / "config.txt").write_text(
        f"per_sample_tolerance: {atol}\nrelative_per_sample_tolerance: {rtol}\n"
    )


def tensors(result: Result) -> Iterator[Expected]:
    if isinstance(result, Expected):
        yield result
    elif result is not None:
        for item in result.values() if isinstance(result, dict) else result:
            yield from tensors(item)


def _is_settled(answer: Answer, index: int) -> bool:
    return not answer.unspecified and all(map(_has_one_value, tensors(answer.outputs[index])))


def _has_one_value(expected: Expected) -> bool:
    """Whether one value and two tolerances can say what is acceptable."""
    if expected.accepts is not None or expected.error is None:
        return expected.accepts is None
    if not is_float(expected.value.dtype):
        return not expected.error.any()
    if not np.isfinite(expected.error).all():
        return False
    # One element's bound becomes every element's atol, and may be so wide that nothing is left to compare.
    _, atol = _tolerances([expected])
    sizes = np.abs(expected.value.astype(np.float64))
    return bool(atol <= sizes[np.isfinite(sizes)].max(initial=1))


@np.errstate(all="ignore")
def _tolerances(outputs: list[Expected]) -> tuple[float, float]:
    """An rtol and an atol that admit all that our bounds do. Being two numbers for all elements, they admit more."""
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
    return float(f"{rtol * 1.01:.3g}"), float(f"{atol * 1.01:.3g}")
