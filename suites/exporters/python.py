"""Python in models: loops and branches, nests as inputs and outputs, optional arguments and dynamic sizes.

Keys are in alphabetical order, so that frameworks that sort them and those that do not agree on the order.
"""

from collections.abc import Iterator

from onnx_conformance.cases.scripts import Script

from .spellings import portable
from .writing import function, group, inputs

_X, _XY = "normal(3, 4)", "normal(3, 4), normal(3, 4)"
_EITHER_SIGN = inputs("uniform(1, 2, 3, 4)", "uniform(-2, -1, 3, 4)", "uniform(1, 2, 3, 4)")
_ANY_SIZE = inputs("uniform(1, 2, 3, 4)", "uniform(0.1, 0.2, 3, 4)", "uniform(20, 30, 3, 4)")
_BATCHES = inputs(*(f"normal({n}, 4)" for n in (3, 5, 1)))
_LENGTHS = inputs(*(f"normal(2, {n}, 4)" for n in (5, 7, 3)))
_BOTH = inputs(*(f"normal({n}, {length}, 4)" for n, length in ((3, 5), (2, 7), (1, 3))))

_FIXED = "A loop or a branch that the data does not decide is followed as Python follows it."
_DEPENDENT = "A loop or a branch that depends on the data is exported for all data, or refused."
_NESTS = "Each array of a nest is an input or an output of the model, in order."
_OPTIONAL = "An optional argument has its effect when it is given, and none when it is not."
_DYNAMIC = "The model takes any size along the axes that were declared dynamic."

# The name, the requirement, the parameters, the body and the inputs.
_PORTABLE = [
    ("for/bound:fixed", _FIXED, "x", "for i in range(3):\n    x = x * 0.5 + i\nreturn x", inputs(_X)),
    ("for/bound:list", _FIXED, "x", "return xp.stack([x * k for k in (1.5, -2.0)], axis=0)", inputs(_X)),
    ("while/bound:fixed", _FIXED, "x", "n = 8\nwhile n > 1:\n    x, n = x + n, n // 2\nreturn x", inputs(_X)),
    ("if/on:rank", _FIXED, "x", "if len(x.shape) == 2:\n    return x + 1\nreturn -x", inputs(_X)),
    (
        "if/on:data",
        _DEPENDENT,
        "x",
        "if xp.sum(x) > 0:\n    return x * 2\nelse:\n    return x - 1",
        _EITHER_SIGN,
    ),
    ("if/on:data_expression", _DEPENDENT, "x", "return x * 2 if xp.sum(x) > 0 else x - 1", _EITHER_SIGN),
    ("while/bound:data", _DEPENDENT, "x", "while xp.sum(x) < 100:\n    x = x * 2\nreturn x", _ANY_SIZE),
    ("where/on:data", _DEPENDENT, "x", "return xp.where(xp.sum(x) > 0, x * 2, x - 1)", _EITHER_SIGN),
    ("dict/as:input", _NESTS, "x", "return x['a'] - x['b']", inputs(f"{{'a': {_X}, 'b': normal(4)}}")),
    ("list/as:input", _NESTS, "x", "return x[0] - x[1]", inputs(f"[{_X}, normal(4)]")),
    ("tuple/as:input", _NESTS, "x, y", "return (x[0] - x[1]) * y", inputs(f"({_XY}), normal(4)")),
    (
        "nest/as:input",
        _NESTS,
        "x",
        "return x['a'][1] - x['a'][0] * x['b']",
        inputs(f"{{'a': [{_XY}], 'b': {_X}}}"),
    ),
    ("dict/as:output", _NESTS, "x", "return {'a': x + 1, 'b': x > 0}", inputs(_X)),
    ("list/as:output", _NESTS, "x", "return [x + 1, x * 2]", inputs(_X)),
    ("tuple/as:output", _NESTS, "x", "return x + 1, x * 2, -x", inputs(_X)),
    ("nest/as:output", _NESTS, "x", "return {'a': [x + 1, (x * 2, -x)], 'b': x - 3}", inputs(_X)),
    ("tuple/as:repeated_output", _NESTS, "x", "y = x + 1\nreturn y, y, x", inputs(_X)),
    ("optional/argument:given", _OPTIONAL, "x, y=None", "return -x if y is None else x - y", inputs(_XY)),
    ("optional/argument:omitted", _OPTIONAL, "x, y=None", "return -x if y is None else x - y", inputs(_X)),
    (
        "optional/argument:none",
        _OPTIONAL,
        "x, y=None",
        "return -x if y is None else x - y",
        inputs(f"{_X}, None"),
    ),
    ("optional/argument:default", _OPTIONAL, "x, scale=2.5", "return x * scale", inputs(_X)),
    ("optional/argument:unused", _OPTIONAL, "x, y", "return y * 2", inputs(_XY)),
    ("dynamic_batch/in:elementwise", _DYNAMIC, "x", "return xp.tanh(x) + 1", _BATCHES),
    ("dynamic_batch/in:mean", _DYNAMIC, "x", "return x - xp.mean(x, axis=0)", _BATCHES),
    ("dynamic_batch/in:reshape", _DYNAMIC, "x", "return xp.reshape(x, (-1, 2, 2))", _BATCHES),
    ("dynamic_batch/in:concat", _DYNAMIC, "x", "return xp.concat([x, -x], axis=0)", _BATCHES),
    ("dynamic_sequence/in:slices", _DYNAMIC, "x", "return x[:, 1:, :] - x[:, :-1, :], x[:, -1, :]", _LENGTHS),
    ("dynamic_sequence/in:scores", _DYNAMIC, "x", "return xp.tril(x @ xp.matrix_transpose(x)) @ x", _BOTH),
    ("dynamic_sequence/in:cumulative", _DYNAMIC, "x", "return xp.cumulative_sum(x, axis=1)", _BOTH),
]

