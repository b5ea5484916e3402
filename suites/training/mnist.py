"""A trainable classifier of 28 × 28 digits, for converters to be tested with. Its own batches are noise."""

import numpy as np
from onnx import ModelProto, TensorProto, helper

from onnx_conformance.cases import Draw, Program, grid
from onnx_conformance.cases.calls import parse_nodes

from .optimizers import HEAVY_BALL
from .writing import add_entry, descent, driven, filled, gradient, training_info, written

FORWARD = """
    pixels = Flatten (images)
    sums = Gemm <transB = 1> (pixels, w1, b1)
    hidden = Relu (sums)
    scores = Gemm <transB = 1> (hidden, w2, b2)
"""
BACKWARD = """
    depth = Constant <value = int64 {10}> ()
    off_on = Constant <value = float[2] {0, 1}> ()
    rows = Constant <value = int64[1] {0}> ()
    hot = OneHot (labels, depth, off_on)
    chances = Softmax (scores)
    excess = Sub (chances, hot)
    samples = ReduceSum <keepdims = 0> (hot)
    d_scores = Div (excess, samples)
    d_w2 = Gemm <transA = 1> (d_scores, hidden)
    d_b2 = ReduceSum <keepdims = 0> (d_scores, rows)
    d_hidden = MatMul (d_scores, w2)
    is_active = Sign (hidden)
    d_sums = Mul (d_hidden, is_active)
    d_w1 = Gemm <transA = 1> (d_sums, pixels)
    d_b1 = ReduceSum <keepdims = 0> (d_sums, rows)
"""
OPTIMIZERS = {
    "Adam": (0.002, {}),
    "Momentum": (0.03125, HEAVY_BALL),
    "Adagrad": (0.02, {}),
    "plain": (0.25, {}),
}
LIMITS = {"w1": 0.0625, "w2": 0.25}


def spelled_out(plain: ModelProto) -> ModelProto:
    """The oracle would take minutes to difference 25,450 weights."""
    model = ModelProto.FromString(plain.SerializeToString())
    del model.graph.node[:]
    for node in plain.graph.node:
        model.graph.node.extend(parse_nodes(BACKWARD) if node.op_type == "Gradient" else [node])
    return model


@training_info(
    "Mnist",
    grid(optimizer=list(OPTIMIZERS), backward=["operator"])
    + grid(optimizer=["plain", "Adam"], backward=["spelled"]),
    transformed=True,
    opsets=[17],
)
def digits(draw: Draw, optimizer: str, backward: str) -> Program:
    """A perceptron with a batch of any size is initialized at random, and learns by its cross entropy."""
    shapes = {"w1": (32, 784), "b1": (32,), "w2": (10, 32), "b2": (10,)}
    weights = {name: draw.uniform(s, -LIMITS.get(name, 0), LIMITS.get(name, 0)) for name, s in shapes.items()}
    batches = [
        {"images": draw.uniform((n, 1, 28, 28), 0, 1), "labels": draw.of("int64").integers((n,), 0, 9)}
        for n in (8, 5)
    ]
    program = written(draw, FORWARD, "scores", {"images": batches[0]["images"]}, weights)
    rate, attributes = OPTIMIZERS[optimizer]
    update, stored = descent(weights, rate, optimizer, **attributes)

    initialization = "".join(
        f"first_{name} = RandomUniform <shape = {list(shapes[name])}, "
        f"low = {-limit}, high = {limit}, seed = {seed}.0> ()\n"
        for seed, (name, limit) in enumerate(LIMITS.items(), 1)
    )
    for name, value in (weights | stored).items():
        if name not in (*LIMITS, "rate", "one"):
            initialization += filled(name, value, int(np.max(value)))
    nodes = "loss = SoftmaxCrossEntropyLoss (scores, labels)\n"
    nodes += BACKWARD if backward == "spelled" else gradient("loss", list(weights), ["images", "labels"])
    info = add_entry(
        program, nodes + update, {"labels": batches[0]["labels"]}, stored, initialization=initialization
    )

    graph = program.model.graph
    graph.output[0].CopyFrom(helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", 10]))
    for value in (*graph.input, *info.algorithm.input):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    return driven(program, batches, spell_out=spelled_out)
