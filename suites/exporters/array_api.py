"""The portable set: every function of the Python array API standard (2025.12), with its two extensions."""

import re
from collections.abc import Iterator

from onnx_conformance.cases.scripts import Script

from .elementwise import FLOATS, REQUIREMENTS, elementwise
from .spellings import portable
from .writing import group, inputs, suffix

_WIDE_FLOATS = FLOATS[:2]
_NUMBERS = (*FLOATS, "int64", "int32")
_ALL = (*_NUMBERS, "uint8", "bool")
_X, _XY, _CUBE = "normal(3, 4)", "normal(3, 4), normal(3, 4)", "normal(2, 3, 4)"
_REPEATS = "uniform(0, 4, 9).round()"

# The types, the arguments, and calls. A function's first call is in core.
_TABLE: list[tuple[tuple[str, ...], str, list[str]]] = [
    (_ALL, _X, ["asarray(x)", "zeros_like(x)", "ones_like(x)", "full_like(x, 1)", "empty_like(x)"]),
    (
        _ALL,
        _X,
        ["zeros((2, 3), dtype=x.dtype)", "ones((2, 3), dtype=x.dtype)", "empty((2, 3), dtype=x.dtype)"],
    ),
    (_NUMBERS, _X, ["full((2, 3), -7, dtype=x.dtype)", "eye(3, 4, dtype=x.dtype)"]),
    (_NUMBERS, _X, ["arange(7, -5, -3, dtype=x.dtype)"]),
    (FLOATS, _X, ["linspace(-1.0, 2.0, 7, dtype=x.dtype)", "from_dlpack(x)"]),
    (_ALL, _X, ["tril(x)", "triu(x)", "matrix_transpose(x)", "broadcast_to(x, (2, 3, 4))"]),
    (_ALL, _X, ["expand_dims(x, axis=-1)", "flip(x, axis=1)", "flip(x, axis=-2)", "tile(x, (2, 3))"]),
    (_ALL, _X, ["reshape(x, (2, -1))", "repeat(x, 2, axis=1)", "unstack(x, axis=1)"]),
    (_ALL, _X, ["roll(x, 1, axis=1)", "roll(x, -5, axis=0)", "roll(x, 2, axis=-1)"]),
    (_ALL, _CUBE, ["moveaxis(x, 0, -1)", "permute_dims(x, (2, 0, 1))"]),
    (_ALL, "normal(3, 1, 4)", ["squeeze(x, axis=1)", "squeeze(x, axis=-2)"]),
    (_ALL, _XY, ["concat([x, y], axis=1)", "concat([x, y], axis=-2)", "stack([x, y], axis=-1)"]),
    (_ALL, "normal(3, 1), normal(4)", ["broadcast_arrays(x, y)"]),
    (_ALL, "normal(3), normal(4)", ["meshgrid(x, y)", "meshgrid(x, y, indexing='ij')"]),
    (_ALL, f"{_X}, indices(4, 5)", ["take(x, y, axis=1)"]),
    (_ALL, f"{_X}, indices(4, 3, 2)", ["take_along_axis(x, y, axis=1)"]),
    (_ALL, f"flags(3, 4), {_XY}", ["where(x, y, z)"]),
    (_NUMBERS, _X, ["clip(x, -1, 1)", "diff(x, axis=1)", "diff(x, n=2, axis=-1)"]),
    (
        _NUMBERS,
        "distinct(3, 4)",
        ["argmax(x, axis=1)", "argmin(x, axis=0)", "argsort(x, axis=-1, stable=True)"],
    ),
    (_NUMBERS, _X, ["sort(x, axis=-1)", "sort(x, axis=0)"]),
    (_NUMBERS, "np.sort(normal(9)), normal(5)", ["searchsorted(x, y)", "searchsorted(x, y, side='right')"]),
    (_NUMBERS, _REPEATS, ["nonzero(x)", "count_nonzero(x)"]),
    (FLOATS, _REPEATS, ["unique_all(x)", "unique_counts(x)", "unique_inverse(x)", "unique_values(x)"]),
    (_NUMBERS, f"{_REPEATS}, uniform(0, 4, 2).round()", ["isin(x, y)"]),
    (_NUMBERS, _X, ["cumulative_sum(x, axis=1)", "cumulative_prod(x, axis=0)", "prod(x, axis=1)"]),
    (_NUMBERS, _CUBE, [f"{name}(x, axis=1)" for name in ("max", "min", "sum")]),
    (_NUMBERS, _CUBE, [f"{name}(x, axis=(0, -1), keepdims=True)" for name in ("max", "min", "sum")]),
    (FLOATS, _CUBE, ["sum(x)", "mean(x, axis=1)", "mean(x)", "mean(x, axis=(0, -1), keepdims=True)"]),
    (FLOATS, _CUBE, [f"{name}(x, axis=-1, correction={n})" for name in ("std", "var") for n in (0, 1)]),
    (
        ("bool",),
        "flags(6, 2)",
        ["all(x, axis=1)", "any(x, axis=1)", "all(x)", "any(x, axis=-1, keepdims=True)"],
    ),
    (_NUMBERS, f"{_CUBE}, normal(4, 5)", ["matmul(x, y)", "tensordot(x, y, axes=1)"]),
    (_NUMBERS, _XY, ["vecdot(x, y)"]),
    (_WIDE_FLOATS, f"{_CUBE}, normal(4, 5)", ["linalg.matmul(x, y)", "linalg.tensordot(x, y, axes=1)"]),
    (_WIDE_FLOATS, "normal(4, 3), normal(4, 3)", ["linalg.cross(x, y)", "linalg.vecdot(x, y)"]),
    (_WIDE_FLOATS, "normal(3), normal(4)", ["linalg.outer(x, y)"]),
    (_WIDE_FLOATS, "definite(3), normal(3, 2)", ["linalg.solve(x, y)"]),
    (_WIDE_FLOATS, "definite(3)", [f"linalg.{name}(x)" for name in ("cholesky", "det", "eigvalsh", "inv")]),
    (_WIDE_FLOATS, "definite(3)", [f"linalg.{name}(x)" for name in ("pinv", "slogdet", "svdvals", "trace")]),
    (_WIDE_FLOATS, "definite(3)", ["linalg.matrix_power(x, 3)", "linalg.matrix_rank(x)"]),
    (_WIDE_FLOATS, _X, [f"linalg.{name}(x)" for name in ("diagonal", "matrix_norm", "matrix_transpose")]),
    (_WIDE_FLOATS, _X, [f"linalg.vector_norm(x, axis=1, ord={order})" for order in (2, 1, 3)]),
    (_WIDE_FLOATS, "normal(2, 5)", [f"fft.{name}(x)" for name in ("fftshift", "ifftshift", "hfft", "irfft")]),
    (_WIDE_FLOATS, "normal(2, 5)", ["fft.irfftn(x)"]),
]

