"""emx-onnx-cgen, through its own `onnx.backend`, which generates C, compiles it and runs the program."""

import os
import re
import subprocess
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import jinja2
import onnx
from emx_onnx_cgen import UnsupportedOpError, input_dim_overrides, onnx_backend
from emx_onnx_cgen.codegen import c_emitter
from emx_onnx_cgen.onnx_backend import backend

COMPILER = os.environ.setdefault("CC", "cc").split()
REFUSALS = re.compile(
    r"requires explicit ragged-sequence|backend ABI (requires|supports)|requires all input|does not support"
    r"|must be a positive integer|must be constant|block_size must evenly divide"
    r"|expects input rank of|mask must be \dD|scale rank must match"
)
# ImageDecoder is built against the system's libjpeg, libwebp, libtiff and OpenJPEG.
MISSING_LIBRARY = re.compile(r"(jpeg\w*|webp/\w+|tiff\w*)\.h\W+(file not found|No such file)|cannot find -l")
# The types that an older C compiler lacks, by how its complaints show them.
NEW_TYPES = {"_BitInt": "_BitInt(4)", "__bf16|fbf2|bfsf2": "__bf16", "_Float16|fhf2|hfsf2": "_Float16"}


class Templates(jinja2.BytecodeCache):
    """Without a cache, every model spends seconds on parsing the same templates."""

    def __init__(self) -> None:
        self.code: dict[str, Any] = {}

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        bucket.code = self.code.get(bucket.key)

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        self.code[bucket.key] = bucket.code


c_emitter.Environment = partial(jinja2.Environment, bytecode_cache=Templates())
# Its `--large-weight-threshold 0`. Weights past 100 KB would go to a file, which its `onnx.backend` does not write.
backend.CompilerOptions = partial(backend.CompilerOptions, large_weight_threshold=0)


def versions() -> dict[str, str]:
    banner = subprocess.check_output([*COMPILER, "--version"], text=True)
    return {
        "emx-onnx-cgen": version("emx-onnx-cgen"),
        "onnx": onnx.__version__,
        "cc": banner.partition("\n")[0],
    }


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    return partial(_run, onnx.load_from_string(model))


def load_file(path: str) -> Callable[[dict[str, Any]], list[Any]]:
    return partial(_run, onnx.load(path))


def declines(error: Exception) -> bool:
    return isinstance(error, (UnsupportedOpError, NotImplementedError)) or bool(REFUSALS.search(str(error)))


def excuses(error: Exception) -> bool:
    text = str(error)
    if "C compilation failed" not in text:
        return False
    lacks_type = any(re.search(sign, text) and not _compiler_has(name) for sign, name in NEW_TYPES.items())
    compiler_crashed = "fatal error: error in backend" in text or "internal compiler error" in text
    return lacks_type or compiler_crashed or bool(MISSING_LIBRARY.search(text))


@cache
def _compiler_has(name: str) -> bool:
    program = f"int main(void) {{ volatile float x = 1; volatile {name} y = x; return y * x; }}"
    command = [*COMPILER, "-x", "c", "-", "-o", os.devnull]
    return subprocess.run(command, input=program.encode(), capture_output=True, check=False).returncode == 0


def _run(original: onnx.ModelProto, feeds: dict[str, Any]) -> list[Any]:
    constants = {tensor.name for tensor in original.graph.initializer}
    if constants & feeds.keys():
        raise NotImplementedError("emx-onnx-cgen makes a constant of an input that has an initializer")
    model = onnx.ModelProto()
    model.CopyFrom(original)
    # This is its `--input-dim`. The generated program would otherwise take each open dimension to be 10.
    sizes = {
        f"{_key_of(dim)}={feeds[dim.input_name].shape[dim.axis]}"
        for dim in input_dim_overrides.collect_dynamic_input_dims(model)
        if feeds[dim.input_name] is not None
    }
    input_dim_overrides.apply_input_dim_overrides(model, input_dim_overrides.parse_input_dim_overrides(sizes))
    inputs = [feeds.get(value.name) for value in model.graph.input if value.name not in constants]
    return onnx_backend.run_model(model, inputs)


def _key_of(dim: Any) -> str:
    """It takes a dimension's name only if that is an identifier, which Paddle's `?` is not."""
    return dim.dim_param if (dim.dim_param or "").isidentifier() else f"{dim.input_name}:{dim.axis}"
