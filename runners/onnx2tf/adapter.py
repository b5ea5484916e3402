"""onnx2tf, which writes a LiteRT flatbuffer, and LiteRT to run it."""

import gc
import re
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import onnx2tf.tflite_builder
from ai_edge_litert.interpreter import Interpreter

gc.freeze()  # Each conversion collects garbage, and would spend most of its time on what was imported.

REFUSALS = ("unresolved custom op", "reason_code=", "not supported", "Unsupported", "unsupported")
CHANNELS_LAST = re.compile("CONV|POOL_2D|RESIZE|RESPONSE_NORMALIZATION|DEPTH_TO_SPACE|SPACE_TO_DEPTH")


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("onnx2tf", "ai-edge-litert", "onnx")}


def load(model: bytes, simplify: bool) -> Callable[[dict[str, Any]], list[Any]]:
    graph = onnx.load_from_string(model).graph
    with TemporaryDirectory() as folder:
        Path(folder, "model.onnx").write_bytes(model)
        onnx2tf.convert(
            input_onnx_file_path=f"{folder}/model.onnx",
            output_folder_path=folder,
            keep_shape_absolutely_input_names=[value.name for value in graph.input],
            not_use_onnxsim=not simplify,
            verbosity="error",
        )
        flatbuffer = Path(folder, "model_float32.tflite").read_bytes()
    interpreter = Interpreter(model_content=flatbuffer, num_threads=1)
    operators = [details["op_name"] for details in interpreter._get_ops_details()]
    layouts = [name for name in operators if name in ("TRANSPOSE", "RESHAPE") or CHANNELS_LAST.search(name)]
    ends_channels_last = bool(layouts and CHANNELS_LAST.search(layouts[-1]))
    runner = interpreter.get_signature_runner()
    inputs = runner.get_input_details()
    constants = {tensor.name for tensor in graph.initializer}

    def run(feeds: dict[str, Any]) -> list[Any]:
        if feeds.keys() & constants:
            raise NotImplementedError("onnx2tf makes a constant of an input that has an initializer")
        if not all(isinstance(value, np.ndarray) for value in feeds.values()):
            raise NotImplementedError("LiteRT takes only tensors")
        given = {_name(name): value for name, value in feeds.items() if _name(name) in inputs}
        for name, value in given.items():
            taken = np.dtype(inputs[name]["dtype"])
            if value.dtype != (object if taken.kind == "S" else taken):
                raise NotImplementedError(f"the converted model takes {taken.name} for {value.dtype.name}")
        outputs = runner(**given)
        return [_as_declared(outputs[_name(value.name)], value, ends_channels_last) for value in graph.output]

    return run


def load_file(path: str, simplify: bool) -> Callable[[dict[str, Any]], list[Any]]:
    return load(onnx.load(path).SerializeToString(), simplify)


def declines(error: Exception) -> bool:
    return isinstance(error, NotImplementedError) or any(words in str(error) for words in REFUSALS)


def _name(name: str) -> str:
    return name.replace(":", "__")


def _as_declared(tensor: Any, declared: onnx.ValueInfoProto, ends_channels_last: bool) -> Any:
    """onnx2tf may leave an output channels-last, and does not say so. Where both layouts fit, its graph tells."""
    dims = declared.type.tensor_type.shape.dim
    if tensor.ndim != len(dims) or tensor.ndim not in (3, 4, 5):
        return tensor
    moved = np.moveaxis(tensor, -1, 1)
    layouts = (moved, tensor) if ends_channels_last else (tensor, moved)
    for layout in layouts:
        if all(
            dim.dim_value == n for dim, n in zip(dims, layout.shape, strict=True) if dim.HasField("dim_value")
        ):
            return layout
    return tensor
