"""tract, through its Python bindings."""

import re
from collections.abc import Callable
from functools import cache
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
import tract

REFUSALS = re.compile(
    r"Unimplemented\(|[Uu]nsupported|not (yet )?(supported|implemented)|can not be typed"
    # Types and containers that it does not have.
    r"|has no type value|Unknown DatumType|is not a valid DatumType|unknown ONNX TensorProto.DataType"
    r"|does not support|only supports|is not a number"
    # Inputs that it takes only as constants.
    r"|(be|is|[Ee]xpects?)( a)? const|are not const|input is variable|to be determined"
    r"|expected axes as a constant|must be a known scalar|Only constant input shape|Assumes known dimension"
    r"|Can not compute a shape with square of symbols"
    # An input that it takes in one type only, such as a scale, and values that it does not know.
    r"|Applying rule inputs\[\d+\]\.datum_type == [FIU]\d+\s|Unknown scatter reduction|list of non-negative ints"
    # The forms of vendor operators that it lists.
    r"|only bits=.* supported|requires unpacked query|with a 3D input requires num_heads"
)


def versions() -> dict[str, str]:
    return {"tract": tract.version()}


def load(model: bytes, sized: bool) -> Callable[[dict[str, Any]], list[Any]]:
    file = NamedTemporaryFile(suffix=".onnx")  # noqa: SIM115  # It lasts as long as the function below.
    file.write(model)
    file.flush()
    return _runner(lambda: tract.onnx().load(file.name), sized)


def load_file(path: str, sized: bool) -> Callable[[dict[str, Any]], list[Any]]:
    return _runner(lambda: tract.onnx().load(path), sized)


def declines(error: Exception) -> bool:
    """tract has one exception type for everything."""
    return isinstance(error, NotImplementedError) or bool(REFUSALS.search(str(error)))


def _runner(read: Callable[[], Any], sized: bool) -> Callable[[dict[str, Any]], list[Any]]:
    model = read()
    facts = {model.input_name(index): str(model.input_fact(index)) for index in range(model.input_count())}

    @cache
    def build(*given: str | None) -> Any:
        model = read()
        for index, fact in enumerate(given):
            if fact:
                model.set_input_fact(index, fact)
        for index in range(model.output_count() if sized else 0):
            model.set_output_fact(index, None)  # Their symbols would clash with the sizes.
        return model.into_model().into_runnable()

    def run(feeds: dict[str, Any]) -> list[Any]:
        if feeds.keys() - facts:
            raise NotImplementedError("tract makes a constant of an input that has an initializer")
        inputs = [_to_tensor(feeds[name]) for name in facts]
        runnable = build(*(_completed(*each, sized) for each in zip(facts.values(), inputs, strict=True)))
        return list(map(_to_numpy, runnable.run(inputs), runnable.output_facts()))

    return run


def _to_tensor(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        raise NotImplementedError("tract takes only tensors")
    if value.dtype.type.__module__ != "numpy" or value.dtype.kind not in "biuf":
        raise NotImplementedError(f"tract's API takes no array of {value.dtype}")
    return tract.Tensor.from_numpy(value)


def _to_numpy(tensor: Any, fact: Any) -> Any:
    """TDim is tract's type for an int64 that may be a dimension. Its API reads one only as an int64."""
    is_dimension = str(fact).rpartition(",")[2].lower().startswith("tdim")
    return (tensor.convert_to(tract.DatumType.I64) if is_dimension else tensor).to_numpy()


def _completed(fact: str, tensor: Any, sized: bool) -> str | None:
    """tract works with named dimensions, but asks its user for those that have neither name nor size."""
    if not (sized or "?" in fact or ".." in fact):
        return None
    return ",".join(map(str, [*tensor.to_numpy().shape, tensor.datum_type()])).lower()
