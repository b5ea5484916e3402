"""How a script runs its program in JAX."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

program: Any


def native(arguments: Any) -> Any:
    """JAX takes NumPy's arrays, and its own would lose their 64-bit types."""
    return arguments


def run(arguments: Any) -> list[Any]:
    with jax.enable_x64(any(array.dtype.itemsize == 8 for array in jax.tree.leaves(arguments))):
        results = program(*jax.tree.map(jnp.asarray, arguments))
        return [np.asarray(result) for result in jax.tree.leaves(results)]
