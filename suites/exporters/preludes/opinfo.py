"""A program made of one sample of one entry in PyTorch's OpInfo list. Every tensor of the sample is an input."""

import random
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.testing._internal import common_methods_invocations as catalogue
from torch.utils import _pytree as pytree

# Random operators are listed inside a wrapper that sets the seed, which is no part of them.
catalogue.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)


def samples(info: Any, dtype: torch.dtype, seed: int) -> Any:
    torch.manual_seed(seed)
    np.random.seed(seed)
    random.seed(seed)
    drawn = info.sample_inputs_func(info, "cpu", dtype, False)
    return ((sample.input, sample.args, sample.kwargs) for sample in drawn)


def as_array(tensor: torch.Tensor) -> Any:
    return as_real(tensor).numpy(force=True).copy()


def as_real(value: Any) -> Any:
    """ONNX has no arithmetic on complex numbers, so they go in and out as pairs."""
    is_complex = isinstance(value, torch.Tensor) and value.is_complex()
    return torch.view_as_real(value.resolve_conj()) if is_complex else value


def constants(sample: Any) -> str:
    return str(pytree.tree_map_only(torch.Tensor, lambda tensor: (tensor.shape, tensor.dtype), sample))


def arrays_of(sample: Any) -> tuple[Any, ...]:
    return tuple(as_array(leaf) for leaf in pytree.tree_leaves(sample) if isinstance(leaf, torch.Tensor))


def module_of(info: Any, sample: Any) -> nn.Module:
    parts, structure = pytree.tree_flatten(sample)
    places = {i: part.is_complex() for i, part in enumerate(parts) if isinstance(part, torch.Tensor)}

    class Program(nn.Module):
        def forward(self, *tensors: torch.Tensor) -> Any:
            filled = list(parts)
            for (place, is_complex), tensor in zip(places.items(), tensors, strict=True):
                filled[place] = torch.view_as_complex(tensor) if is_complex else tensor
            first, args, kwargs = pytree.tree_unflatten(filled, structure)
            results = pytree.tree_leaves(info.op(first, *args, **kwargs))
            return tuple(as_real(result) for result in results if result is not None)

    return Program().eval()


def other_arrays(first: Any, second: Any) -> tuple[Any, ...]:
    """Another draw of the sample. Floats that the sample fixes are scaled, which keeps their signs and order."""
    pairs = zip(
        arrays_of(first), arrays_of(second if constants(first) == constants(second) else first), strict=True
    )
    return tuple(
        np.asarray(b * 0.875) if b.dtype.kind == "f" and np.array_equal(a, b) else b for a, b in pairs
    )


def from_opinfo(name: str, dtype: torch.dtype, index: int) -> tuple[nn.Module, list[Any]]:
    [info] = [info for info in catalogue.op_db if info.full_name == name]
    first, second = (next(islice(samples(info, dtype, seed), index, None)) for seed in (0, 1))
    return module_of(info, first), [arrays_of(first), other_arrays(first, second)]
