"""onnxruntime's quantizer as a source of models. It runs in a worker, and is always that of one release."""

import atexit
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import ModelProto

from onnx_conformance.cases import Program
from onnx_conformance.errors import StartError
from onnx_conformance.oracle.evaluator import named_values
from onnx_conformance.workers.environments import prepare
from onnx_conformance.workers.runners import Runner, resolve
from onnx_conformance.workers.worker import START_SECONDS, Worker

from .steps import span

RELEASE = "onnxruntime==1.32.0"
SOURCE = {"quantizer": "45e76ddc6b0a"}
"""What the quantizer's adapter reports of that release. Another quantizer would write other cases."""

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


def _started(runner: Runner) -> Worker:
    settings = replace(runner.settings, role="transformer")
    runner = replace(runner, adapter=runner.folder / "quantizer.py", settings=settings, options={})
    worker = Worker(runner, prepare(runner))
    atexit.register(worker.close)
    worker.ready()
    return worker


@cache
def _quantizer() -> Worker | str:
    """The installed one if it is the same, which spares a download. A failure's reason is kept, and not tried anew."""
    if (installed := resolve("onnxruntime")).requirements is None:
        with suppress(StartError):
            worker = _started(installed)
            if worker.versions == SOURCE:
                return worker
            worker.close()
    try:
        return _started(resolve(RELEASE))
    except StartError as error:
        return str(error)


def _rewritten(program: Program, recipe: dict[str, Any]) -> Program:
    quantizer = _quantizer()
    if isinstance(quantizer, str):
        raise StartError(f"The quantizer of {RELEASE} writes this case, but {quantizer}")
    inferred = onnx.shape_inference.infer_shapes(program.model)
    reply = quantizer.call("transform", [inferred.SerializeToString(), recipe], START_SECONDS)
    if reply.outcome != "outputs":
        raise RuntimeError(f"The quantizer failed: {reply.message}")
    # Only the graph is kept, so that the quantizer's name and version stay out of the digest.
    graph = onnx.load_from_string(reply.outputs[0]).graph
    graph.ClearField("value_info")
    kept = ModelProto(
        ir_version=program.model.ir_version, opset_import=program.model.opset_import, graph=graph
    )
    return replace(program, model=kept)


def statically(program: Program, activations: str, weights: str, form: str, per_channel: bool) -> Program:
    recipe = {
        "ranges": ranges(program),
        "format": "QDQ" if form == "qdq" else "QOperator",
        "operators": None if form == "qdq" else STANDARD,
        "activations": TYPES[activations],
        "weights": TYPES[weights],
        "per_channel": per_channel,
    }
    return _rewritten(program, recipe)


def dynamically(program: Program, weights: str, per_channel: bool) -> Program:
    return _rewritten(program, {"weights": TYPES[weights], "per_channel": per_channel})
