"""How each framework spells the functions of the array API standard, which portable programs call as `xp.NAME`.

A spelling is the framework's own operation, so that an exporter meets what its users would write.
"""

import re

from .writing import function

FRAMEWORKS = ("numpy", "torch", "tensorflow", "jax")

_TORCH = {
    "astype": "lambda x, dtype: x.to(dtype)",
    "bitwise_invert": "torch.bitwise_not",
    "broadcast_arrays": "torch.broadcast_tensors",
    "count_nonzero": "lambda x, axis=None: torch.count_nonzero(x, dim=axis)",
    "cumulative_prod": "torch.cumprod",
    "cumulative_sum": "torch.cumsum",
    "equal": "torch.eq",
    "expand_dims": "torch.unsqueeze",
    "flip": "lambda x, axis: torch.flip(x, [axis])",
    "isdtype": "lambda dtype, kind: dtype.is_floating_point",
    "linalg.matrix_transpose": "lambda x: x.mT",
    "linalg.outer": "torch.outer",
    "linalg.tensordot": "lambda x, y, axes: torch.tensordot(x, y, axes)",
    "linalg.trace": "torch.trace",
    "matrix_transpose": "lambda x: x.mT",
    "max": "torch.amax",
    "meshgrid": "lambda *arrays, indexing='xy': torch.meshgrid(*arrays, indexing=indexing)",
    "min": "torch.amin",
    "nonzero": "lambda x: torch.nonzero(x, as_tuple=True)",
    "permute_dims": "torch.permute",
    "repeat": "lambda x, repeats, axis: torch.repeat_interleave(x, repeats, axis)",
    "roll": "lambda x, shift, axis=(): torch.roll(x, shift, axis)",
    "sort": "lambda x, axis=-1: torch.sort(x, axis).values",
    "take": "lambda x, indices, axis: torch.index_select(x, axis, indices)",
    "take_along_axis": "lambda x, indices, axis: torch.take_along_dim(x, indices, axis)",
    "tensordot": "lambda x, y, axes: torch.tensordot(x, y, axes)",
    "unique_all": "",
    "unique_counts": "lambda x: torch.unique(x, return_counts=True)",
    "unique_inverse": "lambda x: torch.unique(x, return_inverse=True)",
    "unique_values": "torch.unique",
    "unstack": "lambda x, axis: torch.unbind(x, axis)",
    "vecdot": "torch.linalg.vecdot",
}

