"""What `training_info` says about bindings, variables and order, and the operators that have a training mode.

Where the backward pass is `spelled` in ordinary operators, a runner needs no training operator at all.
"""

import numpy as np
from onnx import helper

from onnx_conformance.cases import Draw, Program, grid
from onnx_conformance.spec.types import Array
from onnx_conformance.spec.values import type_of

from .compositions import CRITIC_LOSS, GENERATOR, critic, critic_weights, gan_batch, gan_constants
from .writing import add_entry, descent, driven, filled, gradient, training_info, written

BACKWARD = ["spelled", "operator"]
LINEAR = "a = MatMul (x, w)  y = Add (a, b)"
RATE = 0.03125


def squared_error(backward: str, weights: str, x: str = "x", y: str = "y", fed: str = "x") -> str:
    """The loss of `y = x @ w + b`, and its gradients by those of the two that `weights` has."""
    loss = f"error = Sub ({y}, target)  squares = Mul (error, error)  loss = ReduceSum <keepdims = 0> (squares)\n"
    if backward == "operator":
        return loss + gradient("loss", list(weights), [*fed.split(), "target"])
    spelled = {
        "w": f"across = Transpose <perm = [1, 0]> ({x})  d_w = MatMul (across, twice)\n",
        "b": "rows = Constant <value = int64[1] {0}> ()  d_b = ReduceSum <keepdims = 0> (twice, rows)\n",
    }
    return f"{loss}twice = Add (error, error)\n" + "".join(spelled[name] for name in weights)


def regression(draw: Draw) -> tuple[dict[str, Array], list[dict[str, Array]]]:
    batches = [{"x": draw.tensor((4, 3)), "target": draw.tensor((4, 2))} for _ in range(3)]
    return {"w": draw.tensor((3, 2)), "b": draw.tensor((2,))}, batches


def only(values: dict[str, Array], *names: str) -> dict[str, Array]:
    return {name: values[name] for name in names}


@training_info(
    "TrainingInfo",
    grid(entries=["one"], backward=BACKWARD),
    transformed=True,
    types=("float32", "float64"),
    profile="smoke",
)
def linear(draw: Draw, entries: str, backward: str) -> Program:
    """The algorithm runs joined to the inference graph, and its bound outputs replace the weights."""
    weights, batches = regression(draw)
    program = written(draw, LINEAR, "y", only(batches[0], "x"), weights)
    update, stored = descent(weights, RATE)
    add_entry(program, squared_error(backward, "wb") + update, only(batches[0], "target"), stored)
    return driven(program, batches)


@training_info("TrainingInfo", grid(initialization=["constant", "random"]), transformed=True)
def initialized(draw: Draw, initialization: str) -> Program:
    """The initialization graph replaces the stored weights, and the algorithm's own variables, before training."""
    weights, batches = regression(draw)
    program = written(draw, LINEAR, "y", only(batches[0], "x"), weights)
    update, stored = descent(weights, RATE)
    stored |= {"count": np.array(41), "one": np.array(1)}
    nodes = filled("b", weights["b"], 0.5) + filled("count", stored["count"])
    if initialization == "random":
        nodes += "first_w = RandomUniform <shape = [3, 2], low = 3.0, high = 4.0, seed = 7.0> ()"
    algorithm = f"{squared_error('spelled', 'wb')}{update} new_count = Add (count, one)"
    add_entry(program, algorithm, only(batches[0], "target"), stored, initialization=nodes)
    return driven(program, batches)


@training_info("TrainingInfo", grid(constant=["frozen", "equal", "foldable"]), transformed=True)
def constants_and_variables(draw: Draw, constant: str) -> Program:
    """Only a bound initializer changes. It is no constant: not to be merged with an equal one, nor folded."""
    weights, batches = regression(draw)
    nodes, frozen = {
        "frozen": ("a = MatMul (x, w)  s = Add (a, b)  y = Mul (s, fixed)", draw.nonzero((2,), 0.5, 1)),
        "equal": ("a = MatMul (x, w)  s = Add (a, b)  y = Add (s, fixed)", weights["b"]),
        "foldable": ("a = MatMul (x, w)  s = Mul (b, fixed)  y = Add (a, s)", draw.nonzero((2,), 0.5, 1)),
    }[constant]
    program = written(draw, nodes, "y", only(batches[0], "x"), {"fixed": frozen} | weights)
    update, stored = descent(only(weights, "b"), RATE)
    add_entry(program, squared_error("spelled", "b") + update, only(batches[0], "target"), stored)
    return driven(program, batches)


