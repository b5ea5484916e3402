"""How much of the specification the suite itself exercises, and why not the rest."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.catalogue import families
from onnx_conformance.cases.declarations import GeneratedRef, Op
from onnx_conformance.cases.suites import Tag, tags_of
from onnx_conformance.spec.schemas import Cell, Schema, history

_NEWER = "newer than the text that the oracle follows"
_UNDECLARED = "no case is declared"


def operator_suite() -> list[Op]:
    return [op for op in families() if isinstance(op, Op) and Tag.SCORE in tags_of(op.suite)]


def core_refs() -> list[GeneratedRef]:
    """Whatever the operator suite reaches, its core profile does."""
    return [ref for op in operator_suite() for ref in op.refs("core")]


def declared_gaps() -> list[tuple[str, int, str]]:
    """The operator, the number of cells and the reason, for what no model can reach. It builds no case."""
    return [
        (
            op.operator,
            sum(applies(cell) for schema in history()[op.operator] for cell in schema.cells()),
            reason,
        )
        for op in operator_suite()
        for applies, reason in op.gaps
    ]


@dataclass
class Coverage:
    """Counted from the built models, not from what their declarations intend."""

    schemas: set[Schema] = field(default_factory=set)
    attributes: set[tuple[Schema, str]] = field(default_factory=set)
    scored: set[Cell] = field(default_factory=set)
    unscored: dict[Cell, str] = field(default_factory=dict)

    def add(self, schema: Schema, case: Case) -> None:
        self.schemas.add(schema)
        nodes = (node for node in case.model.graph.node if node.op_type == schema.name)
        self.attributes.update((schema, attribute.name) for node in nodes for attribute in node.attribute)
        for cell in (Cell(schema.name, schema.version, *binding) for binding in case.types.items()):
            if case.unspecified:
                self.unscored[cell] = f"run but not scored: {case.unspecified[0]}"
            else:
                self.scored.add(cell)

    def totals(self) -> dict[str, tuple[int, int]]:
        every = [schema for versions in history().values() for schema in versions]
        cells = {cell for schema in every for cell in schema.cells()}
        attributes = {
            (versions[-1], name) for versions in history().values() for name in versions[-1].attributes
        }
        return {
            "operators": (len({schema.name for schema in self.schemas}), len(history())),
            "versions": (len(self.schemas), len(every)),
            "cells": (len(cells & (self.scored | self.unscored.keys())), len(cells)),
            "cells with a scored case": (len(cells & self.scored), len(cells)),
            "attributes of the newest versions": (len(attributes & self.attributes), len(attributes)),
        }

    def gaps(self) -> Iterator[tuple[str, str]]:
        """What is not covered, and the reason."""
        declared: dict[str, list[tuple[Callable[[Cell], bool], str]]] = defaultdict(list)
        for op in operator_suite():
            declared[op.operator] += op.gaps
        for name, versions in history().items():
            for schema in versions:
                if schema not in self.schemas:
                    yield str(schema), _UNDECLARED if schema.reviewed else _NEWER
                    continue
                missing = defaultdict(list)
                for cell in (cell for cell in schema.cells() if cell not in self.scored):
                    reasons = (reason for applies, reason in declared[name] if applies(cell))
                    missing[cell.parameter, self.unscored.get(cell) or next(reasons, _UNDECLARED)].append(
                        cell.type
                    )
                for (parameter, reason), types in missing.items():
                    yield f"{schema} {parameter}: {', '.join(types)}", reason
                for attribute in schema.attributes if schema is versions[-1] else ():
                    if (schema, attribute) not in self.attributes:
                        yield f"{schema} attribute {attribute}", _UNDECLARED

    def lines(self) -> Iterable[str]:
        for name, (covered, total) in self.totals().items():
            yield f"{covered:>6,} of {total:>5,} {name} ({covered / total:.1%})"
        for what, reason in self.gaps():
            yield f"\n{what}\n  {reason}"
