"""Cast and CastLike.

Two rules are the suite's, since everything relies on them and the text does not state them: a float that is
in range is truncated to an integer of eight bits or more, and a float is rounded to nearest even.
"""

from __future__ import annotations

from decimal import Decimal, InvalidOperation

import numpy as np
from onnx import TensorProto

from onnx_conformance.oracle.accuracy import Bounded, exact, quantized, satisfying, unspecified
from onnx_conformance.oracle.conversions import FINITE_ONLY, FLOAT8, UNSIGNED_ZERO, overflows, to_float
from onnx_conformance.oracle.expected import wrap
from onnx_conformance.oracle.meanings import Node, Tensor, as_number, defines
from onnx_conformance.spec.types import (
    DTYPES,
    Array,
    DType,
    dtype_of,
    is_float,
    is_integer,
    is_native,
    limits,
)

E8M0 = DTYPES["float8e8m0"]


@defines("Cast")
def cast(
    x: Tensor, *, to: int | str, saturate: int = 1, round_mode: str = "up", node: Node
) -> Bounded | Tensor:
    """Opset 1 names the type, and later ones number it."""
    dtype = dtype_of(TensorProto.DataType.Value(to) if isinstance(to, str) else to)
    return _cast(x, dtype, bool(saturate), round_mode, node.version)


@defines("CastLike")
def cast_like(
    x: Tensor, target_type: Tensor, *, saturate: int = 1, round_mode: str = "up", node: Node
) -> Bounded | Tensor:
    drops_mode = target_type.dtype == E8M0 and round_mode != "up"
    unspecified("the function body of CastLike does not pass round_mode on", drops_mode)
    return _cast(x, target_type.dtype, bool(saturate), round_mode, node.version)


def _cast(x: Array, dtype: DType, saturate: bool, round_mode: str, version: int) -> Bounded | Tensor:
    if x.dtype == dtype and dtype not in (*FLOAT8, E8M0):
        return x
    if dtype == object:
        return _to_string(x)
    numbers = _from_string(x, dtype) if x.dtype == object else as_number(x)
    if dtype == bool:
        return np.asarray(numbers != 0)
    if is_integer(dtype):
        return _to_integer(numbers, dtype, version).typed(dtype)
    real = numbers.astype(np.float64)
    if dtype == E8M0:
        return _to_power_of_two(real, saturate, round_mode).typed(dtype)
    if x.dtype == dtype:
        unspecified("whether a cast to the same type saturates an infinity", np.isinf(real) & saturate)
    return _to_float(real, dtype, saturate, version)


def _to_integer(numbers: Array, dtype: DType, version: int) -> Bounded:
    least, greatest = limits(dtype)
    if numbers.dtype.kind != "f":
        whole = numbers.astype(object)
        unspecified(
            "an integer out of range before opset 9", (version < 9) & ((whole < least) | (whole > greatest))
        )
        return exact(wrap(whole, dtype))
    is_in_range = (numbers >= least) & (numbers < greatest + 1) & (np.ceil(numbers) <= greatest)
    if not is_native(dtype):
        unspecified("how a fraction is rounded to fewer than eight bits", numbers != np.trunc(numbers))
    whole = wrap(np.trunc(np.where(np.isfinite(numbers), numbers, 0)), dtype)
    return exact(whole).unless(~is_in_range, "a float outside the range of an integer type")


def _to_float(real: Array, dtype: DType, saturate: bool, version: int) -> Bounded:
    if dtype in FINITE_ONLY:
        unspecified("NaN in a type that has none", np.isnan(real))
        is_beyond = np.isinf(real) | overflows(real, dtype)
        # ONNX's node tests show float4e2m1 saturating, and no float6 out of range.
        unspecified(
            "overflow in a float6, which has no infinity", is_beyond & (dtype != DTYPES["float4e2m1"])
        )
    elif version < 13:
        unspecified("a float out of range before opset 13", np.isfinite(real) & overflows(real, dtype))
    if dtype in UNSIGNED_ZERO and version < 24:
        real = np.where(np.isinf(real), np.nan, real)
    # Going through float32 rounds twice, which matters only within a float32 ULP of a tie.
    detour = np.nan_to_num(np.abs(real - real.astype(np.float32)), posinf=0) * (dtype.itemsize < 4)
    rounded = quantized(lambda value: to_float(value, dtype, saturate=saturate), real, detour, dtype)
    return rounded.with_signed_zero((real == 0) & (dtype in FLOAT8))


def _to_power_of_two(real: Array, saturate: bool, round_mode: str) -> Bounded:
    least, greatest = limits(E8M0)
    fraction, exponent = np.frexp(np.abs(real))
    goes_up = {"up": fraction > 0.5, "down": False, "nearest": fraction >= 0.75}[round_mode]
    power = np.ldexp(0.5, exponent + goes_up)
    is_below, is_above = np.abs(real) < least, np.abs(real) > greatest
    if (saturate, round_mode) not in ((True, "up"), (False, "nearest")):
        unspecified("float8e8m0 out of range, in a mode that the table leaves out", is_below | is_above)
    power = np.where(
        is_below, least if saturate else np.nan, np.where(is_above, greatest if saturate else np.nan, power)
    )
    y = exact(np.where(np.isnan(real), np.nan, power))
    return y.unless(np.signbit(real) & ~np.isnan(real), "a negative value in float8e8m0")


def _parse(text: str) -> Decimal | None:
    try:
        return Decimal(text)
    except InvalidOperation:
        return None


def _from_string(x: Array, dtype: DType) -> Array:
    parsed = [_parse(text) for text in x.reshape(-1)]
    unspecified("a string that is not a number", any(number is None for number in parsed))
    unspecified("which strings are true", dtype == bool)
    numbers = [Decimal(0) if number is None else number for number in parsed]
    if not is_integer(dtype):
        return np.array([float(number) for number in numbers]).reshape(x.shape)
    least, greatest = limits(dtype)
    whole = [int(number) if number.is_finite() else 0 for number in numbers]
    unspecified(
        "a string that is not a plain integer", any(not text.lstrip("-").isdigit() for text in x.reshape(-1))
    )
    unspecified(
        "a string outside the range of an integer type", any(not least <= n <= greatest for n in whole)
    )
    return np.array(whole, object).reshape(x.shape)


def _to_string(x: Array) -> Bounded:
    """The format is open, so any spelling of the number will do, where six digits spell it exactly."""
    numbers = as_number(x).reshape(-1).tolist()
    unspecified("how a bool is spelled", x.dtype == bool)
    if is_float(x.dtype):
        unspecified(
            "how many digits a float is given", any(float(f"{n:.6g}") != n or np.isinf(n) for n in numbers)
        )
    spelled = [str(n) for n in (x.reshape(-1) if is_native(x.dtype) else numbers)]

    def spells_them(texts: Array) -> bool:
        parsed = map(_parse, texts.reshape(-1))
        return all(
            p is not None and not p.is_nan() and p == Decimal(repr(n))
            for p, n in zip(parsed, numbers, strict=True)
        )

    return satisfying(
        np.array(spelled, object).reshape(x.shape), spells_them, "strings that spell the numbers"
    )