# Programs that take more than a call: the name, the types, the arguments and the body.
_PARTS = "y = xp.fft.{}(x)\nreturn xp.real(y), xp.imag(y)"
_FACTORS = "return [xp.abs(factor) for factor in xp.linalg.{}(x)]"  # Their signs are free.
_BODIES: list[tuple[str, tuple[str, ...], str, str]] = [
    *((f"fft.{n}", _WIDE_FLOATS, "normal(2, 8)", _PARTS.format(n)) for n in ("fft", "ifft", "rfft", "ihfft")),
    *((f"fft.{n}", _WIDE_FLOATS, "normal(4, 8)", _PARTS.format(n)) for n in ("fftn", "ifftn", "rfftn")),
    ("fft.fftfreq", ("float64",), "normal(8)", "return xp.fft.fftfreq(8)"),
    ("fft.rfftfreq", ("float64",), "normal(5)", "return xp.fft.rfftfreq(8)"),
    *((f"linalg.{n}", _WIDE_FLOATS, "definite(3)", _FACTORS.format(n)) for n in ("eigh", "qr", "svd")),
    ("linalg.eig", _WIDE_FLOATS, "definite(3)", "return xp.sort(xp.real(xp.linalg.eig(x)[0]))"),
    ("linalg.eigvals", _WIDE_FLOATS, "definite(3)", "return xp.sort(xp.real(xp.linalg.eigvals(x)))"),
    ("imag", _WIDE_FLOATS, "normal(8)", "return xp.imag(xp.fft.rfft(x))"),
    ("finfo", _WIDE_FLOATS, _X, "return xp.full((2,), float(xp.finfo(x.dtype).eps), dtype=x.dtype)"),
    (
        "iinfo",
        ("int32", "int64"),
        "uniform(0, 9, 3)",
        "return xp.full((2,), xp.iinfo(x.dtype).max, dtype=x.dtype)",
    ),
    ("can_cast", FLOATS, _X, "return x if xp.can_cast(x.dtype, xp.float64) else -x"),
    ("isdtype", _NUMBERS, _X, "return x if xp.isdtype(x.dtype, 'real floating') else -x"),
    ("result_type", _NUMBERS, _XY, "return xp.astype(x, xp.result_type(x, y))"),
    ("broadcast_shapes", FLOATS, _X, "return xp.ones(xp.broadcast_shapes((3, 4), (2, 1, 1)), dtype=x.dtype)"),
    ("__matmul__", _NUMBERS, f"{_X}, normal(4, 2)", "return x @ y"),
    ("__getitem__/key:slices", _ALL, _CUBE, "return x[1, ::2, -3:]"),
    ("__getitem__/key:reversed", _ALL, _CUBE, "return x[..., ::-1]"),
    ("__getitem__/key:new_axis", _ALL, _CUBE, "return x[:, None, -1, ...]"),
    ("__getitem__/key:mask", _ALL, f"{_X}, flags(3, 4)", "return x[y]"),
]

