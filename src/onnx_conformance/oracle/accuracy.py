"""The suite's accuracy rules. ONNX states none; docs/accuracy.md gives these with their reasons.

A meaning computes the truth in float64 or in Python integers, and wraps it in the rule of its class.
Every rule is exact for integers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod, sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from onnx_conformance.oracle.arithmetic import BFLOAT16, FLOAT16, FLOAT32
from onnx_conformance.oracle.trial import Trial, current, running
from onnx_conformance.spec.types import (
    Array,
    DType,
    epsilon,
    is_float,
    limits,
    round_to,
    smallest_normal,
    ulp,
)

REVISION = 3
"""Part of every case's digest. Raise it when a rule here changes what passes."""

Axes = int | tuple[int, ...] | None


@dataclass(slots=True)
class Bounded:
    """A true value and how far from it a backend may be."""

    truth: Array
    error: Array | float
    """Absolute, for each element. Infinite where any value will do."""
    rule: str
    signed_zero: Array | bool = False
    """Where the sign of a zero counts."""
    dtype: DType | None = None
    """Needed only where the schema does not tie the output's type to an input's."""
    accepts: Callable[[Array], bool] | None = None
    shared_zeros: Array | None = None
    """Outputs that hold this same array must, wherever it is true, be zero together or not at all."""

    def moved(self, move: Callable[[Array], Array]) -> Bounded:
        """The same values and bounds, rearranged."""

        def along(part: Any) -> Array:
            return move(np.broadcast_to(part, self.truth.shape))

        return replace(
            self, truth=along(self.truth), error=along(self.error), signed_zero=along(self.signed_zero)
        )

    def reshape(self, shape: tuple[int, ...] | list[int]) -> Bounded:
        return self.moved(lambda part: part.reshape(shape))

    def typed(self, dtype: DType) -> Bounded:
        return replace(self, dtype=np.dtype(dtype))

    def with_signed_zero(self, where: ArrayLike = True) -> Bounded:
        return replace(self, signed_zero=np.asarray(where, bool))

    def widened(self, error: ArrayLike) -> Bounded:
        if not np.count_nonzero(error):
            return self
        return replace(self, error=self.error + np.where(np.isfinite(self.truth), error, 0.0))

    def admitting(self, other: ArrayLike) -> Bounded:
        """Widened to take a second reading of the text, such as a function body with float32 constants."""
        trial = current()
        trial.has_second_reading = True
        if trial.takes_second_reading:
            return replace(self, truth=np.asarray(other))
        return replace(self, error=self.error + _finite(np.subtract(other, self.truth)))

    def ignoring(self, where: ArrayLike) -> Bounded:
        """Any value will do for these elements, and the others are still scored."""
        return replace(self, error=np.where(where, np.inf, self.error)) if np.any(where) else self

    def unless(self, where: ArrayLike, reason: str) -> Bounded:
        """The text leaves these elements open. If there are any, the case is not scored.

        In a whole network, probes show whether an open integer matters. T5 casts a logarithm of 0, and discards it.
        """
        if self.truth.dtype.kind == "f" or not current().arithmetic.by_chance:
            unspecified(reason, where)
        return self.ignoring(where)


def by_either(
    call: Callable[[dict[str, Any]], Sequence[Any]], first: dict[str, Any], second: dict[str, Any]
) -> Sequence[Any]:
    """A meaning's results for the first reading of its attributes, which admit those for the second."""
    trial = current()
    trial.has_second_reading = True
    results = call(second if trial.takes_second_reading else first)
    if not trial.wants_bounds:
        return results
    with running(Trial(dtype=trial.dtype, wants_bounds=False)):  # Free of a probe's noise.
        pairs = list(zip(call(first), call(second), strict=True))
    return [
        result.admitting(result.truth + (b.truth - a.truth)) if isinstance(result, Bounded) else result
        for result, (a, b) in zip(results, pairs, strict=True)
    ]


def unspecified(reason: str, where: ArrayLike = True) -> None:
    """Note that the text does not settle this evaluation. The meaning still returns its best value."""
    if np.count_nonzero(where):
        current().unspecified[reason] = None


