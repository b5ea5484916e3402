"""How a script runs its program in PyTorch."""

from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils import _pytree as pytree

program: nn.Module
torch.manual_seed(0)


def trained(module: nn.Module) -> nn.Module:
    """Fresh scales, biases and statistics are ones and zeros, which would hide an exporter that drops them."""
    for tensor in module.state_dict().values():
        if tensor.is_floating_point() and tensor.unique().numel() == 1:
            tensor.uniform_(0.5, 1.5)
    return module.eval()


def native(arguments: Any) -> Any:
    return pytree.tree_map_only(np.ndarray, torch.tensor, arguments)


def run(arguments: Any) -> list[Any]:
    with torch.no_grad():
        results = [leaf for leaf in pytree.tree_leaves(program(*native(arguments))) if leaf is not None]
    return [leaf.numpy(force=True) if isinstance(leaf, torch.Tensor) else leaf for leaf in results]
