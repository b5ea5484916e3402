"""A PyTorch network as a program of the zoo."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils import _pytree as pytree

from .seeds import gain_for, spread, vector_like

# PyPI's torchvision is built for CUDA. Beside a CPU torch, this module alone keeps it from being imported.
sys.modules.setdefault("torchvision._meta_registrations", ModuleType("unused"))

CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose1d, nn.ConvTranspose2d)


class Program(nn.Module):
    """Takes one dict of inputs, and gives a flat tuple of tensors."""

    def __init__(self, network: nn.Module, call: Any) -> None:
        super().__init__()
        self.network, self.call = network, call

    def forward(self, given: dict[str, Any]) -> tuple[Any, ...]:
        results = pytree.tree_leaves(self.call(self.network, **given))
        return tuple(result for result in results if isinstance(result, torch.Tensor))


def directly(network: nn.Module, **given: Any) -> Any:
    return network(*given.values())


def seed(network: nn.Module) -> None:
    """A layer's weights suit the number of terms in its sums. Other tables, such as positions, are of size 1/2."""
    statistics = [(name, tensor) for name, tensor in network.named_buffers() if "running_" in name]
    learned = [(name, tensor) for name, tensor in network.named_parameters() if tensor.requires_grad]
    for name, tensor in [*learned, *statistics]:
        owner, _, own = name.rpartition(".")
        if tensor.squeeze().ndim < 2:
            values = vector_like(tensor.numpy(force=True), is_bias=own == "bias")
        elif isinstance(network.get_submodule(owner), CONVOLUTIONS):
            values = spread(tensor.shape, tensor[0].numel() ** -0.5)
        elif "weight" in own or "proj" in own:
            values = spread(tensor.shape, tensor.shape[-1] ** -0.5)
        else:
            values = spread(tensor.shape, 0.5)
        tensor.copy_(torch.tensor(values))


def balance(program: nn.Module, example: Any) -> None:
    """Scales each layer in turn to a result near 1 in size, so that no branch drowns and attention is not flat."""
    scaled = set()

    def scale(layer: Any, arguments: Any, result: Any) -> Any:
        if id(layer.weight) in scaled or not (arguments and isinstance(result, torch.Tensor)):
            return result
        scaled.add(id(layer.weight))
        gain = gain_for(result.numpy())
        layer.weight.mul_(gain)
        bias = getattr(layer, "bias", None)
        if bias is None:
            return result * gain
        bias = bias.reshape(-1, *[1] * (layer.weight.ndim - 2))
        return (result - bias) * gain + bias

    layers = [
        layer
        for layer in program.modules()
        if isinstance(layer, (nn.Linear, nn.Embedding, *CONVOLUTIONS))
        and isinstance(layer.weight, nn.Parameter)
    ]
    hooks = [layer.register_forward_hook(scale) for layer in layers]
    program(*pytree.tree_map_only(np.ndarray, torch.tensor, example))
    for hook in hooks:
        hook.remove()


def program_of(network: nn.Module, call: Any, example: Any) -> nn.Module:
    program = Program(network, call).eval()
    with torch.no_grad():
        seed(network)
        balance(program, example)
    return program


def timm(path: str, *arguments: Any, **configuration: Any) -> Any:
    """A class or a function of timm.models, called."""
    module, name = path.split(".")
    return getattr(import_module(f"timm.models.{module}"), name)(*arguments, **configuration)


def timm_model(name: str, **configuration: Any) -> Any:
    return import_module("timm").create_model(name, num_classes=10, **configuration)


def timm_blocks(*stages: str, **configuration: Any) -> Any:
    """The blocks of the EfficientNet family, in timm's notation."""
    return timm("_efficientnet_builder.decode_arch_def", [stage.split() for stage in stages], **configuration)


def features_and_logits(network: Any, x: Any) -> Any:
    """Pooling averages most mistakes away, so the features before it are an output too."""
    features = network.forward_features(x)
    return network.forward_head(features), features


def diffusers(name: str, **configuration: Any) -> Any:
    return getattr(import_module("diffusers"), name)(**configuration)


def torchvision(path: str) -> Any:
    module, _, name = f"torchvision.models.{path}".rpartition(".")
    return getattr(import_module(module), name)


def hard_gate() -> Any:
    return partial(import_module("timm.models._efficientnet_blocks").SqueezeExcite, gate_layer="hard_sigmoid")


def with_features(network: nn.Module, layer: nn.Module, x: Any) -> Any:
    features = []
    with layer.register_forward_hook(lambda _, __, result: features.append(result)):
        return network(x), features


def gated_blocks() -> dict[str, Any]:
    mixers = import_module("timm.models.mlp_mixer")
    return {"block_layer": mixers.SpatialGatingBlock, "mlp_layer": mixers.GatedMlp}