def takes_other_reading(reason: str) -> bool:
    """For an open point that has two readings. The probes of a whole network take the other, to see if it matters."""
    trial = current()
    if not trial.arithmetic.by_chance:
        unspecified(reason)
        return False
    trial.needs_probes = True
    return trial.noise is not None


def eps() -> float:
    """The ULP of 1.0 under the rules in force."""
    trial = current()
    return epsilon(trial.rule_type) * trial.slack


def _ulp(truth: Array, times: int = 1) -> Array:
    trial = current()
    return ulp(truth, trial.rule_type, times * trial.slack)


class Allowance(NamedTuple):
    """What the rules of one type allow beyond the rounding that no backend can avoid."""

    function_ulps: int
    """For the approximation of an elementwise function."""
    cancelling_eps: int
    """Times the size of the terms that cancel in such a function's textbook formula."""
    spare_roundings: int
    """For a sum that is computed by way of a transform, such as Winograd's."""
    carried_ulps: int
    """The least that a probe disturbs an inexact step by."""
    carried_share: float
    """How much of a step's bound a probe disturbs it by. Honest rounding fills less than half of one."""


# bfloat16 has so few bits that float16's allowances would pass an answer that is 5% off.
_ALLOWANCES = {FLOAT16: Allowance(4, 2, 1, 3, 1), BFLOAT16: Allowance(3, 1, 0, 2, 0.5)}
_WIDE = Allowance(32, 4, 1, 3, 1)
_BY_CHANCE = {dtype: own._replace(carried_ulps=1, carried_share=0.5) for dtype, own in _ALLOWANCES.items()}
_GROWTH_BY_CHANCE = 1.5
"""Roundings of both signs leave a sum off by about 0.3 eps of its terms' size, however many they are."""


def _allowance() -> Allowance:
    trial = current()
    return (_BY_CHANCE if trial.arithmetic.by_chance else _ALLOWANCES).get(trial.rule_type, _WIDE)


def _takes_bound(real: Array) -> bool:
    return real.dtype.kind == "f" and current().wants_bounds


def exact(truth: ArrayLike) -> Bounded:
    """The nearest value of the output's type, and no other. Either zero will do."""
    return Bounded(np.asarray(truth), 0.0, "exact")


def masked(copy: Array, is_copied: ArrayLike) -> Bounded | Array:
    """Elements that are copied, among zeros that may have either sign, as a product with a mask leaves them."""
    if not (is_float(copy.dtype) or copy.dtype.kind == "c"):
        return copy
    return Bounded(
        copy, 0.0, "copied exactly, with either zero elsewhere", np.broadcast_to(is_copied, copy.shape)
    )


def within(truth: ArrayLike, error: ArrayLike, rule: str) -> Bounded:
    """A bound of the meaning's own, with the words that explain it. Build it from `eps()`."""
    real = np.asarray(truth)
    if not _takes_bound(real):
        return exact(real)
    # A bound that is NaN admits anything.
    return Bounded(real, np.where(np.isfinite(real), np.fmin(error, np.inf), 0.0), rule)


def rounded(truth: ArrayLike, ulps: ArrayLike = 1, cancels: ArrayLike = 0) -> Bounded:
    """A step or two of arithmetic: 1 ULP for a sum or a product, 3 for a quotient.

    `cancels` is the size of the rounded terms whose difference the result is.
    """
    real = np.asarray(truth)
    if not _takes_bound(real):
        return exact(real)
    return within(real, np.multiply(ulps, _ulp(real)) + eps() * _finite(cancels), "a few ULP of arithmetic")


def function(truth: ArrayLike, *, exponent: ArrayLike = 0, cancels: ArrayLike = 0) -> Bounded:
    """An elementwise function, as a good polynomial approximation computes it.

    `exponent` is the argument of an exponential inside, whose own rounding the result magnifies.
    `cancels` is the size of the terms that cancel in the textbook formula.
    """
    real = np.asarray(truth, np.float64)
    if not _takes_bound(real):
        return exact(real)
    magnified = 2 * np.minimum(_finite(exponent), np.log(limits(current().dtype)[1]))
    error = (function_ulps() + magnified) * _ulp(real) + _allowance().cancelling_eps * eps() * _finite(
        cancels
    )
    return within(real, error, "the accuracy of an elementwise function")


