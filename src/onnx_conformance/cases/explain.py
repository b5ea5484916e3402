"""A case in words, for a maintainer who wants to check it."""

from textwrap import indent

import numpy as np
from onnx import printer

from onnx_conformance.cases.case import AnyCase, ProgramCase, Unwritten
from onnx_conformance.oracle import Expected
from onnx_conformance.oracle.graphs import Result
from onnx_conformance.spec.types import Array, is_float, is_native, name_of


def explain(case: AnyCase) -> str:
    lines = [case.id, f"  {case.requirement}"]
    if isinstance(case, ProgramCase):
        lines += [f"  The model comes from the exporter, which is asked for opset {case.opset}."]
        for framework, source in case.sources.items():
            lines += ["", f"Script for {framework}", indent(source.strip(), "  ")]
        return "\n".join([*lines, "", f"Digest {case.digest}"])
    if isinstance(case, Unwritten):
        lines += [
            f"  It has no model. {case.export.message}",
            "",
            "Script",
            indent(case.script.strip(), "  "),
        ]
        return "\n".join([*lines, "", f"Digest {case.digest}"])
    lines += [f"  Not scored: {reason}." for reason in case.unspecified]
    lines += ["  A backend must refuse this model."] * case.must_refuse
    lines += ["", "Model", indent(printer.to_text(case.model).strip(), "  ")]
    for feeds, answer in zip(case.feeds, case.answers, strict=True):
        lines += ["", "Inputs", *(indent(show_value(name, value), "  ") for name, value in feeds.items())]
        if case.must_refuse:
            continue
        lines += ["", "One possible answer" if answer.unspecified else "Expected"]
        outputs = zip(case.model.graph.output, answer.outputs, strict=True)
        lines += [indent(show_value(output.name, result), "  ") for output, result in outputs]
    return "\n".join([*lines, "", f"Digest {case.digest}"])


def show_value(name: str, value: Result) -> str:
    if isinstance(value, list | dict):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return "\n".join(show_value(f"{name}[{key!r}]", item) for key, item in items) or f"{name}: empty"
    if isinstance(value, Expected):
        bound = (
            f", at most {value.error.max():.3g} off" if value.error is not None and value.error.size else ""
        )
        return f"{show_value(name, value.value)}\n  rule: {value.rule}{bound}"
    if isinstance(value, np.ndarray):
        return f"{name}: {signature(value)}\n{indent(preview(value, 200), '  ')}"
    return f"{name}: {value!r}"


def signature(tensor: Array) -> str:
    try:
        name = name_of(tensor.dtype)
    except KeyError:
        name = str(tensor.dtype)
    return f"{name}{list(tensor.shape)}"


def preview(tensor: Array, most: int) -> str:
    if not is_native(tensor.dtype):
        tensor = tensor.astype(np.float32 if is_float(tensor.dtype) else np.int8)
    text = str if tensor.dtype != object else repr
    return np.array2string(
        tensor, max_line_width=100, separator=", ", threshold=most, formatter={"all": text}
    )
