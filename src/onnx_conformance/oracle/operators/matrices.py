"""Matrix products, Einsum and Det."""

from __future__ import annotations

from math import prod

import numpy as np

from onnx_conformance.oracle.accuracy import (
    Bounded,
    are_whole,
    eps,
    exact,
    function,
    operand_error,
    product,
    summed,
    unspecified,
    within,
)
from onnx_conformance.oracle.meanings import Node, Number, Real, Tensor, defines
from onnx_conformance.spec.types import Array


@defines("MatMul")
def mat_mul(a: Number, b: Number) -> Bounded:
    return product(a, b)


@defines("Gemm")
def gemm(
    a: Number,
    b: Number,
    c: Number | None,
    *,
    alpha: float,
    beta: float,
    node: Node,
    **transposed: int,
) -> Bounded:
    a = a.swapaxes(-1, -2) if transposed["transA"] and a.ndim > 1 else a
    b = b.T if transposed["transB"] else b
    if c is not None and a.ndim == b.ndim == 2:
        np.broadcast_to(c, (len(a), b.shape[1]))  # It must fit even where beta is 0.
    if c is not None and beta == 0 and node.version < 29:
        unspecified("whether beta=0 hides a C that is not finite", ~np.isfinite(c.astype(np.float64)))
    c = np.zeros((), a.dtype) if c is None or beta == 0 else c
    has_whole_factors = alpha.is_integer() and beta.is_integer()
    if a.dtype == object and has_whole_factors:
        return exact(int(alpha) * (a @ b) + int(beta) * c)
    unspecified("a fractional alpha or beta on integers", a.dtype == object)
    a, b, c = (x.astype(np.float64) for x in (a, b, c))
    y = alpha * (a @ b) + beta * c
    unspecified("whether alpha=0 hides a product that is not finite", (alpha == 0) & np.isnan(y))
    size = abs(alpha) * (np.abs(a) @ np.abs(b)) + np.abs(beta * c)
    # The factors round twice each: to the type, and in their products.
    bounded = summed(y, size, a.shape[-1] + 3, whole=has_whole_factors and are_whole(a, b, c))
    return bounded.widened(abs(alpha) * operand_error(np.matmul, a, b))


@defines("GroupedMatMul")
def grouped_mat_mul(
    tokens: Real, weights: Real, group_indices: Tensor, bias: Real | None, **transposed: int
) -> Bounded:
    weights = weights.swapaxes(1, 2) if transposed["transB"] else weights
    groups, depth, width = weights.shape
    bias = np.zeros((groups, width)) if bias is None else bias
    unspecified("a group index out of range", (group_indices < 0) | (group_indices >= groups))
    y, size, of_operands = np.zeros((3, *group_indices.shape, width))
    for group in range(groups):
        m, i = np.nonzero(group_indices == group)
        y[m, i] = tokens[m] @ weights[group] + bias[group]
        size[m, i] = np.abs(tokens[m]) @ np.abs(weights[group]) + np.abs(bias[group])
        of_operands[m, i] = operand_error(np.matmul, tokens[m], weights[group])
    return summed(y, size, depth + 1, whole=are_whole(tokens, weights, bias)).widened(of_operands)


def _lengths_of_indices(term: str, shape: tuple[int, ...]) -> set[tuple[str, int]]:
    """NumPy overlooks a diagonal's mismatch with a length of 0, and reads past the end of the array."""
    head, _, tail = term.partition("...")
    lengths = {*zip(head, shape, strict=False), *zip(tail[::-1], shape[::-1], strict=False)}
    if len(lengths) > len(dict(lengths)):
        raise ValueError("a repeated index has different lengths")
    return lengths


@defines("Einsum")
def einsum(*operands: Number, equation: str) -> Bounded:
    """NumPy's convention is the text's, but for an ellipsis that the output leaves out, and for broadcasting."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    sums_ellipsis = bool(arrow) and "..." in left and "..." not in right
    terms = zip(left.split(","), operands, strict=True)
    lengths = {pair for term, x in terms for pair in _lengths_of_indices(term, x.shape)}
    unspecified("broadcasting of an index that is not in the ellipsis", len(lengths) > len(dict(lengths)))

    def contract(*factors: Array) -> Array:
        dtype = factors[0].dtype
        explicit = left + arrow + "..." * sums_ellipsis + right
        y = np.asarray(np.einsum(explicit, *factors, optimize=dtype.kind == "f"), dtype)
        return np.asarray(y.sum(tuple(range(y.ndim - len(right)))), dtype) if sums_ellipsis else y

    y = contract(*operands)
    if y.dtype == object:
        return exact(y)
    count = int(contract(*(np.ones(x.shape) for x in operands)).max(initial=0))
    size = contract(*map(np.abs, operands))
    bounded = summed(y, size, count + len(operands) - 1, whole=are_whole(*operands))
    return bounded.widened(operand_error(contract, *operands)) if len(operands) > 1 else bounded


@defines("Det")
def det(x: Real) -> Bounded:
    """Elimination gives the determinant of a matrix that is a few roundings away, in norm."""
    order = x.shape[-1]
    is_finite = np.isfinite(x).all()
    unspecified("the determinant of a matrix that is not finite", not is_finite)
    y = np.asarray(np.linalg.det(x))
    if not is_finite or x.size == 0:
        return exact(y)
    singular = np.moveaxis(np.linalg.svd(x, compute_uv=False), -1, 0)
    minors = sum(prod(np.delete(singular, i, 0)) for i in range(order))
    # LAPACK's users add the pivots' logarithms.
    logarithms = np.abs(np.log(singular)).sum(0)
    error = 2 * eps() * singular[0] * minors + function(y, exponent=logarithms).error
    return within(y, error, "the accuracy of elimination with pivoting")
