"""The training build of ONNX Runtime. It runs models as the ordinary build does, and builds gradient graphs."""

import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import onnx
from onnx import helper, numpy_helper
from onnxruntime import SessionOptions
from onnxruntime.capi._pybind_state import GradientGraphBuilder, get_optimized_model

sys.path.append(str(Path(__file__).parents[1] / "onnxruntime"))

import ort_errors
import ort_sessions
import providers

Arrays = dict[str, Any]
REFUSALS = (
    "The gradient builder has not been registered",
    "GradientBuilder is not implemented",
    "gradient currently supports",
)

load = ort_sessions.load
load_file = ort_sessions.load
excuses = ort_errors.excuses


def versions() -> dict[str, str]:
    return {"onnxruntime-training": version("onnxruntime-training-cpu"), "onnx": onnx.__version__}


def configure_adapter(**options: Any) -> None:
    providers.prepare(**options)


def declines(error: Exception) -> bool:
    return ort_errors.declines(error) or any(words in str(error) for words in REFUSALS)


def gradients(model: bytes, feeds: Arrays, cotangents: Arrays, names: list[str], **options: Any) -> list[Any]:
    """The steps of `onnxruntime.training.artifacts`, which can only start from a scalar loss."""
    proto = onnx.load_from_string(model)
    graph, feeds = proto.graph, dict(feeds)
    outputs = [output.name for output in graph.output]
    for tensor in [tensor for tensor in graph.initializer if tensor.name in names]:
        feeds[tensor.name] = numpy_helper.to_array(tensor)
        graph.input.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
        graph.initializer.remove(tensor)
    prepared = onnx.load_from_string(
        get_optimized_model(proto.SerializeToString(), set(names), SessionOptions())
    )
    # With no loss named, the builder reads each output's cotangent from a value of this name.
    prepared.graph.input.extend(
        helper.make_value_info(f"{y.name}_grad", y.type) for y in graph.output if y.name in cotangents
    )
    builder = GradientGraphBuilder(
        prepared.SerializeToString(), set(cotangents), set(names), "", SessionOptions()
    )
    builder.build()

    backward = onnx.load_from_string(builder.get_model())
    feeds |= {f"{y}_grad": cotangent for y, cotangent in cotangents.items()}
    run = load(backward.SerializeToString(), **options)
    results = run({value.name: feeds[value.name] for value in backward.graph.input if value.name in feeds})
    found = dict(zip((output.name for output in backward.graph.output), results, strict=True))
    return [[found[name] for name in outputs], [found.get(f"{name}_grad") for name in names]]
