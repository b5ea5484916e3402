"""`onnxruntime.quantization` as a source of models. It is imported on first use, and never runs a model here."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from onnx import ModelProto

from onnx_conformance.cases import Program
from onnx_conformance.oracle.evaluator import named_values
from onnx_conformance.workers import telemetry

from .steps import span

telemetry.switch_off()  # Cases are also built where no runner is ever prepared, as by `export`.

TYPES = {"uint8": "QUInt8", "int8": "QInt8", "uint16": "QUInt16", "int4": "QInt4"}
STANDARD = ["Conv", "MatMul", "Relu", "Clip", "MaxPool", "Flatten", "Pad", "Resize", "Gather", "Transpose"]
"""In operator form the quantizer writes the others in a domain of its own, which no specification covers."""


def ranges(program: Program) -> dict[str, Any]:
    """What calibration on the feeds would find, without the last bits that depend on a runtime and a CPU."""
    names = [name for node in program.model.graph.node for name in node.output]
    values = program.feeds[0] | named_values(program.model, program.feeds[0], names)
    return {
        name: tuple(np.array([limit], np.float32) for limit in span(value))
        for name, value in values.items()
        if value.dtype == np.float32
    }


def rewritten(program: Program, quantize: Callable[[ModelProto, Path], None]) -> Program:
    # The quantizer gives advice on the root logger, which would install a handler if there were none.
    root, silence = logging.getLogger(), logging.NullHandler()
    root.addHandler(silence)
    logging.disable(logging.WARNING)
    try:
        with TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            quantize(onnx.shape_inference.infer_shapes(program.model), path)
            model = onnx.load(path)
    finally:
        logging.disable(logging.NOTSET)
        root.removeHandler(silence)
    # Only the graph is kept, so that the quantizer's name and version stay out of the digest.
    model.graph.ClearField("value_info")
    kept = ModelProto(
        ir_version=program.model.ir_version, opset_import=program.model.opset_import, graph=model.graph
    )
    return replace(program, model=kept)


def statically(program: Program, activations: str, weights: str, form: str, per_channel: bool) -> Program:
    from onnxruntime import quantization
    from onnxruntime.quantization.calibrate import TensorsData, save_tensors_data

    def quantize(model: ModelProto, path: Path) -> None:
        cache = path.with_name("ranges.json")
        save_tensors_data(TensorsData(quantization.CalibrationMethod.MinMax, ranges(program)), cache)
        quantization.quantize_static(
            model,
            path,
            quant_format=quantization.QuantFormat["QDQ" if form == "qdq" else "QOperator"],
            op_types_to_quantize=None if form == "qdq" else STANDARD,
            per_channel=per_channel,
            activation_type=quantization.QuantType[TYPES[activations]],
            weight_type=quantization.QuantType[TYPES[weights]],
            calibration_cache_path=cache,
        )

    return rewritten(program, quantize)


def dynamically(program: Program, weights: str, per_channel: bool) -> Program:
    from onnxruntime import quantization

    kind = quantization.QuantType[TYPES[weights]]
    return rewritten(
        program,
        lambda model, path: quantization.quantize_dynamic(
            model, path, per_channel=per_channel, weight_type=kind
        ),
    )
