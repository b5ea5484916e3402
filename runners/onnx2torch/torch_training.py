"""What the PyTorch importers share for training: autograd and torch.optim, on a module that one has made."""

from collections.abc import Callable
from math import sqrt
from typing import Any

import numpy as np
import onnx
import torch
from torch_values import input_names

Arrays = dict[str, Any]
Forward = Callable[[dict[str, torch.Tensor]], list[Any]]
Importer = Callable[[onnx.ModelProto], tuple[torch.nn.Module, Forward]]
"""Gives the module, and a function from its inputs by name to the model's outputs."""


REFUSALS = ("is not differentiable with respect to", "derivative for")


class LostWeightError(Exception):
    """The module holds an initializer in a form that the adapter cannot trace back."""


def gradients(
    importer: Importer, model: bytes, feeds: Arrays, cotangents: Arrays, directions: Arrays, names: list[str]
) -> list[Any]:
    proto = onnx.load_from_string(model)
    module, forward = importer(proto)
    inputs = {name: torch.from_numpy(feeds[name]) for name in input_names(proto)}
    stored = {t.name: onnx.numpy_helper.to_array(t) for t in proto.graph.initializer if t.name in names}
    factors = {
        1.0,
        *(a.f for node in proto.graph.node if node.op_type == "Gemm" for a in node.attribute if a.f),
    }
    holders = {name: _holders(module, weight, factors) for name, weight in stored.items()}
    leaves = [inputs[name] for name in names if name in inputs] + [
        t for own in holders.values() for t, _ in own
    ]
    for leaf in leaves:
        leaf.requires_grad_()

    outputs = forward(inputs)
    by_name = dict(zip((output.name for output in proto.graph.output), outputs, strict=False))
    seeds = [(by_name.get(name), cotangent) for name, cotangent in cotangents.items()]
    if directions:
        first = _backward(seeds, [inputs[name] for name in directions], again=True)
        seeds = list(zip(first, directions.values(), strict=True))
    found = dict(zip(map(id, leaves), _backward(seeds, leaves), strict=True))

    def gradient(name: str) -> Any:
        if name in inputs:
            return found[id(inputs[name])]
        parts = [(t, factor, found[id(t)]) for t, factor in holders[name] if found[id(t)] is not None]
        if not parts and any(p.requires_grad and id(p) not in found for p in module.parameters()):
            raise LostWeightError(f"{name} gets no gradient, but a parameter that may be derived from it can")
        return _gathered(stored[name], parts)

    return [list(map(_array, outputs)), [_array(gradient(name)) for name in names]]


def _array(value: Any) -> Any:
    return value.numpy(force=True) if isinstance(value, torch.Tensor) else value


def _backward(seeds: list[tuple[Any, Any]], leaves: list[torch.Tensor], again: bool = False) -> list[Any]:
    """An output of the wrong shape gets no cotangent. The verdict is then about that output."""
    live = [(y, seed) for y, seed in seeds if getattr(y, "requires_grad", False) and y.shape == seed.shape]
    if not live:
        return [None] * len(leaves)
    ys, weights = [y for y, _ in live], [torch.from_numpy(seed).to(y.dtype) for y, seed in live]
    return list(torch.autograd.grad(ys, leaves, weights, allow_unused=True, create_graph=again))


def _holders(module: torch.nn.Module, weight: Any, factors: set[float]) -> list[tuple[torch.Tensor, float]]:
    """Importers rename, transpose, split and scale weights, so an initializer is recognised by its values."""
    if np.unique(weight).size < weight.size:
        raise LostWeightError("an initializer repeats a value, so its elements cannot be told apart")
    attributes = (value for part in module.modules() for value in vars(part).values())
    tensors = {id(t): t for t in (*module.parameters(), *module.buffers(), *attributes) if torch.is_tensor(t)}
    floats = [t for t in tensors.values() if t.is_floating_point()]
    return [(t, factor) for t in floats for factor in factors if np.isin(_array(t), weight * factor).any()]


def _gathered(weight: Any, parts: list[tuple[torch.Tensor, float, torch.Tensor]]) -> Any:
    total = np.zeros_like(weight)
    for holder, factor, gradient in parts:
        for value, slope in zip(_array(holder).flat, _array(gradient).flat, strict=True):
            total[weight * factor == value] += slope * factor
    return total if parts else None


def optimize(importer: Importer, model: bytes, rule: Arrays, state: Arrays, batches: list[Arrays]) -> Arrays:
    _, forward = importer(onnx.load_from_string(model))
    weights = {name: torch.nn.Parameter(torch.from_numpy(x)) for name, x in state["weights"].items()}
    optimizer, slots = _optimizer(rule, list(weights.values()))
    count = state["count"]
    for name, weight in weights.items():
        own = optimizer.state[weight]
        own.update({slots[kind]: torch.from_numpy(x) for kind, x in state["states"][name].items()})
        # ONNX's Adam numbers its steps from 1. PyTorch counts those that it has taken.
        own["step"] = torch.tensor(float(count - (rule["name"] == "Adam")))

    losses = []
    for batch in batches:
        group = optimizer.param_groups[0]
        if rule["name"] == "Adam":  # PyTorch adds epsilon after the bias correction, and ONNX before.
            group["eps"] = rule["epsilon"] / sqrt(1 - rule["beta"] ** count)
        if rule["name"] == "Momentum":
            group["dampening"] = 1 - rule["beta"] if count else 0
        optimizer.zero_grad()
        [loss] = forward({name: torch.from_numpy(x) for name, x in batch.items()} | weights)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        count += 1
    states = {
        name: {k: _array(optimizer.state[w][slot]) for k, slot in slots.items()}
        for name, w in weights.items()
    }
    trained = {name: _array(weight) for name, weight in weights.items()}
    return {"framework": "PyTorch", "losses": losses, "count": count, "weights": trained, "states": states}


def _optimizer(
    rule: Arrays, weights: list[torch.nn.Parameter]
) -> tuple[torch.optim.Optimizer, dict[str, str]]:
    """With PyTorch's name for each of ONNX's states."""
    shared = {"params": weights, "lr": rule["rate"], "weight_decay": rule["norm_coefficient"]}
    if rule["name"] == "Adagrad":
        return torch.optim.Adagrad(**shared, lr_decay=rule["decay_factor"], eps=rule["epsilon"]), {"H": "sum"}
    if rule["name"] == "Momentum":
        nesterov = rule["mode"] == "nesterov"
        return torch.optim.SGD(**shared, momentum=rule["alpha"], nesterov=nesterov), {"V": "momentum_buffer"}
    if rule["norm_coefficient_post"]:
        raise NotImplementedError("PyTorch has no decay after the update; AdamW's comes before it")
    return torch.optim.Adam(**shared, betas=(rule["alpha"], rule["beta"])), {
        "V": "exp_avg",
        "H": "exp_avg_sq",
    }
