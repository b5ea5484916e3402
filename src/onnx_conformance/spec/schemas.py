"""Every version of every operator, and the cells that they span."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple

from onnx import NodeProto, defs, helper

from onnx_conformance.spec import vendor
from onnx_conformance.spec.types import parse

ML, PREVIEW, TRAINING = "ai.onnx.ml", "ai.onnx.preview", "ai.onnx.preview.training"

REVIEWED = {"": 29, ML: 5, PREVIEW: 1, TRAINING: 1}
"""The newest opsets whose text the oracle follows. A later version may mean anything, so it is untested."""


class Cell(NamedTuple):
    """One type that one type parameter of one operator version allows."""

    operator: str
    version: int
    parameter: str
    type: str


class Schema:
    """An `OpSchema` as plain values, read on first use."""

    def __init__(self, raw: defs.OpSchema, *, is_vendors: bool = False) -> None:
        self.raw = raw
        self.name: str = raw.name
        self.domain: str = raw.domain
        self.version: int = raw.since_version
        self.deprecated: bool = raw.deprecated
        self.is_vendors = is_vendors
        """It is no part of ONNX, even if it is written in the default domain."""
        self.reviewed = is_vendors or self.version <= REVIEWED.get(self.domain, 0)

    def __repr__(self) -> str:
        return f"{self.name}-{self.version}"

    @property
    def full_name(self) -> str:
        """As scopes and tables spell it. A vendor's domain stands in front."""
        return f"{self.domain}.{self.name}" if self.is_vendors and self.domain else self.name

    @cached_property
    def types(self) -> dict[str, tuple[str, ...]]:
        """The types that each type parameter allows."""
        return {c.type_param_str: tuple(map(parse, c.allowed_type_strs)) for c in self.raw.type_constraints}

    @cached_property
    def inputs(self) -> tuple[tuple[str, str], ...]:
        """The name and the type parameter (or fixed type) of each formal input."""
        return tuple((formal.name, formal.type_str) for formal in self.raw.inputs)

    @cached_property
    def outputs(self) -> tuple[tuple[str, str], ...]:
        return tuple((formal.name, formal.type_str) for formal in self.raw.outputs)

    @cached_property
    def heterogeneous(self) -> frozenset[str]:
        """The type parameters that may stand for several types in one node."""
        return frozenset(f.type_str for f in (*self.raw.inputs, *self.raw.outputs) if not f.is_homogeneous)

    @cached_property
    def attributes(self) -> dict[str, Any]:
        """Each attribute's default, as an `AttributeProto`, or None."""
        return {
            name: attribute.default_value if attribute.default_value.type else None
            for name, attribute in self.raw.attributes.items()
        }

    @cached_property
    def attribute_types(self) -> dict[str, int]:
        attributes: dict[str, Any] = self.raw.attributes
        return {name: attribute.type.value for name, attribute in attributes.items()}

    @cached_property
    def signature(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The names of its inputs and of its attributes. Siblings, such as ReduceMax and ReduceMin, have the same."""
        return tuple(name for name, _ in self.inputs), tuple(sorted(self.attributes))

    def input(self, index: int) -> tuple[str, str]:
        """The formal that an actual input binds; extra ones go to the variadic last."""
        return self.inputs[min(index, len(self.inputs) - 1)]

    def output(self, index: int) -> tuple[str, str]:
        return self.outputs[min(index, len(self.outputs) - 1)]

    def allowed(self, type_str: str) -> tuple[str, ...]:
        """The types that a formal may have."""
        return self.types.get(type_str) or (parse(type_str),)

    def cells(self) -> Iterator[Cell]:
        for parameter, types in self.types.items():
            for name in types:
                yield Cell(self.name, self.version, parameter, name)


class Operator(NamedTuple):
    """A name means nothing without its domain: com.microsoft has a Gelu of its own."""

    domain: str
    name: str

    @classmethod
    def of(cls, node: NodeProto) -> Operator:
        return cls(plain_domain(node.domain), node.op_type)


def plain_domain(domain: str) -> str:
    """The default domain has two spellings, of which we use the empty one."""
    return "" if domain == "ai.onnx" else domain


@cache
def _registered() -> dict[Operator, list[Schema]]:
    """The versions of every operator that onnx has a schema for, oldest first. Other packages may add to those."""
    table: dict[Operator, list[Schema]] = {}
    for raw in sorted(defs.get_all_schemas_with_history(), key=lambda s: (s.name, s.since_version)):
        table.setdefault(Operator(raw.domain, raw.name), []).append(Schema(raw))
    return table


@cache
def history() -> dict[str, list[Schema]]:
    """The versions of ONNX's own operators, oldest first, by the bare names that ids use.

    If an operator is promoted from a preview domain, its name stands for the one in the default domain.
    """
    table: dict[str, list[Schema]] = {}
    for (domain, name), versions in _registered().items():
        if not domain or (domain.startswith("ai.onnx.") and name not in table):
            table[name] = versions
    return table


@cache
def vendor_history() -> dict[str, list[Schema]]:
    """The versions of the vendor operators that the oracle knows, by the bare names that ids use."""
    return {raw.name: [Schema(raw, is_vendors=True)] for raw in vendor.declared()}


@cache
def vendor_operators() -> dict[str, list[Schema]]:
    """The same, by their full names, which no operator of ONNX has."""
    return {versions[0].full_name: versions for versions in vendor_history().values()}


def versions_named(full_name: str) -> list[Schema]:
    """Those of ONNX's operator or of a vendor's. Any other name has none."""
    return history().get(full_name) or vendor_operators().get(full_name, [])


@cache
def in_force(domain: str, operator: str, opset: int) -> Schema | None:
    """The version of an operator that an opset selects, be it ONNX's or a vendor's."""
    versions = _registered().get(Operator(domain, operator), [])
    if domain not in REVIEWED or not versions:
        versions = [s for s in vendor_history().get(operator, []) if s.domain == domain] or versions
    return next((schema for schema in reversed(versions) if schema.version <= opset), None)


@cache
def lowest_ir_version(domain: str, opset: int) -> int:
    """The IR version of the first onnx release that had this opset."""
    column = {"": 2, ML: 3}.get(domain, 4)
    rows: list[tuple[Any, ...]] = list(helper.VERSION_TABLE)
    return int(min(row[1] for row in rows if len(row) > column and row[column] >= opset))