# The same, with each framework's own body.
_STEPS = "y = x[:, 0]\nfor i in {}:\n    y = y * 0.5 + x[:, i]\nreturn y"
_OWN: list[tuple[str, str, str, dict[str, str]]] = [
    (
        "cond",
        _DEPENDENT,
        _EITHER_SIGN,
        {
            "torch": "return torch.cond(x.sum() > 0, lambda x: x * 2, lambda x: x - 1, (x,))",
            "tensorflow": "return tf.cond(tf.reduce_sum(x) > 0, lambda: x * 2, lambda: x - 1)",
            "jax": "return jax.lax.cond(x.sum() > 0, lambda x: x * 2, lambda x: x - 1, x)",
        },
    ),
    (
        "while_loop",
        _DEPENDENT,
        _ANY_SIZE,
        {
            "torch": "return torch.while_loop(lambda x: x.sum() < 100, lambda x: (x * 2,), (x,))",
            "tensorflow": "return tf.while_loop(lambda x: tf.reduce_sum(x) < 100, lambda x: [x * 2], [x])",
            "jax": "return jax.lax.while_loop(lambda x: x.sum() < 100, lambda x: x * 2, x)",
        },
    ),
    (
        "scan",
        _DYNAMIC,
        _BATCHES,
        {
            "tensorflow": "return tf.scan(lambda total, row: total * 0.5 + row, x, tf.zeros(4))",
            "jax": "return jax.lax.scan(lambda total, row: (total * 0.5 + row,) * 2, jnp.zeros(4), x)[1]",
        },
    ),
    (
        "for/bound:length",
        _DYNAMIC,
        _LENGTHS,
        {
            "torch": _STEPS.format("range(x.shape[1])"),
            "tensorflow": _STEPS.format("tf.range(tf.shape(x)[1])"),
            "jax": "return jax.lax.fori_loop(0, x.shape[1], lambda i, y: y * 0.5 + x[:, i], x[:, 0])",
        },
    ),
    (
        "dynamic_sequence/in:positions",
        _DYNAMIC,
        _BOTH,
        {
            "torch": "return x + torch.arange(x.shape[1])[:, None]",
            "tensorflow": "return x + tf.cast(tf.range(tf.shape(x)[1]), x.dtype)[:, None]",
            "jax": "return x + jnp.arange(x.shape[1], dtype=x.dtype)[:, None]",
        },
    ),
]
_SMOKE = {"for/bound:fixed", "if/on:data", "dict/as:input", "tuple/as:output", "dynamic_batch/in:mean"}


@group("Python")
def python() -> Iterator[Script]:
    for name, requirement, parameters, body, data in _PORTABLE:
        profile = "smoke" if name in _SMOKE else "core"
        yield Script(name, requirement, portable(parameters, body, data), profile=profile)
        if requirement == _DEPENDENT and name.startswith(("if/", "while/")):
            scripted = portable(parameters, body, f"program = torch.jit.script(program)\n{data}")
            yield Script(f"{name}/scripted:true", requirement, {"torch": scripted["torch"]})
    for name, requirement, data, bodies in _OWN:
        sources = {framework: function(framework, "x", body) + data for framework, body in bodies.items()}
        yield Script(name, requirement, sources)
