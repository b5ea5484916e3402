"""The oracle with faults planted in it. Each needs several conditions at once, as real ones do.

`practice` has the faults on which the search was tuned, and `unseen` those on which it is measured.
"""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, helper, numpy_helper

from onnx_conformance.oracle import best_values
from onnx_conformance.oracle.evaluator import named_values
from onnx_conformance.oracle.graphs import with_initializers


@dataclass(frozen=True)
class At:
    """A node of the main graph, and what a kernel or an optimizer can see from there."""

    node: NodeProto
    model: ModelProto
    values: Mapping[str, Any]

    def x(self, place: int = 0) -> Any:
        return self.values[self.node.input[place]]

    @property
    def y(self) -> Any:
        return self.values[self.node.output[0]]

    def has(self, place: int) -> bool:
        return place < len(self.node.input) and bool(self.node.input[place])

    def get(self, name: str, default: Any = None) -> Any:
        return next((helper.get_attribute_value(a) for a in self.node.attribute if a.name == name), default)

    def maker(self, place: int = 0) -> At | None:
        name = self.node.input[place] if self.has(place) else None
        return next((At(n, self.model, self.values) for n in self.model.graph.node if name in n.output), None)

    def after(self, operator: str, place: int = 0, test: Callable[[At], Any] = bool) -> bool:
        maker = self.maker(place)
        return maker is not None and maker.node.op_type == operator and bool(test(maker))

    def is_constant(self, place: int) -> bool:
        stored = self.has(place) and self.node.input[place] in {t.name for t in self.model.graph.initializer}
        return stored or self.after("Constant", place)

    @property
    def readers(self) -> int:
        return sum(self.node.output[0] in other.input for other in self.model.graph.node)

    @property
    def is_output(self) -> bool:
        return self.node.output[0] in {value.name for value in self.model.graph.output}

    @property
    def is_dynamic(self) -> bool:
        dims = (dim for value in self.model.graph.input for dim in value.type.tensor_type.shape.dim)
        return any(not dim.HasField("dim_value") for dim in dims)

    def axes(self) -> list[int]:
        return list(self.get("axes", self.x(1).reshape(-1).tolist() if self.has(1) else []))

    def last(self) -> int:
        return int(self.x().shape[-1]) if self.x().ndim else 1


Fault = tuple[str, Callable[[At], Any]]
"""The operator, and when it goes wrong. A name that ends in `raises` or `dies` does that, and any other is wrong."""

