"""Gradients of whole graphs: the forms of the Gradient operator, small networks, and gradients of gradients."""

from dataclasses import replace

import numpy as np

from onnx_conformance.cases import Draw, Program, grid
from onnx_conformance.cases.case import Case
from onnx_conformance.cases.exercises import MaskedAutograd, TrainingCase
from onnx_conformance.spec.types import Array

from .backward import apart, both_ways, differentiated, subject
from .writing import gradient, written

TYPES = ("float32", "float64")
forms = subject("Gradient").topic

LAYERS = """
    product = MatMul (x, w)  h = Tanh (product)  scores = MatMul (h, v)
    weighted = Mul (scores, c)  y = ReduceSum <keepdims = 0> (weighted)
"""


def layer_feeds(draw: Draw) -> dict[str, Array]:
    return {
        name: draw.uniform(shape, -1, 1)
        for name, shape in {"x": (2, 3), "w": (3, 2), "v": (2, 2), "c": (2, 2)}.items()
    }


@forms.cases(grid(zs=["float", "labels"]), name="gradient", types=TYPES)
def undifferentiated(draw: Draw, zs: str) -> Program:
    """The values in `zs` follow those in `xs` among the inputs, take part in y, and get no output."""
    feeds = layer_feeds(draw)
    if zs == "float":
        return written(draw, LAYERS + gradient("y", ["v", "w"], ["x", "c"]), "y d_v d_w", feeds)
    nodes = "scores = MatMul (x, w)  y = SoftmaxCrossEntropyLoss (scores, labels)"
    feeds = {"x": feeds["x"], "w": feeds["w"], "labels": np.array([1, 0])}
    return written(draw, nodes + gradient("y", ["w"], ["x", "labels"]), "y d_w", feeds)


@forms.cases(grid(intermediate=["own-value", "other-value"]), name="gradient", types=TYPES)
def by_intermediate(draw: Draw, intermediate: str) -> Program:
    """A computed value in `xs` is cut from its producer, and the gradient is taken at the node's input."""
    node, feeds = gradient("y", ["h", "v"], ["c"]), layer_feeds(draw)
    if intermediate == "other-value":
        node, feeds = node.replace("(h, v, c)", "(other, v, c)"), feeds | {"other": draw.tensor((2, 2))}
    return written(draw, LAYERS + node, "y d_h d_v", feeds)


@forms.cases(grid(nodes=["two", "skipped-output"]), name="gradient")
def several(draw: Draw, nodes: str) -> Program:
    """A graph may have several Gradient nodes, and each may leave out a gradient that is not wanted."""
    if nodes == "two":
        added = gradient("y", ["w"], ["x", "v", "c"]) + gradient("y", ["v"], ["x", "w", "c"])
    else:
        added = gradient("y", ["w", "x", "v"], ["c"]).replace("d_x", '""')
    return written(draw, LAYERS + added, "y d_w d_v", layer_feeds(draw))


FUNCTIONS = {
    "plain": ["Layer (x, w) => (y) { product = MatMul (x, w)  y = Tanh (product) }"],
    "nested": [
        """Scaled <factor> (x) => (y) {
            number = Constant <value_float: float = @factor> ()  sine = Sin (x)  y = Mul (sine, number) }""",
        "Layer (x, w) => (y) { product = MatMul (x, w)  y = local.Scaled <factor = 1.3> (product) }",
    ],
}


@both_ways("Gradient", grid(function=FUNCTIONS))
def through_a_function(draw: Draw, function: list[str]) -> Program:
    """The gradient passes through a local function, and a weight that two calls share gets the sum."""
    feeds = {"x": draw.uniform((2, 2), -1, 1), "w": draw.uniform((2, 2), -1, 1)}
    nodes = "h = local.Layer (x, w)  out = local.Layer (h, w)"
    return differentiated(draw, written(draw, nodes, "out", feeds, functions=function), ["x", "w"])


CONTROL = {
    "If": """out = If (no) <
        then_branch = first () => (float[3] a) { a = Add (x, w) },
        else_branch = second () => (float[3] b) { sine = Sin (x)  b = Mul (sine, w) }>""",
    "Loop": """out = Loop (trips, yes, x) <body = step (int64 i, bool go, float[3] h) => (bool again, float[3] new) {
        again = Identity (go)  product = Mul (h, w)  new = Sin (product) }>""",
}


@both_ways("Gradient", grid(control=list(CONTROL)))
def through_control_flow(draw: Draw, control: str) -> Program:
    """The gradient passes through the branch that is taken and through every trip, to values that they capture."""
    stored = {"no": np.array(False)} if control == "If" else {"trips": np.array(3), "yes": np.array(True)}
    feeds = {"x": draw.tensor((3,)), "w": draw.nonzero((3,), 0.5, 1.5)}
    return differentiated(draw, written(draw, CONTROL[control], "out", feeds, stored), ["x", "w"])


NETWORKS = {
    "perceptron": (
        "a = Gemm <transB = 1> (x, w, b)  h = Softplus (a)  s = Gemm <transB = 1> (h, v)  out = LogSoftmax (s)",
        {"x": (2, 2), "w": (3, 2), "b": (3,), "v": (2, 3)},
    ),
    "convolutional": (
        """a = Conv <kernel_shape = [2, 2]> (x, w, b)  h = Tanh (a)  p = MaxPool <kernel_shape = [2, 1]> (h)
        f = Flatten (p)  out = MatMul (f, v)""",
        {"x": (1, 1, 3, 3), "w": (2, 1, 2, 2), "b": (2,), "v": (4, 2)},
    ),
    "tied-weights": (
        "a = MatMul (x, w)  h = Sigmoid (a)  back = MatMul (h, w)  out = Add (back, x)",
        {"x": (2, 2), "w": (2, 2)},
    ),
}