@training_info("TrainingInfo", grid(binding=["swap", "inference-output", "listed-as-input"]))
def bindings(draw: Draw, binding: str) -> Program:
    """All of an entry's variables are assigned at once, from the outputs of either graph."""
    weights = {"p": draw.tensor((3,)), "q": draw.tensor((3,))}
    batches = [{"x": draw.tensor((3,))} for _ in range(3)]
    program = written(draw, "a = Mul (x, p)  y = Add (a, q)", "y", batches[0], weights)
    if binding == "inference-output":
        add_entry(program, "new_p = Neg (p)", updates={"q": "y"})
    else:
        add_entry(program, "new_p = Identity (q)  new_q = Add (p, x)")
    if binding == "listed-as-input":
        program.model.graph.input.append(helper.make_value_info("p", type_of(weights["p"])))
    return driven(program, batches)


@training_info("TrainingInfo", grid(entries=["two", "empty-between"], backward=BACKWARD), transformed=True)
def in_order(draw: Draw, entries: str, backward: str) -> Program:
    """Each entry sees what those before it assigned, in initialization too, and has initializers of its own."""
    weights, batches = regression(draw)
    program = written(draw, LINEAR, "y", only(batches[0], "x"), weights)
    for name, rate, start in (("w", RATE, 2.0), ("b", 2 * RATE, -0.5)):
        update, stored = descent(only(weights, name), rate)
        nodes = squared_error(backward, name) + update
        add_entry(
            program,
            nodes,
            only(batches[0], "target"),
            stored,
            initialization=filled("b", weights["b"], start),
        )
        if entries == "empty-between" and name == "w":
            program.model.training_info.add()
    return driven(program, batches)


@training_info("TrainingInfo", grid(forward=["function"], backward=BACKWARD), transformed=True)
def forward_function(draw: Draw, forward: str, backward: str) -> Program:
    """The inference graph and the algorithm call one function, each on its own data."""
    weights, batches = regression(draw)
    batches = [batch | {"sample": draw.tensor((4, 3))} for batch in batches]
    function = f"Forward (x, w, b) => (y) {{ {LINEAR} }}"
    program = written(draw, "y = local.Forward (x, w, b)", "y", only(batches[0], "x"), weights, [function])
    update, stored = descent(weights, RATE)
    nodes = "guess = local.Forward (sample, w, b)\n" + squared_error(
        backward, "wb", "sample", "guess", "sample"
    )
    add_entry(program, nodes + update, only(batches[0], "sample", "target"), stored)
    return driven(program, batches)


@training_info("TrainingInfo", grid(entries=["gan"]))
def adversaries(draw: Draw, entries: str) -> Program:
    """One entry trains a critic under a gradient penalty, and the next trains the generator against it."""
    weights, generator, batch = critic_weights(draw), {"g": draw.nonzero((1, 2), 0.25, 1)}, gan_batch(draw)
    program = written(draw, GENERATOR, "fake", only(batch, "noise"), generator | weights)
    update, stored = descent(weights, RATE)
    nodes = CRITIC_LOSS + gradient("loss", list(weights), ["noise", "g", "real", "mix"]) + update
    add_entry(program, nodes, only(batch, "real", "mix"), stored | gan_constants(draw))
    update, stored = descent(generator, RATE)
    add_entry(
        program,
        f"{critic('fake')} loss = Neg (score_fake) {gradient('loss', ['g'], ['noise', *weights])} {update}",
        {},
        stored,
    )
    return driven(program, [batch])