PRACTICE: dict[str, Fault] = {
    "conv-relu-groups": ("Relu", lambda n: n.after("Conv", test=lambda c: c.get("group", 1) > 1)),
    "conv-stride-no-bias": (
        "Conv",
        lambda n: max(n.get("strides", [1])) > 1 and not n.has(2) and n.x().ndim == 3,
    ),
    "transpose-matmul-right": ("MatMul", lambda n: n.after("Transpose", 1) and n.x(1).ndim >= 3),
    "softmax-inner-axis": (
        "Softmax",
        lambda n: n.x().ndim >= 3 and n.get("axis", -1) in (1, -2) and n.last() > 8,
    ),
    "add-tail": ("Add", lambda n: n.last() > 16 and n.last() % 8 and n.x().shape != n.x(1).shape),
    "mul-self": ("Mul", lambda n: n.node.input[0] == n.node.input[1] and n.maker() is not None),
    "sub-constant-left": ("Sub", lambda n: n.is_constant(0) and n.x().size == 1 and not n.is_constant(1)),
    "reshape-reshape-copy": ("Reshape", lambda n: n.after("Reshape") and 0 in n.x(1)),
    "concat-three-negative": ("Concat", lambda n: len(n.node.input) >= 3 and n.get("axis") < 0),
    "slice-back-after-concat": ("Slice", lambda n: n.has(4) and (n.x(4) < 0).any() and n.maker() is not None),
    "gather-negative-int32": ("Gather", lambda n: n.x(1).dtype == np.int32 and n.get("axis", 0) != 0),
    "reduce-mean-dropped": ("ReduceMean", lambda n: not n.get("keepdims", 1) and len(n.axes()) > 1),
    "pad-pool": ("MaxPool", lambda n: n.after("Pad")),
    "cast-twice": ("Cast", lambda n: n.after("Cast", test=lambda c: c.y.dtype.kind == "i")),
    "sigmoid-output-too": ("Sigmoid", lambda n: n.is_output and n.readers and n.x().ndim >= 2),
    "where-broadcast": ("Where", lambda n: n.x().ndim > n.x(1).ndim and n.x(1).dtype == np.int64),
    "gemm-both-turned": ("Gemm", lambda n: n.get("transA") and n.get("transB") and n.has(2)),
    "clip-after-relu": ("Clip", lambda n: n.after("Relu") and n.has(1)),
    "expand-dynamic": ("Expand", lambda n: n.is_dynamic and n.y.ndim > n.x().ndim),
    "tanh-half-long": ("Tanh", lambda n: n.x().dtype == np.float16 and n.x().size > 32),
    "div-after-sqrt": ("Div", lambda n: n.after("Sqrt", 1) and n.x().shape != n.x(1).shape),
    "squeeze-unsqueeze": ("Squeeze", lambda n: n.after("Unsqueeze") and min(n.axes(), default=0) < 0),
    "topk-smallest": ("TopK", lambda n: n.get("largest") == 0 and n.x().ndim >= 3),
    "split-shared": (
        "Split",
        lambda n: len(n.node.output) >= 3 and n.maker() is not None and n.get("axis", 0) < 0,
    ),
    "resize-after-transpose": ("Resize", lambda n: n.after("Transpose") and n.get("mode") == b"linear"),
    "layer-norm-after-add": ("LayerNormalization", lambda n: n.after("Add") and not n.has(2)),
    "if-with-initializer": ("If", lambda n: n.is_constant(0) and n.get("then_branch").initializer),
    "argmax-last-raises": ("ArgMax", lambda n: n.get("select_last_index") and n.get("keepdims") == 0),
    "tile-rank5-raises": ("Tile", lambda n: n.x().ndim == 5 and n.maker() is not None),
    "cumsum-both-dies": ("CumSum", lambda n: n.get("reverse") and n.get("exclusive") and n.x().ndim > 2),
    "three-in-a-row": ("Neg", lambda n: n.after("Transpose", test=lambda t: t.after("Reshape"))),
    "flatten-two-readers": ("Flatten", lambda n: n.readers > 1 and n.get("axis", 1) != 1),
}

