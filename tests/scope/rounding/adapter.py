"""onnx.reference, made to round as accelerators do, and on request given a bug."""

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

PRODUCTS = {"MatMul", "Gemm", "Conv", "ConvTranspose", "Einsum"}
BITS = {"tf32": 11, "bfloat16": 8}


def versions():
    return {"rounding": "1"}


def is_float32(x):
    return getattr(x, "dtype", None) == np.float32


def with_bits(x, bits):
    fraction, exponent = np.frexp(x)
    return np.asarray(np.ldexp(np.rint(fraction * 2**bits), exponent - bits), np.float32)


def through_float16(x):
    return np.asarray(x).astype(np.float16).astype(np.float32) if is_float32(x) else x


def rounding(node, arithmetic):
    run = node.run

    def with_rounded_operands(*inputs, **more):
        operands = [with_bits(x, BITS[arithmetic]) if is_float32(x) else x for x in inputs[:2]]
        return run(*operands, *inputs[2:], **more)

    def held_in_float16(*inputs, **more):
        return tuple(map(through_float16, run(*map(through_float16, inputs), **more)))

    def computed_in_float16(*inputs, **more):
        if not (inputs and is_float32(inputs[0])):
            return run(*inputs, **more)
        outputs = run(*(np.asarray(x, np.float16) if is_float32(x) else x for x in inputs), **more)
        return tuple(np.asarray(y, np.float32) if y.dtype == np.float16 else y for y in outputs)

    if arithmetic in BITS and node.op_type in PRODUCTS and len(node.input) > 1:
        return with_rounded_operands
    return {"float16": held_in_float16, "half": computed_in_float16}.get(arithmetic, run)


def break_nodes(model, fault):
    for node in model.graph.node:
        for attribute in node.attribute:
            if (fault, attribute.name) == ("ignores-alpha", "alpha"):
                attribute.f = 1.0
            if (fault, attribute.name) == ("swaps-pads", "pads"):
                attribute.ints[:] = np.roll(attribute.ints, len(attribute.ints) // 2).tolist()


def load(model, arithmetic, fault):
    model = onnx.load_from_string(model)
    break_nodes(model, fault)
    evaluator = ReferenceEvaluator(model)
    for node in evaluator.rt_nodes_:
        node.run = rounding(node, arithmetic)
    return lambda feeds: [np.asarray(y) if np.isscalar(y) else y for y in evaluator.run(None, feeds)]
