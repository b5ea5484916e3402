"""The optimizers over many steps: chained in one graph, in `training_info`, and handed between frameworks."""

from typing import Any

import numpy as np

from onnx_conformance.cases import Draw, Program, grid
from onnx_conformance.cases.exercises import HandOver
from onnx_conformance.spec.training_info import OPTIMIZER_STATES

from .backward import subject
from .writing import add_entry, descent, driven, gradient, optimizer_node, trained, training_info, written

Attributes = dict[str, Any]
TYPES = ("float32", "float64")
HEAVY_BALL: Attributes = {"alpha": 0.875, "beta": 1.0, "mode": "standard", "norm_coefficient": 0.0}

SETTINGS: dict[str, dict[str, Attributes]] = {
    "Adagrad": {
        "defaults": {},
        "decay_factor": {"decay_factor": 0.25},
        "epsilon": {"epsilon": 0.5},
        "norm_coefficient": {"norm_coefficient": 0.125},
    },
    "Adam": {
        "defaults": {},
        "alpha": {"alpha": 0.5},
        "beta": {"beta": 0.75},
        "epsilon": {"epsilon": 0.5},
        "norm_coefficient": {"norm_coefficient": 0.125},
        "norm_coefficient_post": {"norm_coefficient_post": 0.0625},
    },
    "Momentum": {
        "standard": HEAVY_BALL,
        "nesterov": HEAVY_BALL | {"mode": "nesterov"},
        "beta": HEAVY_BALL | {"beta": 0.25},
        "norm_coefficient": HEAVY_BALL | {"mode": "nesterov", "beta": 0.5, "norm_coefficient": 0.125},
    },
}

HANDED_OVER: dict[str, dict[str, tuple[float, Attributes]]] = {
    "Adagrad": {
        "defaults": (0.02, {}),
        "regularized": (0.05, {"decay_factor": 0.015625, "epsilon": 0.125, "norm_coefficient": 0.0625}),
    },
    "Momentum": {
        "standard": (0.002, HEAVY_BALL),
        "nesterov": (0.002, HEAVY_BALL | {"mode": "nesterov", "norm_coefficient": 0.0625}),
    },
    "Adam": {
        "defaults": (0.005, {}),
        "regularized": (
            0.005,
            {"alpha": 0.75, "beta": 0.96875, "epsilon": 0.03125, "norm_coefficient": 0.0625},
        ),
    },
}
"""The rates are too low to converge in 100 steps. A model at its minimum would hide the loss of the state."""

MODELS = {
    "linear": ("a = MatMul (x, w)  y = Add (a, b)", {"w": (4, 1), "b": (1,)}),
    "mlp": (
        "a = MatMul (x, w)  s = Add (a, b)  h = Tanh (s)  o = MatMul (h, v)  y = Add (o, c)",
        {"w": (4, 4), "b": (4,), "v": (4, 1), "c": (1,)},
    ),
}
SQUARED_ERROR = (
    "error = Sub (y, target)  squares = Mul (error, error)  loss = ReduceMean <keepdims = 0> (squares)"
)


def declare(name: str) -> None:
    topic, settings, kinds = subject(name).topic, SETTINGS[name], OPTIMIZER_STATES[name]
    usual = dict([next(iter(settings.items()))])

    @topic.cases(grid(setting=settings, length=[3]) + grid(setting=usual, length=[30]), types=TYPES)
    def steps(draw: Draw, setting: Attributes, length: int) -> Program:
        """Each node updates two tensors from the states that the last one left, as T counts up from 0."""
        shapes, nodes = {"a": (2, 3), "b": (2,)}, ""
        feeds = {f"X{t}0": draw.tensor(shape) for t, shape in shapes.items()}
        feeds |= {f"goal_{t}": draw.array(4) + draw.tensor(shape) for t, shape in shapes.items()}
        feeds |= {f"{k}{t}0": draw.array(np.zeros(shape)) for k in kinds for t, shape in shapes.items()}
        for n in range(length):
            nodes += "".join(f"G{t}{n} = Sub (X{t}{n}, goal_{t})\n" for t in shapes)
            inputs = ["rate", f"T{n}", *(f"{k}{t}{n}" for k in f"XG{kinds}" for t in shapes)]
            outputs = [f"{k}{t}{n + 1}" for k in f"X{kinds}" for t in shapes]
            nodes += optimizer_node(name, setting, inputs, outputs)
        stored = {"rate": draw.array(0.0625)} | {f"T{n}": np.array(n) for n in range(length)}
        return written(draw, nodes, " ".join(outputs), feeds, stored)

    @training_info(name, grid(setting=settings, length=[3]) + grid(setting=usual, length=[20]), types=TYPES)
    def iterations(draw: Draw, setting: Attributes, length: int) -> Program:
        """The states and the count are variables of the algorithm, and carry over from one iteration to the next."""
        weights = {"w": draw.tensor((2, 3)), "b": draw.tensor((3,))}
        batches = [{"x": draw.tensor((2, 3)), "goal": draw.tensor((3,))} for _ in range(length)]
        program = written(draw, "a = Mul (x, w)  y = Add (a, b)", "y", {"x": batches[0]["x"]}, weights)
        update, stored = descent(weights, 0.0625, name, **setting)
        add_entry(
            program, f"d_w = Sub (w, x)  d_b = Sub (b, goal) {update}", {"goal": batches[0]["goal"]}, stored
        )
        return driven(program, batches)

    usual_rule = dict([next(iter(HANDED_OVER[name].items()))])

    # Declared twice, so that `core` has both models with the usual setting.
    @topic.cases(grid(model=MODELS, setting=usual_rule))
    @topic.cases(
        grid(model=MODELS, setting={k: v for k, v in HANDED_OVER[name].items() if k not in usual_rule})
    )
    def handover(draw: Draw, model: tuple[str, dict[str, Any]], setting: tuple[float, Attributes]) -> Program:
        """Given a file that another framework saved after 50 steps, a framework predicts the same, and its next
        50 steps match those that the other would have taken to 1e-5.
        """
        weights = {name: draw.uniform(shape, -0.5, 0.5) for name, shape in model[1].items()}
        x = draw.tensor((16, 4))
        target = x[:, :1] * draw.array(1.5) - x[:, 1:2] + draw.uniform((16, 1), 0.75, 1.25)
        program = written(draw, model[0], "y", {"x": x}, weights)
        update, stored = descent(weights, setting[0], name, **setting[1])
        add_entry(
            program,
            SQUARED_ERROR + gradient("loss", list(weights), ["x", "target"]) + update,
            {"target": target},
            stored,
        )
        return trained(program, HandOver([{"x": x, "target": target}] * 100))


for optimizer in SETTINGS:
    declare(optimizer)
