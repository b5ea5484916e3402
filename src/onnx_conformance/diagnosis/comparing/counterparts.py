"""The tensors of the old model that one of the new model may stand for: by name, by structure and by value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from functools import cache

import numpy as np

from onnx_conformance.diagnosis.networks import Network
from onnx_conformance.spec.types import Array, is_float
from onnx_conformance.spec.values import Value

_SAMPLES, _NEAREST = 128, 3
_PASSES_ITS_INPUT = ("Cast", "Identity", "QuantizeLinear", "DequantizeLinear")


class Counterparts:
    def __init__(self, old: Network, new: Network, inputs: Mapping[str, str]) -> None:
        self._old, self._new = old, new
        self.paired = dict(inputs)
        """The old tensor that each new one most likely stands for, whether or not they agree."""
        self._by_inputs: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self._samples: dict[int, dict[str, Array]] = defaultdict(dict)
        for place, node in enumerate(old.nodes):
            self._by_inputs[node.op_type, *sorted(_data_of(old, place))].append(place)

    def note(self, name: str, value: Value) -> None:
        """Make an old tensor one that can be found by its value."""
        if _is_searchable(value) and name not in self._old.foreknown:
            self._samples[value.size][name] = _sample(value)

    def by_name(self, name: str) -> list[str]:
        return [name] if name in self._old.maker else []

    def by_structure(self, place: int, name: str) -> list[str]:
        """The results of the old nodes that have the same operator, and read the counterparts of the same tensors."""
        node, data = self._new.nodes[place], _data_of(self._new, place)
        if not data or not all(read in self.paired for read in data):
            return []
        sources = sorted(self.paired[read] for read in data)
        index = list(node.output).index(name)
        twins = (self._old.nodes[twin] for twin in self._by_inputs.get((node.op_type, *sources), []))
        found = [output for twin in twins for output in twin.output[index : index + 1] if output]
        return found or (sources if node.op_type in _PASSES_ITS_INPUT else [])

    @np.errstate(all="ignore")
    def by_value(self, value: Value) -> list[str]:
        """Those that are nearest in a sample of their elements, and nearer than zeros would be."""
        if not _is_searchable(value) or not (samples := self._samples.get(value.size)):
            return []
        own, names = _sample(value), list(samples)
        distances = np.linalg.norm(np.array(list(samples.values())) - own, axis=1)
        nearest = np.argsort(distances, kind="stable")[:_NEAREST]
        return [names[index] for index in nearest if distances[index] <= np.linalg.norm(own)]


def _data_of(network: Network, place: int) -> list[str]:
    return [name for name in network.reads[place] if name not in network.foreknown]


def _is_searchable(value: Value) -> bool:
    return isinstance(value, np.ndarray) and is_float(value.dtype) and value.size > 0


def _sample(tensor: Array) -> Array:
    """Clipped, so that a mask or an infinity is the same in every type."""
    return np.nan_to_num(tensor.flat[_positions(tensor.size)].astype(np.float64)).clip(min=-9000, max=1e30)


@cache
def _positions(size: int) -> Array:
    return np.arange(size) if size <= _SAMPLES else np.random.default_rng(size).integers(size, size=_SAMPLES)