@training_info("BatchNormalization", grid(learns=["statistics", "all"]), opsets=[15], transformed=True)
def running_statistics(draw: Draw, learns: str) -> Program:
    """Training normalizes by the batch and moves the running statistics, which inference then uses."""
    weights = {"scale": draw.nonzero((2,), 0.5, 2), "bias": draw.tensor((2,))}
    statistics = {"mean": draw.tensor((2,)), "var": draw.uniform((2,), 0.5, 2)}
    batches = [{"x": draw.tensor((3, 2, 1, 2)), "target": draw.tensor((3, 2, 1, 2))} for _ in range(3)]
    inputs = "(x, scale, bias, mean, var)"
    program = written(
        draw, f"y = BatchNormalization {inputs}", "y", only(batches[0], "x"), weights | statistics
    )
    nodes = f"""guess, new_mean, new_var = BatchNormalization <training_mode = 1, momentum = 0.75> {inputs}
        error = Sub (guess, target)  squares = Mul (error, error)  loss = ReduceSum <keepdims = 0> (squares)"""
    update, stored = descent(weights, RATE) if learns == "all" else ("", {})
    nodes += gradient("loss", list(weights), ["x", "target"]) * bool(update) + update
    add_entry(program, nodes, only(batches[0], "target"), stored)
    return driven(program, batches)


@training_info("Dropout", grid(backward=BACKWARD))
def dropped_in_training(draw: Draw, backward: str) -> Program:
    """One entry drops a share of the batch and scales the rest, and the next learns from that. Inference drops none."""
    weights = {"w": draw.uniform((4, 1), -1, 1), "b": draw.tensor((1,))}
    batches = [{"x": draw.nonzero((256, 4), 0.25, 1), "target": draw.tensor((256, 1))} for _ in range(2)]
    stored = weights | {
        "ratio": draw.array(0.25),
        "no": np.array(False),
        "noisy": np.zeros_like(batches[0]["x"]),
    }
    nodes = "kept = Dropout (x, ratio, no)  a = MatMul (kept, w)  y = Add (a, b)"
    program = written(draw, nodes, "y", only(batches[0], "x"), stored)
    add_entry(program, "new_noisy = Dropout (x, ratio, yes)", {}, {"yes": np.array(True)})
    update, stored = descent(weights, RATE / 32)
    nodes = "product = MatMul (noisy, w)  guess = Add (product, b)\n"
    nodes += squared_error(backward, "wb", "noisy", "guess", "noisy")
    add_entry(program, nodes + update, only(batches[0], "target"), stored)
    return driven(program, batches)


def classifier(loss: str) -> None:
    @training_info(
        loss, grid(backward=["spelled"], weighted=[False]) + grid(backward=["operator"], weighted=[True])
    )
    def classification(draw: Draw, backward: str, weighted: bool) -> Program:
        """The loss takes integer labels that only the algorithm declares, and leaves out those that it ignores."""
        weights = {"w": draw.tensor((2, 3))}
        batches = [{"x": draw.tensor((4, 2)), "labels": draw.rng.permutation([0, 1, 2, 2])} for _ in range(3)]
        program = written(
            draw, "scores = MatMul (x, w)  y = LogSoftmax (scores)", "y", only(batches[0], "x"), weights
        )
        update, stored = descent(weights, 0.25)
        given = "scores" if loss == "SoftmaxCrossEntropyLoss" else "y"
        if weighted:
            stored["importance"] = draw.uniform((3,), 0.5, 2)
            nodes = f"loss = {loss} <ignore_index = 1> ({given}, labels, importance)"
            nodes += gradient("loss", ["w"], ["x", "labels"])
        else:
            stored["identity"] = draw.array(np.eye(3))
            nodes = f"""loss = {loss} <reduction = "sum"> ({given}, labels)
                chances = Exp (y)  hot = Gather (identity, labels)  excess = Sub (chances, hot)
                across = Transpose <perm = [1, 0]> (x)  d_w = MatMul (across, excess)"""
        add_entry(program, nodes + update, only(batches[0], "labels"), stored)
        return driven(program, batches)


classifier("SoftmaxCrossEntropyLoss")
classifier("NegativeLogLikelihoodLoss")