def function_ulps() -> int:
    return _allowance().function_ulps


def _finite(size: ArrayLike) -> Any:
    if isinstance(size, int):
        return abs(size)
    return np.where(np.isfinite(size), np.abs(size), 0.0)


def growth(count: int) -> float:
    """How many eps of the terms' total size a sum of `count` terms may lose, in any order."""
    trial = current()
    if trial.arithmetic.by_chance and trial.rule_type in _BY_CHANCE:
        return _GROWTH_BY_CHANCE
    spare = _allowance().spare_roundings
    at_worst, by_chance = count / 2 + spare, sqrt(count) + 2 * spare
    return min(at_worst, by_chance) if count <= 64 else at_worst


def summed(truth: ArrayLike, size: ArrayLike, count: int, *, whole: bool = False) -> Bounded:
    """A sum of `count` terms whose absolute values add up to `size`.

    `whole` says that the terms are integers. If every partial sum then fits the significand, order
    cannot matter, and only enough is allowed for a transform (Winograd, FFT) done in float32 or better.
    """
    real = np.asarray(truth)
    if not _takes_bound(real):
        return exact(real)
    lost: Any = growth(count) * eps()
    if whole:
        fits = np.less_equal(size, 2 / epsilon(current().rule_type))
        lost = np.where(fits, min(growth(count), 2 + sqrt(count)) * min(eps(), epsilon(FLOAT32)), lost)
    return within(real, _ulp(real) + lost * _finite(size), "the rounding of a sum in any order")


def are_whole(*operands: Array) -> bool:
    return all(x.dtype.kind != "f" or bool((x == np.rint(x)).all()) for x in operands)


def count_along(x: Array, axes: Axes) -> int:
    return x.size if axes is None else prod(x.shape[axis] for axis in np.atleast_1d(axes).astype(int))


def total(terms: Array, axes: Axes = None, *, keepdims: bool = False) -> Bounded:
    """`terms.sum(axes)` under the rule for sums."""
    terms = np.asarray(terms, getattr(terms, "dtype", object))  # Arithmetic at rank 0 gives bare scalars.
    size = np.asarray(np.abs(terms), terms.dtype).sum(axes, keepdims=keepdims)
    truth = np.asarray(terms.sum(axes, keepdims=keepdims), terms.dtype)
    return summed(truth, size, count_along(terms, axes), whole=are_whole(terms))


def product(a: Array, b: Array) -> Bounded:
    """`a @ b` under the rule for sums."""
    if a.dtype.kind != "f":
        return exact(np.asarray(a @ b, a.dtype))
    if not current().wants_bounds:
        return exact(a @ b)
    y = summed(a @ b, np.abs(a) @ np.abs(b), a.shape[-1], whole=are_whole(a, b))
    return y.widened(operand_error(np.matmul, a, b))


def operand_error(multiply: Callable[..., Array], *operands: Array) -> Array | float:
    """How far a sum of products can move where the arithmetic rounds its operands.

    `multiply` computes that sum from the operands. It is given their magnitudes.
    """
    trial = current()
    bits = trial.arithmetic.operand_bits.get(trial.dtype)
    if bits is None or not trial.wants_bounds:
        return 0.0
    sizes = [_finite(x) for x in operands]
    greatest = [size + _rounding_to(bits, size) for size in sizes]
    return multiply(*greatest) - multiply(*sizes)


def _rounding_to(bits: int, x: Array) -> Array:
    """Half a step of a float with so many significant bits, and nothing where it holds the value."""
    step = np.ldexp(1.0, np.frexp(x)[1] - bits)
    return np.where(x % step == 0, 0.0, step / 2)


