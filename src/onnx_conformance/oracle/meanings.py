"""How an operator's meaning is declared, found and called.

A meaning takes the node's inputs by position and its attributes by name. Each input arrives as its
annotation asks. An input that an older version had as an attribute arrives in the same parameter.
"""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from typing import Annotated, Any, Protocol, TypeVar, get_args, get_type_hints

import numpy as np

from onnx_conformance.oracle import operators, vendor
from onnx_conformance.spec.schemas import Operator, Schema
from onnx_conformance.spec.types import Array, DType, is_float, is_integer, is_native
from onnx_conformance.spec.values import Value


class UnknownOperatorError(NotImplementedError):
    """The oracle has no meaning for this version of this operator."""


def without_meaning(operator: str, features: Mapping[str, Any]) -> None:
    """Refuse a node that has any of these features, for which the oracle has no meaning."""
    for feature, is_used in features.items():
        if is_used:
            raise UnknownOperatorError(f"the oracle has no meaning for {operator} with {feature}")


def as_real(x: Array) -> Array:
    return x.astype(np.float64)


def as_number(x: Array) -> Array:
    if is_integer(x.dtype):
        return (x if is_native(x.dtype) else x.astype(np.int64)).astype(object)
    return as_real(x) if is_float(x.dtype) else x


Tensor = Array
"""As stored. A meaning that returns a bare array says that its elements are copied, bit for bit."""
Real = Annotated[Array, as_real]
"""Any numbers, in float64."""
Number = Annotated[Array, as_number]
"""Floats in float64, and integers as Python's, which never overflow. Other types as stored."""
Ints = Annotated[list[int], lambda x: [int(n) for n in x.reshape(-1)]]
Int = Annotated[int, lambda x: int(x.reshape(()))]


class Map(dict[Any, Any]):
    """A map that a graph is fed, with the declared type of its values, which Python scalars do not show."""

    def __init__(self, items: dict[Any, Any], dtype: DType) -> None:
        super().__init__(items)
        self.dtype = dtype


class Subgraph(Protocol):
    """A graph attribute, which sees the values of the graphs around it."""

    proto: Any

    def __call__(self, *inputs: Value) -> list[Value]: ...


@dataclass(slots=True)
class Node:
    """What a meaning may ask about its node, by taking a keyword parameter named `node`."""

    version: int
    outputs: tuple[bool, ...]
    """Whether each output, up to the last that the node lists, has a name."""
    dtypes: tuple[DType | None, ...]
    """The stored type of each input that is a tensor."""

    def dtype(self, index: int = 0) -> DType:
        dtype = self.dtypes[index]
        assert dtype is not None
        return dtype


@dataclass(frozen=True)
class Meaning:
    function: Callable[..., Any]
    since: int
    until: int
    magnifies_defaults: bool = False
    """A default printed as 0.999 and held in float32 differs enough to show in float32, as in 1 - 0.999."""

    @cached_property
    def parameters(self) -> list[tuple[inspect.Parameter, Callable[[Array], Any] | None]]:
        hints = get_type_hints(self.function, include_extras=True)
        return [(p, _converter(hints[p.name])) for p in inspect.signature(self.function).parameters.values()]

    def __call__(self, inputs: Sequence[Value], attributes: dict[str, Any], node: Node, scope: Any) -> Any:
        named_values = attributes | {"node": node, "scope": scope}
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        for index, (parameter, convert) in enumerate(self.parameters):
            default = None if parameter.default is parameter.empty else parameter.default
            if parameter.kind is parameter.KEYWORD_ONLY:
                kwargs[parameter.name] = named_values.get(parameter.name, default)
            elif parameter.kind is parameter.VAR_KEYWORD:
                named = {p.name for p, _ in self.parameters}
                kwargs.update({name: value for name, value in attributes.items() if name not in named})
            elif parameter.kind is parameter.VAR_POSITIONAL:
                args.extend(convert(x) if convert and x is not None else x for x in inputs[index:])
            elif index < len(inputs) and inputs[index] is not None:
                args.append(convert(inputs[index]) if convert else inputs[index])
            else:
                args.append(attributes.get(parameter.name, default))
        return self.function(*args, **kwargs)

    @cached_property
    def reads_scope(self) -> bool:
        """Whether it asks for the graph around its node, by taking a keyword parameter named `scope`."""
        return any(parameter.name == "scope" for parameter, _ in self.parameters)

    @cached_property
    def computes(self) -> bool:
        """Whether it widens its inputs, and so must say by which rule its float results are judged."""
        return any(convert in (as_real, as_number) for _, convert in self.parameters)


def _converter(hint: Any) -> Callable[[Array], Any] | None:
    return next((h.__metadata__[0] for h in (hint, *get_args(hint)) if hasattr(h, "__metadata__")), None)


_MEANINGS: dict[Operator, list[Meaning]] = {}
_F = TypeVar("_F", bound=Callable[..., Any])


def defines(
    *names: str, domain: str = "", since: int = 1, until: int = 10_000, magnifies_defaults: bool = False
) -> Callable[[_F], _F]:
    """Declare the meaning of the operators' versions from `since` to `until`, both included."""

    def register(function: _F) -> _F:
        for name in names:
            _MEANINGS.setdefault(Operator(domain, name), []).append(
                Meaning(function, since, until, magnifies_defaults)
            )
        return function

    return register


@cache
def _load() -> None:
    for package in (operators, vendor):
        for module in pkgutil.iter_modules(package.__path__):
            import_module(f"{package.__name__}.{module.name}")


@cache
def meaning_of(schema: Schema) -> Meaning | None:
    _load()
    declared = _MEANINGS.get(Operator(schema.domain, schema.name), [])
    found = [m for m in declared if m.since <= schema.version <= m.until]
    assert len(found) <= 1, f"{schema} has two meanings"
    return found[0] if found and schema.reviewed else None
