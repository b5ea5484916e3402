"""How a backend is taken to compute. The oracle's answer to a model depends on this, and on nothing else about it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from onnx_conformance.spec.types import DTYPES, Array, DType

FLOAT16, BFLOAT16 = DTYPES["float16"], DTYPES["bfloat16"]
FLOAT32, FLOAT64 = DTYPES["float32"], DTYPES["float64"]


@dataclass(frozen=True, eq=False)
class Arithmetic:
    """Each mapping is by the type that the model declares. A type that it lacks is treated as declared."""

    held_in: Mapping[DType, DType] = field(default_factory=dict)
    """The float that inputs and the results of nodes are rounded to."""
    computed_in: Mapping[DType, DType] = field(default_factory=dict)
    """The float whose accuracy rules apply."""
    lost_bits: Mapping[DType, int] = field(default_factory=dict)
    """How many bits less accurate than those rules each step may be."""
    operand_bits: Mapping[DType, int] = field(default_factory=dict)
    """The significant bits that the operands of matrix products and convolutions may be rounded to."""
    spare_steps: int = 0
    """How many steps a cast or a quantization may be off."""
    by_chance: bool = False
    """Roundings fall as they usually do, not at their worst, and any quantization may go to either neighbour."""
    overflows: bool = False
    """A value beyond the range of the float that it is held in becomes infinite. Otherwise it stays as it is."""

    def rules_of(self, dtype: DType) -> DType:
        return self.computed_in.get(dtype, dtype)

    def held(self, x: Array) -> Array:
        """A tensor as the backend sees it."""
        if x.dtype not in self.held_in:
            return x
        narrow = x.astype(self.held_in[x.dtype]).astype(x.dtype)
        return narrow if self.overflows else np.where(np.isinf(narrow), x, narrow)


AS_DECLARED = Arithmetic()

PRECISIONS = {
    "tf32": Arithmetic(operand_bits={FLOAT32: 11}),
    "bfloat16": Arithmetic(operand_bits={FLOAT32: 8}),
    "float16": Arithmetic(held_in={FLOAT32: FLOAT16}, computed_in={FLOAT32: FLOAT16}),
}
"""The ways in which accelerators trade float32's accuracy for speed."""

NARROWER: dict[DType, DType] = {FLOAT64: FLOAT32, FLOAT32: FLOAT16}
LOST_BITS = {FLOAT16: 3, BFLOAT16: 1}
"""float16 then has bfloat16's precision. Nothing is narrower than bfloat16, but truncating costs it a bit."""

NARROWER_ARITHMETICS = (
    Arithmetic(computed_in=NARROWER, lost_bits=LOST_BITS, spare_steps=1),
    Arithmetic(held_in=NARROWER, computed_in=NARROWER),
    PRECISIONS["bfloat16"],
    Arithmetic(held_in={FLOAT32: BFLOAT16}, operand_bits={FLOAT32: 8}),
)
"""What can explain an answer that is close but does not pass, and so make it imprecise."""