UNSEEN: dict[str, Fault] = {
    "conv-dilated-padded": (
        "Conv",
        lambda n: max(n.get("dilations", [1])) > 1 and any(n.get("pads", [])) and n.has(2),
    ),
    "conv-then-mul": ("Mul", lambda n: n.after("Conv") and n.is_constant(1) and n.x(1).size > 1),
    "matmul-vector-batch": ("MatMul", lambda n: n.x(1).ndim == 1 and n.x().ndim >= 3),
    "matmul-add": ("Add", lambda n: n.after("MatMul", 1) and n.is_constant(0)),
    "transpose-twice": ("Transpose", lambda n: n.after("Transpose") and n.x().ndim >= 4),
    "transpose-softmax": ("Softmax", lambda n: n.after("Transpose") and n.get("axis", -1) >= 0),
    "relu-tail": ("Relu", lambda n: n.last() > 8 and n.last() % 4 == 1 and n.x().ndim >= 3),
    "div-int-broadcast": ("Div", lambda n: n.x().dtype == np.int32 and n.x().shape != n.x(1).shape),
    "pow-constant-base": ("Pow", lambda n: n.is_constant(0) and not n.is_constant(1)),
    "max-three": ("Max", lambda n: len(n.node.input) > 2 and n.x().shape != n.y.shape),
    "concat-self": ("Concat", lambda n: len(set(n.node.input)) < len(n.node.input) and n.get("axis") != 0),
    "concat-reduce": ("ReduceSum", lambda n: n.after("Concat") and n.get("keepdims") == 0),
    "slice-slice": ("Slice", lambda n: n.after("Slice") and (n.x(1) < 0).any()),
    "gather-after-shape": ("Gather", lambda n: n.after("Shape") and (n.x(1) < 0).any()),
    "unsqueeze-unsorted": ("Unsqueeze", lambda n: n.axes() != sorted(n.axes()) and n.x().ndim >= 2),
    "reshape-inferred-dynamic": (
        "Reshape",
        lambda n: n.is_dynamic and -1 in n.x(1) and n.maker() is not None,
    ),
    "pad-reflect-inner": (
        "Pad",
        lambda n: n.get("mode") == b"reflect" and n.x().ndim >= 3 and n.maker() is not None,
    ),
    "average-pool-ceil": ("AveragePool", lambda n: n.get("ceil_mode") and n.get("count_include_pad")),
    "batch-norm-after-conv": ("BatchNormalization", lambda n: n.after("Conv", test=lambda c: c.is_output)),
    "equal-after-cast": ("Equal", lambda n: n.after("Cast") and n.is_constant(1)),
    "where-after-not": ("Where", lambda n: n.after("Not") and n.x(1).shape != n.x(2).shape),
    "leaky-relu-double": ("LeakyRelu", lambda n: n.x().dtype == np.float64 and n.get("alpha") is not None),
    "erf-two-readers": ("Erf", lambda n: n.readers > 1),
    "reduce-max-negative": ("ReduceMax", lambda n: min(n.axes(), default=0) < 0 and n.x().dtype.kind == "i"),
    "scatter-reducing": (
        "ScatterElements",
        lambda n: n.get("reduction", b"none") != b"none" and n.get("axis", 0),
    ),
    "gemm-after-flatten": ("Gemm", lambda n: n.after("Flatten") and n.get("alpha", 1.0) != 1),
    "identity-output-too": ("Identity", lambda n: n.is_output and n.readers and n.maker() is not None),
    "loop-with-initializer": ("Loop", lambda n: n.get("body").initializer and n.y.ndim >= 2),
    "trilu-batch-raises": ("Trilu", lambda n: n.get("upper") == 0 and n.x().ndim > 2 and n.has(1)),
    "expand-after-reduce-raises": ("Expand", lambda n: n.after("ReduceMean") and n.y.ndim >= 2),
    "gather-nd-batch-dies": ("GatherND", lambda n: n.get("batch_dims") and n.maker() is not None),
    "three-elementwise": ("Mul", lambda n: n.after("Sigmoid", 1, lambda s: s.after("Add"))),
}
SETS = {"practice": PRACTICE, "unseen": UNSEEN}


def chosen(faults: str) -> dict[str, Fault]:
    return SETS.get(faults) or {
        name: (PRACTICE | UNSEEN)[name] for name in faults.split("+") if name != "none"
    }


def met(model: ModelProto, feeds: Mapping[str, Any], faults: Mapping[str, Fault]) -> Iterator[tuple[str, At]]:
    operators = {operator for operator, _ in faults.values()}
    if any(node.op_type in operators for node in model.graph.node):
        made = [name for node in model.graph.node for name in node.output if name]
        values = with_initializers(model.graph, feeds) | named_values(model, feeds, made)
        for at in (At(node, model, values) for node in model.graph.node):
            yield from (
                (name, at)
                for name, (operator, test) in faults.items()
                if at.node.op_type == operator and test(at)
            )


def spoiled(y: Any) -> Any:
    """The last quarter of the elements goes wrong, as where a kernel mishandles its tail."""
    flat = y.reshape(-1).copy()
    tail = flat[-(len(flat) // 4 + 1) :]
    tail[...] = (
        "?" if y.dtype == object else ~tail if y.dtype == bool else np.where(tail == 0, 1, 0).astype(y.dtype)
    )
    return flat.reshape(y.shape)


def versions() -> dict[str, str]:
    return {"planted": "1"}


def load(model: bytes, faults: str) -> Callable[[dict[str, Any]], list[Any]]:
    def run(feeds: dict[str, Any]) -> list[Any]:
        proto = onnx.load_from_string(model)
        for name, at in list(met(proto, feeds, chosen(faults))):
            if name.endswith("raises"):
                raise RuntimeError(f"the kernel of {name.partition('-')[0]} has failed")
            if name.endswith("dies"):
                os.kill(os.getpid(), signal.SIGKILL)
            if isinstance(at.y, np.ndarray):
                proto.graph.initializer.append(numpy_helper.from_array(spoiled(at.y), at.node.output[0]))
                at.node.output[0] += "_unused"
        try:
            return best_values(proto, feeds)
        except (ValueError, IndexError) as error:  # A later node cannot take the spoiled value.
            return [str(error)]

    return run