_TIES = "uniform(0, 3, 3, 4).round()"
_WIDE = "given([2**55 + 1, 2**55 + 3, -(2**55) - 1, 2**55 - 1, 5], 3, 4)"
_TINY = "uniform(1e-12, 1e-10, 3, 4)"
_KINDS = [
    (
        "ties",
        "float32",
        _TIES,
        ["argmax(x, axis=1)", "argmin(x, axis=1)", "argsort(x, axis=-1, stable=True)"],
    ),
    ("wide", "int64", _WIDE, ["sum(x, axis=1)", "max(x, axis=1)", "min(x, axis=1)", "argmax(x, axis=1)"]),
    ("wide", "int64", _WIDE, ["sort(x, axis=-1)", "cumulative_sum(x, axis=1)", "clip(x, 0, 2**55 + 2)"]),
    ("tiny", "float32", _TINY, ["mean(x, axis=1)", "std(x, axis=1, correction=0)", "linalg.vector_norm(x)"]),
]
_SMOKE = {"argmax", "concat", "matmul", "reshape", "sum", "where"}


def _sources(body: str, data: str) -> dict[str, str]:
    parameters = (
        "x, y, z"
        if re.search(r"\bz\b", body)
        else "x, y"
        if re.search(r"\by\b(?! =)", body.split("\n")[0])
        else "x"
    )
    sources = portable(parameters, body, data + "is_random = True\n" * ("xp.empty" in body))
    if "correction=1" in body:
        del sources["tensorflow"]  # Its variance has no correction.
    return sources


def _functions() -> Iterator[Script]:
    seen: set[str] = set()
    programs = [
        (
            call.partition("(")[0] + suffix(call.replace("dtype=x.dtype", "")),
            types,
            arguments,
            f"return xp.{call}",
        )
        for types, arguments, calls in _TABLE
        for call in calls
    ]
    for name, types, arguments, body in (*programs, *_BODIES):
        operation, sources = name.partition("/")[0], _sources(body, inputs(arguments))
        for type_name in types:
            profile = "full" if operation in seen else "smoke" if operation in _SMOKE else "core"
            seen.add(operation)
            yield Script(name, REQUIREMENTS["ordinary"], sources, type_name, profile)


def _kinds() -> Iterator[Script]:
    for kind, type_name, arguments, calls in _KINDS:
        for call in calls:
            sources = _sources(f"return xp.{call}", inputs(_X, arguments, arguments))
            yield Script(f"{call.partition('(')[0]}/values:{kind}", REQUIREMENTS[kind], sources, type_name)


def _casts() -> Iterator[Script]:
    for source in _ALL:
        for target in (name for name in _ALL if name != source):
            arguments = "uniform(0, 9, 3, 4)" if "uint8" in (source, target) else "uniform(-9, 9, 3, 4)"
            data = inputs("flags(3, 4)" if source == "bool" else arguments)
            sources = portable("x", f"return xp.astype(x, xp.{target})", data)
            if ("64" in target) != ("64" in source):
                del sources["jax"]  # Its 64-bit types are all on or all off.
            profile = "core" if source == "float32" and target in ("int32", "bool") else "full"
            yield Script(
                f"astype/to:{target}", "A cast gives the framework's values.", sources, source, profile
            )


@group("ArrayApi")
def array_api() -> Iterator[Script]:
    yield from elementwise()
    yield from _functions()
    yield from _kinds()
    yield from _casts()
