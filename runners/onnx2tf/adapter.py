"""onnx2tf, which writes a LiteRT flatbuffer, and LiteRT to run it."""

import multiprocessing
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from importlib.metadata import version
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import onnx2tf.onnx2tf
import onnx2tf.tflite_builder
import onnxsim
import rich.console  # noqa: F401  # Each fork of onnxsim would import it again.
from ai_edge_litert.interpreter import Interpreter, OpResolverType

REFUSALS = re.compile(
    r"unresolved custom op|reason_code=|not supported|[Uu]nsupported|only supports|CUDA must be available"
    # LiteRT's kernels each have their own words for a type that they lack.
    r"|[Oo]nly [\w, ]+ supported|only currently supports|Does not support type|(->|_)type [!=]= kTfLite"
    r"|Output type is \w+, requires|not currently supported|Unknown index output data type|Pad value has to be"
    r"|Invalid tensor size"  # LiteRT's Python API returns no empty tensor.
)
CHANNELS_LAST = re.compile("CONV|POOL_2D|RESIZE|RESPONSE_NORMALIZATION|DEPTH_TO_SPACE|SPACE_TO_DEPTH")
# As in onnx2tf's own checks. LiteRT's default delegate, XNNPACK, fails to resize many sound models.
OWN_KERNELS = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
# For each new output folder it would compile LiteRT's schema again.
FOLDER = TemporaryDirectory()


class LayoutError(Exception):
    pass


def _simplify(*, input_onnx_file_path: str, append_param: list[str]) -> str:
    """onnx2tf's call of the onnxsim command, in a fork. It makes three, and a new interpreter takes a second."""
    result = Path(FOLDER.name, "simplified.onnx")
    sys.argv = ["onnxsim", input_onnx_file_path, str(result), *append_param]
    command = multiprocessing.get_context("fork").Process(target=onnxsim.main)
    command.start()
    command.join()
    if command.exitcode:
        raise ChildProcessError(f"onnxsim exited with status {command.exitcode}")
    result.replace(input_onnx_file_path)
    return ""


onnx2tf.onnx2tf._run_onnxsim_inplace_safely = _simplify


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("onnx2tf", "ai-edge-litert", "onnx")}


def load(model: bytes, simplify: bool) -> Callable[[dict[str, Any]], list[Any]]:
    graph = onnx.load_from_string(model).graph
    source, flatbuffer = Path(FOLDER.name, "model.onnx"), Path(FOLDER.name, "model_float32.tflite")
    source.write_bytes(model)
    flatbuffer.unlink(missing_ok=True)
    printed = StringIO()
    try:
        with redirect_stdout(printed):
            onnx2tf.convert(
                input_onnx_file_path=str(source),
                output_folder_path=FOLDER.name,
                keep_shape_absolutely_input_names=[value.name for value in graph.input],
                not_use_onnxsim=not simplify,
                verbosity="error",
            )
    except SystemExit:  # For some models it prints its reason, in colour, and exits.
        raise RuntimeError(re.sub(r"\x1b\[\d+m", "", printed.getvalue())) from None
    except NotImplementedError:
        raise
    except RuntimeError as error:
        raise error.__cause__ or error from None  # It words every other failure the same.
    interpreter = Interpreter(
        model_content=flatbuffer.read_bytes(), num_threads=1, experimental_op_resolver_type=OWN_KERNELS
    )
    operators = [details["op_name"] for details in interpreter._get_ops_details()]
    layouts = [name for name in operators if name in ("TRANSPOSE", "RESHAPE") or CHANNELS_LAST.search(name)]
    ends_channels_last = bool(layouts and CHANNELS_LAST.search(layouts[-1]))
    # Where it has taken out a Transpose, its graph no longer tells which layout the model asked for.
    is_readable = operators.count("TRANSPOSE") >= sum(node.op_type == "Transpose" for node in graph.node)
    channels_last = ends_channels_last if is_readable else None
    runner = interpreter.get_signature_runner()
    inputs = runner.get_input_details()
    constants = {tensor.name for tensor in graph.initializer}
    is_open = any(map(_is_open, graph.input))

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
            if value.ndim == 0:  # onnx2tf may declare a scalar as a vector of one, and then counts on that.
                given[name] = value.reshape(inputs[name]["shape"])
        outputs = runner(**given)
        declared = _outputs_for(model, feeds) if is_open else graph.output
        return [_as_declared(outputs[_name(value.name)], value, channels_last) for value in declared]

    return run


def load_file(path: str, simplify: bool) -> Callable[[dict[str, Any]], list[Any]]:
    return load(onnx.load(path).SerializeToString(), simplify)


def declines(error: Exception) -> bool:
    return isinstance(error, NotImplementedError) or bool(REFUSALS.search(str(error)))


def excuses(error: Exception) -> bool:
    return isinstance(error, LayoutError)


def _name(name: str) -> str:
    return name.replace(":", "__")


def _is_open(value: onnx.ValueInfoProto) -> bool:
    tensor = value.type.tensor_type
    return not tensor.HasField("shape") or not all(dim.HasField("dim_value") for dim in tensor.shape.dim)


def _outputs_for(model: bytes, feeds: dict[str, Any]) -> list[onnx.ValueInfoProto]:
    """With the open dimensions that ONNX can infer from these inputs, since they tell the layout."""
    proto = onnx.load_from_string(model)
    for value in proto.graph.input:
        if value.name in feeds:
            element = value.type.tensor_type.elem_type
            value.type.CopyFrom(onnx.helper.make_tensor_type_proto(element, feeds[value.name].shape))
    return list(onnx.shape_inference.infer_shapes(proto).graph.output)


def _as_declared(tensor: Any, declared: onnx.ValueInfoProto, channels_last: bool | None) -> Any:
    """onnx2tf may leave an output channels-last, and does not say so. Where both layouts fit, its graph tells."""
    dims = declared.type.tensor_type.shape.dim
    if tensor.shape == (1,) and not dims and declared.type.tensor_type.HasField("shape"):
        return tensor.reshape(())
    if tensor.ndim != len(dims) or tensor.ndim not in (3, 4, 5):
        return tensor
    moved = np.moveaxis(tensor, -1, 1)
    sizes = {axis: dim.dim_value for axis, dim in enumerate(dims) if dim.HasField("dim_value")}
    fitting = [
        layout
        for layout in ((moved, tensor) if channels_last else (tensor, moved))
        if all(layout.shape[axis] == size for axis, size in sizes.items())
    ]
    if channels_last is None and len(fitting) == 2 and not np.array_equal(*fitting):
        raise LayoutError(f"{declared.name} fits its shape both channels-first and channels-last")
    return fitting[0] if fitting else tensor
