"""Anyone's ONNX test folders, as cases that are judged against their own outputs and tolerances."""

from __future__ import annotations

import hashlib
import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from onnx_conformance.cases.case import Case
from onnx_conformance.errors import InputError
from onnx_conformance.oracle import Answer, Expected
from onnx_conformance.oracle.graphs import Result
from onnx_conformance.spec.training_validity import require_valid_training_info
from onnx_conformance.spec.types import describe, element_of, is_float
from onnx_conformance.spec.values import Value, deserialize

DEFAULT_TOLERANCES = {"rtol": 1e-3, "atol": 1e-7}
_ADMITS_ANYTHING = "the folder's tolerance is infinite"


@dataclass(frozen=True)
class FolderRef:
    id: str
    path: Path

    def build(self) -> Case:
        with _reading(self.path / "model.onnx") as path:
            model = onnx.load(path)
            if not model.graph.output:
                raise ValueError("it has no graph with outputs")
        require_valid_training_info(model, str(path))
        rtol, atol = _tolerances(self.path / "data.json")
        model_bytes = model.SerializeToString()
        digest = hashlib.sha256(model_bytes + repr((rtol, atol)).encode())
        constants = {tensor.name for tensor in model.graph.initializer}
        inputs = sorted(model.graph.input, key=lambda value: value.name in constants)
        feeds, answers = [], []
        for data in _numbered(self.path, "test_data_set_", "").values():
            given = _values(data, "input_", inputs)
            if missing := [v.name for v in inputs if v.name not in given and v.name not in constants]:
                raise InputError(f"{data} has no file for the input {missing[0]!r}.")
            outputs = _values(data, "output_", list(model.graph.output))
            feeds.append(given)
            expected = [
                within_tolerances(outputs[o.name], o.type, rtol, atol)
                if o.name in outputs
                else NotImplemented
                for o in model.graph.output
            ]
            answers.append(Answer(expected, () if np.isfinite([rtol, atol]).all() else (_ADMITS_ANYTHING,)))
            for file in sorted(data.glob("*.pb")):
                digest.update(file.read_bytes())
        requirement = f"The outputs match those in the folder, with rtol {rtol:g} and atol {atol:g}."
        return Case(self.id, requirement, model, model_bytes, feeds, answers, None, digest.hexdigest()[:16])


@cache
def find_folders(root: Path) -> list[FolderRef]:
    folders = sorted(model.parent for model in root.resolve().rglob("model.onnx"))
    judged = [folder for folder in folders if any(folder.glob("test_data_set_*/output_*.pb"))]
    if not judged:
        raise InputError(f"{root} holds no test folder: a model.onnx beside test_data_set_0/output_0.pb.")
    if len(judged) < len(folders):
        left_out = sorted(set(folders) - set(judged))
        logging.getLogger(__name__).warning(
            "Left out for having no expected outputs: %d of the folders, such as %s.",
            len(left_out),
            left_out[0].name,
        )
    names = [folder.relative_to(root.resolve()).parts or (folder.name,) for folder in judged]
    return [FolderRef("/".join(("cases", *name)), folder) for name, folder in zip(names, judged, strict=True)]


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except (OSError, DecodeError, ValueError, TypeError, LookupError, onnx.checker.ValidationError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def _tolerances(path: Path) -> tuple[float, float]:
    with _reading(path):
        settings = DEFAULT_TOLERANCES | (json.loads(path.read_bytes()) if path.exists() else {})
        for name in DEFAULT_TOLERANCES:
            if type(settings[name]) not in (int, float) or not settings[name] >= 0:
                raise ValueError(f"{name} must be a number that is not negative, not {settings[name]!r}")
    return settings["rtol"], settings["atol"]


def _numbered(folder: Path, prefix: str, suffix: str) -> dict[int, Path]:
    matches = ((re.fullmatch(rf"{prefix}(\d+){suffix}", path.name), path) for path in folder.iterdir())
    return dict(sorted((int(match[1]), path) for match, path in matches if match))


def _values(folder: Path, prefix: str, declared: list[onnx.ValueInfoProto]) -> dict[str, Value]:
    values = {}
    for index, path in _numbered(folder, prefix, r"\.pb").items():
        with _reading(path):
            if index >= len(declared):
                raise ValueError(f"the model has only {len(declared)} of them")
            values[declared[index].name] = deserialize(path.read_bytes(), declared[index].type)
    return values


@np.errstate(over="ignore")  # Beside an infinity, whose tolerance is not used.
def within_tolerances(value: Value, declared: onnx.TypeProto, rtol: float, atol: float) -> Result:
    if value is None:
        return None
    if isinstance(value, list):
        return [within_tolerances(item, declared, rtol, atol) for item in value]
    if isinstance(value, dict):
        dtype = element_of(describe(declared))
        return {
            key: within_tolerances(np.array(item, dtype), declared, rtol, atol) for key, item in value.items()
        }
    if not (is_float(value.dtype) or value.dtype.kind == "c") or rtol == atol == 0:
        return Expected(value, "exact")
    truth = value.astype(np.complex128 if value.dtype.kind == "c" else np.float64)
    error = np.where(np.isfinite(truth), atol + rtol * np.abs(np.nan_to_num(truth)), 0.0)
    return Expected(value, f"rtol {rtol:g}, atol {atol:g}", truth, error, signed_zero=False)
