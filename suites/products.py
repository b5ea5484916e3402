"""The shapes that matrix products sweep, be they of floats or of quantized integers."""

OPERANDS: dict[str, tuple[tuple[int, ...], tuple[int, ...]]] = {
    "batches": ((2, 3, 5), (2, 5, 4)),
    "shared-right": ((2, 3, 5), (5, 4)),
    "shared-left": ((3, 5), (2, 5, 4)),
    "broadcast": ((2, 1, 3, 5), (3, 5, 4)),
    "vector-left": ((5,), (2, 5, 4)),
    "vector-right": ((2, 3, 5), (5,)),
    "vectors": ((5,), (5,)),
    "empty-inner": ((3, 0), (0, 4)),
    "empty-batch": ((0, 3, 5), (1, 5, 4)),
}

BLOCKED = {"ragged": (37, 131, 35), "one-row": (1, 259, 67), "one-column": (67, 259, 1)}
"""M, K and N that leave a remainder in any blocking."""