_IN_TF_MATH = "conj count_nonzero expm1 imag log log1p ceil logical_xor nextafter real reciprocal"
_IN_TF_NUMPY = "finfo iinfo hypot log10 log2 logaddexp moveaxis result_type signbit diff take_along_axis"
_AS_COMPLEX = "tf.complex(x, tf.zeros_like(x))"
_TENSORFLOW = {
    **{name: f"tf.math.{name}" for name in _IN_TF_MATH.split()},
    **{name: f"tf.experimental.numpy.{name}" for name in _IN_TF_NUMPY.split()},
    **{name: f"tf.reduce_{name}" for name in ("all", "any", "max", "mean", "min", "prod", "sum")},
    **{f"bitwise_{name}": f"tf.bitwise.bitwise_{name}" for name in ("and", "or", "xor")},
    **{f"bitwise_{name}": f"tf.bitwise.{name}" for name in ("invert", "left_shift", "right_shift")},
    **{f"is{name}": f"tf.math.is_{name}" for name in ("finite", "inf", "nan")},
    **{f"fft.{name}": f"tf.signal.{name}" for name in ("rfft", "fftshift", "ifftshift")},
    **{f"fft.{name}": f"lambda x: tf.signal.{name}({_AS_COMPLEX})" for name in ("fft", "ifft", "irfft")},
    **{f"fft.{name}n": f"lambda x: tf.signal.{name}2d({_AS_COMPLEX})" for name in ("fft", "ifft", "irfft")},
    **dict.fromkeys(("fft.hfft", "fft.ihfft", "fft.fftfreq", "fft.rfftfreq", "can_cast", "from_dlpack"), ""),
    **dict.fromkeys(("copysign", "unique_all", "linalg.matrix_power", "result_type"), ""),
    "arange": "tf.range",
    "asarray": "tf.convert_to_tensor",
    "astype": "tf.cast",
    "broadcast_arrays": "tf.experimental.numpy.broadcast_arrays",
    "broadcast_shapes": "tf.broadcast_dynamic_shape",
    "clip": "tf.clip_by_value",
    "cumulative_prod": "tf.math.cumprod",
    "cumulative_sum": "tf.cumsum",
    "empty": "tf.experimental.numpy.empty",
    "empty_like": "tf.experimental.numpy.empty_like",
    "fft.rfftn": "tf.signal.rfft2d",
    "finfo": "lambda dtype: np.finfo(dtype.as_numpy_dtype)",
    "flip": "lambda x, axis: tf.reverse(x, [axis])",
    "floor_divide": "tf.math.floordiv",
    "full": "lambda shape, value, dtype: tf.fill(shape, tf.constant(value, dtype))",
    "full_like": "lambda x, value: tf.fill(tf.shape(x), tf.constant(value, x.dtype))",
    "iinfo": "lambda dtype: dtype",
    "isdtype": "lambda dtype, kind: dtype.is_floating",
    "isin": "lambda x, y: tf.reduce_any(x[..., None] == y, axis=-1)",
    "linalg.diagonal": "tf.linalg.diag_part",
    "linalg.matrix_norm": "lambda x: tf.norm(x, axis=(-2, -1))",
    "linalg.outer": "lambda x, y: tf.tensordot(x, y, 0)",
    "linalg.svd": "lambda x: (lambda s, u, v: (u, s, tf.linalg.matrix_transpose(v)))(*tf.linalg.svd(x))",
    "linalg.svdvals": "lambda x: tf.linalg.svd(x, compute_uv=False)",
    "linalg.vecdot": "lambda x, y: tf.einsum('...i,...i->...', x, y)",
    "linalg.vector_norm": "tf.norm",
    "linspace": "lambda start, stop, num, dtype: tf.linspace(tf.constant(start, dtype), stop, num)",
    "matrix_transpose": "tf.linalg.matrix_transpose",
    "nonzero": "lambda x: tf.unstack(tf.where(x), axis=1)",
    "permute_dims": "tf.transpose",
    "positive": "tf.identity",
    "remainder": "tf.math.floormod",
    "std": "lambda x, correction, **axes: tf.math.reduce_std(x, **axes)",
    "take": "lambda x, indices, axis: tf.gather(x, indices, axis=axis)",
    "tril": "lambda x: tf.linalg.band_part(x, -1, 0)",
    "triu": "lambda x: tf.linalg.band_part(x, 0, -1)",
    "trunc": "tf.experimental.numpy.fix",
    "unique_counts": "lambda x: tf.unique_with_counts(tf.sort(x))[::2]",
    "unique_inverse": "",
    "unique_values": "lambda x: tf.sort(tf.unique(x).y)",
    "var": "lambda x, correction, **axes: tf.math.reduce_variance(x, **axes)",
    "vecdot": "lambda x, y: tf.einsum('...i,...i->...', x, y)",
}

_SPELLINGS = {"torch": ("torch", _TORCH), "tensorflow": ("tf", _TENSORFLOW), "jax": ("jnp", {})}
_CALL = re.compile(r"\bxp\.((?:linalg\.|fft\.)?\w+)")


def spelled(framework: str, parameters: str, body: str, first: str = "x") -> str:
    """The program in one framework, or nothing if that lacks a function. `first` is any of its arrays."""
    if framework == "numpy":
        return function(
            framework, parameters, f"xp = {first}.__array_namespace__()\n" * ("xp." in body) + body
        )
    module, table = _SPELLINGS[framework]
    spellings = {name: table.get(name, f"{module}.{name}") for name in _CALL.findall(body)}
    if not all(spellings.values()):
        return ""
    local = {
        name: f"xp_{name.replace('.', '_')}" for name, text in spellings.items() if text.startswith("lambda")
    }
    definitions = "".join(f"{alias} = {spellings[name]}\n\n\n" for name, alias in local.items())
    body = _CALL.sub(lambda call: local.get(call[1], spellings[call[1]]), body)
    return definitions + function(framework, parameters, body)


def portable(parameters: str, body: str, rest: str, first: str = "x") -> dict[str, str]:
    """A program for each framework that can spell it, followed by the `rest` of the script."""
    programs = {framework: spelled(framework, parameters, body, first) for framework in FRAMEWORKS}
    return {framework: text + rest for framework, text in programs.items() if text}
