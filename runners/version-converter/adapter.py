"""onnx.version_converter, which moves a model to another opset of the default domain."""

from collections.abc import Iterator

import onnx
from onnx import defs
from onnx.version_converter import ConvertError, convert_version

# It refuses by assertion: where it has no adapter, and in an adapter that meets what it cannot convert.
REFUSALS = (
    "No Adapter",
    "No Previous Version of",
    "has no registered schema",
    "version_converter/adapters/",
    "cannot be downgraded",
    "Sparse tensors not supported",
    "can only broadcast between",
    "QuantizeLinear in opset",
)
# Going down, it leaves it to the checker to find what the older version lacks. Going up, that is a fault.
LACKING = ("has unsupported type", "Unrecognized attribute")


def versions() -> dict[str, str]:
    return {"onnx": onnx.__version__}


def transform(model: bytes, down: bool) -> bytes | None:
    proto = onnx.load_from_string(model)
    opset = next((entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx")), 0)
    operators = {name for name in _operators(proto.graph) if defs.has(name, opset)}
    if not operators:
        return None
    target = defs.onnx_opset_version()
    if down:
        target = max(defs.get_schema(name, opset).since_version for name in operators) - 1
    if target == opset or not all(defs.has(name, target) for name in operators):
        return None  # Below an operator's first version there is nothing to convert it to.
    try:
        return convert_version(proto, target).SerializeToString()
    except ConvertError as error:
        if down and any(words in str(error) for words in LACKING):
            raise NotImplementedError(str(error)) from error
        raise


def declines(error: Exception) -> bool:
    return isinstance(error, NotImplementedError) or any(words in str(error) for words in REFUSALS)


def _operators(graph: onnx.GraphProto) -> Iterator[str]:
    for node in graph.node:
        if node.domain in ("", "ai.onnx"):
            yield node.op_type
        for attribute in node.attribute:
            yield from _operators(attribute.g)
