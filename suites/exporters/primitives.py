"""The operations of jax.lax, jax.nn and tf.nn, whose conventions are not all NumPy's, and the layers of Flax."""

from collections.abc import Iterator

from onnx_conformance.cases.scripts import Script

from .keras_layers import BICUBIC
from .modules import batches
from .writing import function, group, inputs, suffix

_X, _XY, _IMAGES = "normal(3, 4)", "normal(3, 4), normal(3, 4)", "normal(2, 7, 8, 4)"
_HALVES = "given([0.5, -0.5, 1.5, -1.5, 2.5, -2.5, 3.5, 0.25], 3, 4)"
_SIGNS = "given([3, -3, 7, -7, 0], 3, 4), given([2, 2, -2, -2], 3, 4)"
_WINDOW = "(1, 3, 3, 1), (1, 2, 2, 1)"


def _each(template: str, names: str) -> list[str]:
    return [template.format(name) for name in names.split()]


# The type, the inputs that are traced and any that follow, and the calls.
_Row = tuple[str, list[str], list[str]]
_JAX: list[_Row] = [
    ("float32", [_X, _HALVES], ["lax.round(x)", "lax.round(x, rounding_method=lax.RoundingMethod(1))"]),
    ("float32", [_X, _HALVES], _each("lax.{}(x)", "floor ceil sign")),
    ("float32", [_XY, _SIGNS], _each("lax.{}(x, y)", "rem atan2")),
    ("int32", ["normal(3, 4), uniform(1, 5, 3, 4)", _SIGNS], _each("lax.{}(x, y)", "div rem")),
    ("int32", ["normal(3, 4), uniform(0, 5, 3, 4)"], _each("lax.shift_right_{}(x, y)", "arithmetic logical")),
    ("float32", [_X], [*_each("lax.{}(x)", "erf erfc logistic cbrt exp2"), "lax.integer_pow(x, 3)"]),
    ("float32", ["uniform(0.5, 4, 3, 4)"], _each("lax.{}(x)", "rsqrt lgamma")),
    ("float32", [_X], [*_each("lax.{}(x, axis=1, reverse=True)", "cumsum cummax"), "lax.top_k(x, 2)"]),
    ("float32", [_X], ["lax.pad(x, 0.5, [(1, -1, 0), (0, 2, 1)])", "lax.clamp(-0.5, x, 0.5)"]),
    (
        "float32",
        [f"{_X}, np.array({i}, 'int32')" for i in (1, 3, -1)],
        ["lax.dynamic_slice(x, (y, y), (2, 2))"],
    ),
    ("float32", [_IMAGES], [f"lax.reduce_window(x, -jnp.inf, lax.max, {_WINDOW}, 'SAME')"]),
    (
        "float32",
        [_X],
        _each("nn.{}(x)", "relu gelu silu elu selu softplus softmax log_softmax logsumexp standardize"),
    ),
    ("float32", [_X], ["nn.gelu(x, approximate=False)", *_each("nn.{}(x)", "hard_swish leaky_relu glu")]),
    ("int32", ["uniform(-2, 6, 7)"], ["nn.one_hot(x, 4)"]),
    (
        "float32",
        [_IMAGES],
        _each("image.resize(x, (2, 5, 11, 4), method='{}', antialias=False)", "nearest linear cubic"),
    ),
]
_TENSORFLOW: list[_Row] = [
    ("float32", [_X, _HALVES], ["math.rint(x)"]),
    ("int32", ["normal(3, 4), uniform(1, 5, 3, 4)", _SIGNS], _each("{}(x, y)", "truncatediv truncatemod")),
    (
        "float32",
        [_X],
        _each("nn.{}(x)", "relu6 gelu elu selu softplus softmax log_softmax l2_normalize l2_loss"),
    ),
    ("float32", [_X], ["nn.top_k(x, 2)", "nn.moments(x, [1])", "math.erf(x)", "math.reduce_logsumexp(x, 1)"]),
    ("float32", [_X], ["cumsum(x, 1, exclusive=True, reverse=True)", "einsum('ij,kj->ik', x, x)"]),
    ("float32", [_X], _each("pad(x, [[1, 2], [2, 0]], mode='{}')", "CONSTANT REFLECT SYMMETRIC")),
    ("float32", [f"{_X}, indices(3, 5, 2)"], ["gather_nd(x, y)"]),
    ("int32", ["uniform(-2, 6, 7)"], ["one_hot(x, 4)"]),
    ("float32", [f"{_IMAGES}, normal(3, 2, 4, 2)"], _each("nn.conv2d(x, y, 2, padding='{}')", "SAME VALID")),
    ("float32", [f"{_IMAGES}, normal(3, 2, 4, 2)"], ["nn.depthwise_conv2d(x, y, [1, 1, 1, 1], 'SAME')"]),
    ("float32", [_IMAGES], [*_each("nn.{}_pool2d(x, 3, 2, 'SAME')", "max avg"), "nn.depth_to_space(x, 2)"]),
    ("float32", [_IMAGES], ["nn.local_response_normalization(x, 1)"]),
    ("float32", [_IMAGES], _each("image.resize(x, (5, 11), method='{}')", "nearest bilinear bicubic")),
]
_FLAX = {
    "Linear(4, 3, rngs=rngs)": "normal(N, 4)",
    "Conv(4, 3, (3, 2), strides=2, rngs=rngs)": "normal(N, 7, 8, 4)",
    "ConvTranspose(4, 3, (3, 3), strides=2, rngs=rngs)": "normal(N, 4, 5, 4)",
    "BatchNorm(4, use_running_average=True, rngs=rngs)": "normal(N, 5, 4)",
    "LayerNorm(8, rngs=rngs)": "normal(N, 5, 8)",
    "RMSNorm(8, rngs=rngs)": "normal(N, 5, 8)",
    "GroupNorm(8, 2, rngs=rngs)": "normal(N, 5, 8)",
    "Embed(9, 4, rngs=rngs)": "indices(9, N, 5, dtype='int32')",
    "MultiHeadAttention(2, 8, decode=False, rngs=rngs)": "normal(N, 5, 8)",
}
_REQUIREMENT = "The model gives the framework's answers, by the framework's own conventions."


def _entries(framework: str, module: str, imports: str, table: list[_Row]) -> Iterator[Script]:
    for type_name, sets, calls in table:
        for call in calls:
            program = function(
                framework, "x, y" if ", y" in call or "(y" in call else "x", f"return {module}.{call}"
            )
            sources = {framework: imports + program + inputs(*sets) + BICUBIC * ("bicubic" in call)}
            yield Script(call.partition("(")[0] + suffix(call), _REQUIREMENT, sources, type_name)


@group("Jax")
def jax() -> Iterator[Script]:
    yield from _entries("jax", "jax", "from jax import lax\n", _JAX)
    for call, arguments in _FLAX.items():
        source = f"from flax import nnx\nrngs = nnx.Rngs(0)\nprogram = nnx.{call}\n{batches(arguments)}"
        yield Script(f"nnx.{call.partition('(')[0]}", _REQUIREMENT, {"jax": source})


@group("TensorFlow")
def tensorflow() -> Iterator[Script]:
    return _entries("tensorflow", "tf", "", _TENSORFLOW)
