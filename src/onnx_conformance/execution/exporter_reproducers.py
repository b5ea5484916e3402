"""An exporter's case as a plain script in the source framework, which fails on the bug and needs nothing of ours."""

from __future__ import annotations

import inspect
import re

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.scripts import joined
from onnx_conformance.execution.exporters import opset_for, source_for
from onnx_conformance.results.rows import Row
from onnx_conformance.workers import exporting
from onnx_conformance.workers.runners import Runner

SCRIPT = "repro.py"

_CHECK = """
import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator


def evaluate(model, feeds):
    try:
        import onnxruntime

        session = onnxruntime.InferenceSession(model.SerializeToString())
    except Exception as error:
        print("Using onnx.reference, because onnxruntime does not load the model:", error)
        session = ReferenceEvaluator(model)
    outputs = []
    for output in session.run(None, feeds):
        if isinstance(output, list) and output and isinstance(output[0], dict):  # Each row's scores, by label.
            output = np.array([list(row.values()) for row in output], np.float32)
        outputs += leaves(output)
    return outputs


def compare(actual, expected):
    if isinstance(expected, np.ndarray) and expected.dtype != object:
        assert actual.dtype == expected.dtype, f"the type was {expected.dtype}, and is {actual.dtype}"
    expected = np.asarray(expected)
    if globals().get("has_columns") and (actual.ndim, expected.ndim) == (2, 1):
        actual = actual[:, -1]
    assert actual.shape == expected.shape, f"the shape was {expected.shape}, and is {actual.shape}"
    if globals().get("is_random"):
        return
    step = globals().get("step", 0)
    if expected.dtype.kind == "f":
        known = ~np.isnan(expected)
        size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        slack = size * np.finfo(expected.dtype).eps ** 0.5 + step
        np.testing.assert_allclose(actual[known], expected[known], rtol=0, atol=slack)
    else:
        np.testing.assert_array_equal(actual, expected)


answers = [run(arguments) for arguments in inputs]
%(configure)sexported = export(program, native(inputs[0]), dynamic_axes(inputs), %(opset)d, **%(options)r)
model = onnx.load_from_string(exported)
onnx.save(model, "model.onnx")

onnx.checker.check_model(model, full_check=True)
for opset in model.opset_import:
    assert opset.domain not in ("", "ai.onnx") or opset.version %(relation)s %(opset)d, f"the opset is {opset.version}"

defaults = {tensor.name for tensor in model.graph.initializer}
names = [value.name for value in model.graph.input if value.name not in defaults]
results = []
for arguments, expected_outputs in zip(inputs, answers):
    arrays = {f"input_{index}": array for index, array in enumerate(leaves(arguments))}
    feeds = {name: arrays[name] for name in names} if set(names) <= set(arrays) else dict(zip(names, arrays.values()))
    results.append(evaluate(model, feeds))
    assert len(results[-1]) == len(expected_outputs), f"{len(expected_outputs)} outputs became {len(results[-1])}"
    for actual, expected in zip(results[-1], expected_outputs):
        compare(np.asarray(actual), expected)

for value, output in zip(model.graph.output, results[0]):
    for dim, size in zip(value.type.tensor_type.shape.dim, output.shape):
        assert dim.dim_value in (0, -1, size), f"{value.name} has the shape {output.shape}, but declares another"
%(element)sprint("The model agrees with the program.")
"""
_ELEMENT = """
actual, expected = (np.ravel(side[%(inputs)d][%(output)d])[%(element)d] for side in (results, answers))
np.testing.assert_allclose(actual, expected, rtol=0, atol=%(tolerance)r)
"""


def reproducer(case: Case, runner: Runner, row: Row | None = None) -> dict[str, bytes]:
    """The files of a folder, by name. `row` is the case's result, without which only a gross mismatch shows."""
    assert case.script is not None
    assert runner.adapter is not None
    adapter = runner.adapter.read_text(encoding="utf-8")
    mismatch = row.details.get("mismatch") if row else None
    check = _CHECK % {
        "opset": opset_for(case.script, runner),
        "relation": "<=" if runner.settings.exporter.opset_is_ceiling else "==",
        "options": runner.options,
        "configure": f"configure_adapter(**{runner.options!r})\n" * ("def configure_adapter(" in adapter),
        "element": _ELEMENT % mismatch if mismatch and mismatch["is_float"] else "",
    }
    files = {path.name: path.read_bytes() for path in runner.folder.glob("*.py") if path != runner.adapter}
    source = source_for(case.script, runner)
    shared = [inspect.getsource(function) for function in (exporting.leaves, exporting.dynamic_axes)]
    if not runner.is_built_in:  # Someone else's adapter may use the script's names for its own ends.
        files["adapter.py"] = adapter.encode()
        adapter = (
            f"from adapter import {', '.join(re.findall(r'def (export|configure_adapter)[(]', adapter))}"
        )
    about = [case.id, case.requirement, *(row.describe(runner.name).splitlines() if row else [])]
    heading = "".join(f"# {line}".rstrip() + "\n" for line in dict.fromkeys(map(str.strip, about)))
    files[SCRIPT] = f"{heading}\n{joined(source, adapter, *shared, check)}".encode()
    if runner.requirements:
        files["requirements.txt"] = "".join(f"{line}\n" for line in runner.requirements).encode()
    return files
