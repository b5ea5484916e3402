"""GradientTape and Keras's optimizers, on the module that onnx-tf has made."""

from typing import Any

import onnx
import tensorflow as tf
from conversion import convert

Arrays = dict[str, Any]


def _module(model: bytes, auto_cast: bool) -> Any:
    converted = convert(onnx.load_from_string(model), auto_cast)
    converted.tf_module.outputs = converted.outputs
    return converted.tf_module


def gradients(
    model: bytes, feeds: Arrays, cotangents: Arrays, directions: Arrays, names: list[str], auto_cast: bool
) -> list[Any]:
    module = _module(model, auto_cast)
    inputs = {name: tf.constant(value) for name, value in feeds.items()}
    # An initializer is a tensor that the traced function captures, which a tape can watch like an input.
    sources = [inputs[name] if name in inputs else module.initializer_dict[name] for name in names]

    def weighed(values: Arrays, weights: Arrays) -> list[Any]:
        """An output of the wrong shape gets no cotangent. The verdict is then about that output."""
        pairs = ((values[name], weight) for name, weight in weights.items())
        return [y * tf.cast(w, y.dtype) for y, w in pairs if y is not None and y.shape == w.shape]

    def backward(tape: Any, targets: list[Any], by: Any) -> Any:
        return tape.gradient(targets, by) if targets else tf.nest.map_structure(lambda _: None, by)

    with tf.GradientTape() as outer:
        if directions:
            outer.watch(sources)
        with tf.GradientTape() as inner:
            inner.watch(sources)
            outputs = module(**inputs)
            targets = weighed(outputs, cotangents)
        if directions:
            targets = weighed(
                backward(inner, targets, {name: inputs[name] for name in directions}), directions
            )
    found = backward(outer if directions else inner, targets, sources)
    # A gather's gradient comes as IndexedSlices.
    dense = [None if gradient is None else tf.convert_to_tensor(gradient).numpy() for gradient in found]
    return [[outputs[name].numpy() for name in module.outputs], dense]


def optimize(model: bytes, rule: Arrays, state: Arrays, batches: list[Arrays], auto_cast: bool) -> Arrays:
    module = _module(model, auto_cast)
    weights = {name: tf.Variable(value) for name, value in state["weights"].items()}
    optimizer, slots = _optimizer(rule)
    # Keras keeps the momentum as a velocity, which is a step and not a gradient.
    factor = -rule["rate"] if rule["name"] == "Momentum" else 1
    # ONNX's Adam numbers its steps from 1. Keras counts those that it has taken.
    offset = int(rule["name"] == "Adam")
    optimizer.iterations.assign(state["count"] - offset)
    for name, weight in weights.items():
        for kind, slot in slots.items():
            optimizer.add_slot(weight, slot).assign(factor * state["states"][name][kind])

    losses = []
    for batch in batches:
        with tf.GradientTape() as tape:
            inputs = {name: tf.convert_to_tensor(value) for name, value in (batch | weights).items()}
            [loss] = module(**inputs).values()
            objective = loss + rule["norm_coefficient"] * tf.add_n(
                [tf.nn.l2_loss(w) for w in weights.values()]
            )
        optimizer.minimize(objective, list(weights.values()), tape=tape)
        losses.append(float(loss))
    return {
        "framework": "TensorFlow",
        "losses": losses,
        "count": int(optimizer.iterations) + offset,
        "weights": {name: weight.numpy() for name, weight in weights.items()},
        "states": {
            name: {kind: (optimizer.get_slot(weight, slot) / factor).numpy() for kind, slot in slots.items()}
            for name, weight in weights.items()
        },
    }


def _optimizer(rule: Arrays) -> tuple[Any, dict[str, str]]:
    """With Keras's name for each of ONNX's states. Its newer Adagrad has epsilon inside the root, unlike ONNX's."""
    keras, rate = tf.keras.optimizers.legacy, rule["rate"]
    if rule["name"] == "Adagrad":
        return keras.Adagrad(rate, epsilon=rule["epsilon"], decay=rule["decay_factor"]), {"H": "accumulator"}
    if rule["name"] == "Momentum":
        if rule["beta"] != 1:
            raise NotImplementedError("Keras's SGD cannot dampen the gradient")
        return keras.SGD(rate, rule["alpha"], nesterov=rule["mode"] == "nesterov"), {"V": "momentum"}
    if rule["norm_coefficient_post"]:
        raise NotImplementedError("Keras has no decay after the update; AdamW's comes before it")
    return keras.Adam(rate, rule["alpha"], rule["beta"], rule["epsilon"]), {"V": "m", "H": "v"}
