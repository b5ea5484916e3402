"""IREE: its ONNX importer, its compiler for this CPU, and its runtime."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import iree.runtime as rt
import numpy as np
import onnx
from iree.compiler import CompilerToolError, compile_str
from iree.compiler.extras import onnx_importer
from iree.compiler.ir import Context

FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--mlir-disable-threading",
]
# By default it computes float64 in float32. Other models have that default, and some compile only with it.
# Its embedded linker has no cos, tanh and the like for float64, so those need the system's.
KEEP_FLOAT64 = ["--iree-input-demote-f64-to-f32=false", "--iree-llvmcpu-link-embedded=false"]
REFUSALS = (
    "failed to legalize operation 'torch.",
    "missing onnx opset version attribute",  # The model uses only other domains.
    "unhandled torch type",
    "importer does not support",
    "Unknown ONNX tensor element type",
    "Unsupported ONNX TypeProto",
    "Unsupported builtin tensor type",
    "Unsupport list element type",
    "Unsupport optional element type",
)
SIGNLESS = {int(getattr(rt.HalElementType, f"INT_{bits}")): f"uint{bits}" for bits in (8, 16, 32, 64)}
CONFIG = rt.Config("local-sync")


def versions() -> dict[str, str]:
    return {"iree": version("iree-base-compiler"), "onnx": onnx.__version__}


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    return _compile(onnx.load_from_string(model))


def load_file(path: str) -> Callable[[dict[str, Any]], list[Any]]:
    return _compile(onnx.load(path))


def declines(error: Exception) -> bool:
    return isinstance(error, NotImplementedError) or any(words in str(error) for words in REFUSALS)


def excuses(error: Exception) -> bool:
    return "No Unix linker tool found" in str(error)


def _compile(model: onnx.ModelProto) -> Callable[[dict[str, Any]], list[Any]]:
    """These are the steps of `iree-import-onnx` and `iree-compile`."""
    info = onnx_importer.ModelInfo(onnx.shape_inference.infer_shapes(model, data_prop=True))
    module = info.create_module(context=Context()).operation
    onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
    text = module.get_asm()
    flags = [*FLAGS, *KEEP_FLOAT64] if "f64>" in text else FLAGS
    try:
        program = compile_str(text, input_type="onnx", extra_args=flags)
    except CompilerToolError as error:
        # The diagnostics lie between a greeting and a command line, which are the same for every model.
        status, _, rest = str(error).partition("Diagnostics:")
        said, crashed, _ = rest.partition("Invoked with:")[0].partition("Please report issues")
        ending = "\nThe compiler then crashed." if crashed and said.strip() else ""
        raise RuntimeError((said.strip() or status.strip()) + ending) from None
    loaded = rt.load_vm_module(rt.VmModule.copy_buffer(CONFIG.vm_instance, program), CONFIG)
    function, names = loaded[model.graph.name], list(info.main_graph.input_map)

    def run(feeds: dict[str, Any]) -> list[Any]:
        if feeds.keys() - names:
            raise NotImplementedError("IREE makes a constant of an input that has an initializer")
        results = function(*(_to_device(feeds[name]) for name in names))
        results = results if isinstance(results, tuple) else (results,)
        return list(map(_to_host, results, model.graph.output))

    return run


def _to_device(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        raise NotImplementedError("IREE takes only tensors")
    if rt.array_interop.map_dtype_to_element_type(value.dtype) is None:
        raise NotImplementedError(f"IREE's runtime takes no array of {value.dtype}")
    return rt.asdevicearray(CONFIG.device, value)


def _to_host(result: Any, declared: onnx.ValueInfoProto) -> Any:
    """IREE's integers are signless: it is for the caller to know which are unsigned."""
    if not isinstance(result, rt.DeviceArray):
        raise NotImplementedError("IREE returns only tensors")
    array = np.array(result.to_host())
    unsigned = SIGNLESS.get(int(result._buffer_view.element_type))
    wanted = onnx.TensorProto.DataType.Name(declared.type.tensor_type.elem_type).lower()
    return array.view(unsigned) if unsigned == wanted else array