@both_ways("Networks", grid(network=NETWORKS), types=TYPES)
def network(draw: Draw, network: tuple[str, dict[str, tuple[int, ...]]]) -> Program:
    """The gradient reaches the input and every stored weight, along each path that leads to it."""
    values = {name: draw.uniform(shape, -1, 1) for name, shape in network[1].items()}
    stored = {name: value for name, value in values.items() if name != "x"}
    return differentiated(draw, written(draw, network[0], "out", {"x": values["x"]}, stored), list(values))


CURVED = ("Tanh", "Softplus", "Softsign", "Sigmoid", "Sin", "Cos", "Tan", "Asin", "Atan", "Exp", "Softmax")


@both_ways("SecondOrder", grid(through=CURVED), types=TYPES)
def curvature(draw: Draw, through: str) -> Program:
    """A gradient can be differentiated again. Weighed by a direction, that is the Hessian times the direction."""
    program = written(draw, f"out = {through} (x)", "out", {"x": apart(draw, (1, 3), -0.8, 0.8, [0])})
    return differentiated(draw, program, ["x"], directions=lambda _: {"x": draw.nonzero((1, 3), 0.5, 2)})


CRITIC = "a = MatMul (x, w)  b = Add (a, bias)  h = Tanh (b)  score = MatMul (h, v)"


def critic_weights(draw: Draw) -> dict[str, Array]:
    return {
        name: draw.nonzero(shape, 0.25, 1) for name, shape in {"w": (2, 2), "bias": (2,), "v": (2, 1)}.items()
    }


@both_ways("SecondOrder", grid(through=["critic"]))
def penalty_of_a_critic(draw: Draw, through: str) -> Program:
    """A penalty on the norm of a critic's gradient by its input has a gradient by each of the critic's weights."""

    def away_from_one(gradients: dict[str, Array]) -> dict[str, Array]:
        norm = np.sqrt((gradients["x"] ** 2).sum(1, keepdims=True))
        # Rounded, so that the case does not depend on the last bits of a machine's tanh.
        return {"x": np.round(2 * (norm - 1) * gradients["x"] / norm * 64) / 64}

    weights = critic_weights(draw)
    program = written(draw, CRITIC, "score", {"x": draw.uniform((2, 2), -1, 1)} | weights)
    return differentiated(draw, program, ["x", *weights], directions=away_from_one)


def critic(x: str) -> str:
    """The nodes that give `score_X`, the sum of the critic's scores."""
    return f"""
        a_{x} = MatMul ({x}, w)  b_{x} = Add (a_{x}, bias)  h_{x} = Tanh (b_{x})  s_{x} = MatMul (h_{x}, v)
        score_{x} = ReduceSum <keepdims = 0> (s_{x})
    """


GENERATOR = "spread = MatMul (noise, g)  fake = Tanh (spread)"
CRITIC_LOSS = f"""
    apart = Sub (real, fake)  shift = Mul (apart, mix)  mixed = Add (fake, shift)
    {critic("real")} {critic("fake")} {critic("mixed")}
    {gradient("score_mixed", ["mixed"], ["w", "bias", "v"], "slope_")}
    squares = Mul (slope_mixed, slope_mixed)  sums = ReduceSum (squares, last)  norms = Sqrt (sums)
    excess = Sub (norms, unit)  excesses = Mul (excess, excess)  penalty = ReduceSum <keepdims = 0> (excesses)
    distance = Sub (score_fake, score_real)  loss = Add (distance, penalty)
"""


def gan_batch(draw: Draw) -> dict[str, Array]:
    return {
        "noise": draw.tensor((2, 1)),
        "real": draw.uniform((2, 2), -1, 1),
        "mix": draw.uniform((2, 1), 0.25, 0.75),
    }


def gan_constants(draw: Draw) -> dict[str, Array]:
    return {"last": np.array([1]), "unit": draw.array(1)}


@subject("SecondOrder").topic.cases(grid(through=["gan"]), name="gradient")
def gradient_penalty(draw: Draw, through: str) -> Program:
    """A Wasserstein critic's loss holds a Gradient node, in its penalty, and is differentiated by its weights."""
    feeds = gan_batch(draw) | critic_weights(draw) | {"g": draw.nonzero((1, 2), 0.25, 1)}
    outer = gradient("loss", ["w", "bias", "v"], ["noise", "g", "real", "mix"])
    return written(draw, GENERATOR + CRITIC_LOSS + outer, "loss d_w d_bias d_v", feeds, gan_constants(draw))


@subject("Dropout").topic.cases(grid(ratio=[0.25], training=[True]), name="autograd")
def dropped(draw: Draw, ratio: float, training: bool) -> Program:
    """In training, the cotangent is zeroed and scaled by the very mask that the forward pass drew."""
    stored = {"ratio": draw.array(ratio), "training": np.array(training)}
    feeds, cotangent = {"data": draw.nonzero((32, 32))}, draw.nonzero((32, 32))

    def finish(case: Case) -> Case:
        return TrainingCase.of(
            case, MaskedAutograd(case.model_bytes, feeds, {"out": cotangent}, ["data"], {})
        )

    return replace(
        written(draw, "out = Dropout (data, ratio, training)", "out", feeds, stored), finish=finish
    )