def quantized(snap: Callable[[Array], Array], real: Array, error: ArrayLike, dtype: DType) -> Bounded:
    """`snap(real)`, for a monotonic rounding to `dtype` of a real that is known only to within `error`."""
    truth = np.asarray(snap(real), np.float64)
    spread = np.zeros(truth.shape)
    for side in (snap(real - error), snap(real + error)):
        spread = np.fmax(spread, np.abs(side - truth))
    if spare_steps := current().arithmetic.spare_steps:
        spread = spread + spare_steps * _one_step(truth, real, dtype)
    return within(truth, spread, "exact, but for one step at an inexact tie").typed(dtype)


def dithered(steps: Array) -> Array:
    """A number of quantization steps, which a probe of a whole network moves by up to half a step.

    Once one value has rounded the other way, those of the next few layers round as if at random.
    """
    trial = current()
    trial.needs_probes = True
    return steps if trial.noise is None else steps + trial.noise.uniform(-0.5, 0.5, steps.shape)


def _one_step(truth: Array, real: Array, dtype: DType) -> Array | int:
    """None beyond a float's range, where the next step is infinity: failing to saturate is no imprecision."""
    return np.where(np.abs(real) > limits(dtype)[1], 0, ulp(truth, dtype)) if is_float(dtype) else 1


def satisfying(example: Array, accepts: Callable[[Array], bool], rule: str) -> Bounded:
    """Any tensor of the example's type and shape that passes a test, which `rule` puts in words."""
    return Bounded(example, np.inf, rule, dtype=example.dtype, accepts=accepts)


def fits(real: Array) -> Array:
    """Where the type that the node computes in holds a real exactly."""
    return round_to(real, current().dtype).astype(np.float64) == real


def carry(step: Bounded) -> Array:
    """The value of an inexact step inside a formula, for the next step to use.

    The evaluator repeats such a formula with each carried step disturbed by what its rule allows, and
    adds to the result's bound a multiple of how far the result moves.
    """
    trial = current()
    if step.accepts is not None and trial.arithmetic.by_chance and is_float(step.truth.dtype):
        # A network may multiply its noise by zero, and the probes show whether it does.
        return carry(Bounded(step.truth.astype(np.float64), np.inf, step.rule)).astype(step.truth.dtype)
    if step.accepts is not None:
        unspecified("a later step depends on a value that the text does not fix")
        return step.truth
    if not np.count_nonzero(step.error):
        return step.truth
    trial.needs_probes = True
    if trial.noise is None:
        return step.truth
    if step.truth.dtype.kind != "f":
        flipped = np.isinf(step.error) & (trial.noise.random(step.truth.shape) < 0.5)
        return np.where(flipped, step.truth == 0, step.truth).astype(step.truth.dtype)
    # Rounding fills half of a 1-ULP bound, where other rules leave more room, so it is disturbed further.
    allowance = _allowance()
    reach = np.fmax(allowance.carried_share * step.error, _ulp(step.truth, allowance.carried_ulps))
    reach = np.where(np.greater(step.error, 0), reach, 0.0)
    if trial.arithmetic.by_chance:
        # Exporters compute sizes in floats, as in ceil(8 / 2), and count on a whole result being exact.
        reach = np.where(np.isfinite(reach) & (step.truth == np.rint(step.truth)), 0.0, reach)
    if np.count_nonzero(is_open := np.isinf(reach)):
        reach = np.where(is_open, 1e3 * (1 + _finite(step.truth)), reach)
    noise = np.minimum(np.maximum(trial.noise.standard_normal(step.truth.shape) / 2, -1), 1)
    disturbed = np.where(reach > 0, step.truth + trial.direction * noise * reach, step.truth)
    if trial.direction < 0:
        # Noise never lands on zero, where cancellation often does, and NonZero tells the two apart.
        flushed = min(smallest_normal(trial.rule_type), smallest_normal(FLOAT32)) * (reach > 0)
        may_vanish = (step.truth != 0) & (np.abs(step.truth) <= np.fmax(step.error, flushed)) & ~is_open
        return np.where(may_vanish, 0 * step.truth, disturbed)
    return disturbed
