"""The nodes and edges of all cases, indexed by their facts. Nothing here depends on a runner.

A set of examples is an int with a bit for each, so that the examples which have several facts are found by `&`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnx_conformance.cases.suites import Tag, full_subject, tags_of
from onnx_conformance.diagnosis.predicting.plausibility import UPSTREAM, weight_of
from onnx_conformance.spec.facts import SENTINEL, facts_of, spelled_out
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.spec.uses import Use, decode

Key = tuple[str, ...]
"""An operator, or the two at the ends of an edge."""
Flags = NDArray[np.bool_]
_BESIDE = {"Initializers", "empty_batch"}
"""Subjects and scenarios about how a model is stored or fed."""

Facts = frozenset[str]


def facts_at(uses: Sequence[Use]) -> frozenset[str]:
    """Of a node, or of the two ends of an edge."""
    *upstream, use = uses
    return facts_of(use).union(UPSTREAM + fact for each in upstream for fact in facts_of(each))


def common(sets: Iterable[int], among: int) -> int:
    for examples in sets:
        if not (among := among & examples):
            break
    return among


def members(examples: int) -> Iterator[int]:
    while examples:
        lowest = examples & -examples
        yield lowest.bit_length() - 1
        examples ^= lowest


class _Nodes:
    """The distinct nodes of one operator, as text until they are needed."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.distances = lru_cache(32)(self._distances)

    @cached_property
    def texts(self) -> list[str]:
        return list(self.numbers)

    @cached_property
    def _having(self) -> Mapping[str, NDArray[Any]]:
        by_trait = defaultdict(list)
        for number, text in enumerate(self.numbers):
            _, version, types, traits = text.split("|")
            for trait in f"version:{version},{types},{traits}".split(","):
                by_trait[trait].append(number)
        having = defaultdict(list)
        for trait, numbers in by_trait.items():
            array = np.array(numbers, np.int32)
            for fact in spelled_out(trait):
                having[fact].append(array)
        return {fact: np.concatenate(arrays) for fact, arrays in having.items()}

    def having(self, fact: str) -> Flags:
        flags = np.zeros(len(self.numbers), bool)
        if fact in self._having:
            flags[self._having[fact]] = True
        return flags

    def _distances(self, facts: frozenset[str]) -> NDArray[Any]:
        """For each node, the weight of the facts that either it or a node with these has, and the other lacks."""
        return sum(map(weight_of, facts)) + self._totals - 2 * self._weights(facts & self._having.keys())

    @cached_property
    def _totals(self) -> NDArray[Any]:
        return self._weights(self._having)

    def _weights(self, facts: Iterable[str]) -> NDArray[Any]:
        total = np.zeros(len(self.numbers), np.float32)
        for fact in sorted(facts):
            total[self._having[fact]] += weight_of(fact)
        return total

    @cached_property
    def cells(self) -> tuple[NDArray[Any], list[frozenset[tuple[int, str]]]]:
        """The number of each node's version and types, and for each number the version with each of its types."""
        found: dict[tuple[str, ...], int] = {}
        numbers = [found.setdefault(tuple(text.split("|", 3)[1:3]), len(found)) for text in self.numbers]
        cells = [frozenset((int(v), binding) for binding in ("", *types.split(","))) for v, types in found]
        return np.array(numbers, int), cells


class Table:
    """The examples of one operator, or of one kind of edge, in the order of their cases."""

    def __init__(self, key: Key, nodes: Sequence[_Nodes], rows: Sequence[int]) -> None:
        self.key, self._nodes = key, nodes
        self.cases, *self._numbers = np.array(rows, np.int32).reshape(-1, len(key) + 1).T.copy()
        self.having = cache(self._having)

    def _having(self, fact: str) -> int:
        end = 0 if fact.startswith(UPSTREAM) else -1
        return _packed(self._nodes[end].having(fact.removeprefix(UPSTREAM))[self._numbers[end]])

    def having_all(self, facts: Iterable[str], among: int) -> int:
        return common(map(self.having, facts), among)

    @staticmethod
    def where(flags: Flags) -> int:
        return _packed(flags)

    def of_cases(self, flags: Flags) -> int:
        return _packed(flags[self.cases])

    def cases_of(self, examples: int) -> NDArray[Any]:
        return np.unique(self.cases[self._unpacked(examples)])

    def distance(self, uses: Sequence[Use], examples: int) -> float:
        """From a model's node or edge to the nearest of these."""
        chosen = self._unpacked(examples)
        ends = zip(self._nodes, self._numbers, uses, strict=True)
        each = [nodes.distances(facts_of(use))[numbers[chosen]] for nodes, numbers, use in ends]
        return float(np.sum(each, axis=0).min(initial=np.inf))

    def _unpacked(self, examples: int) -> NDArray[Any]:
        data = np.frombuffer(examples.to_bytes(len(self.cases) // 8 + 1, "little"), np.uint8)
        return np.flatnonzero(np.unpackbits(data, bitorder="little"))

    def in_case(self, case: int) -> range:
        return range(*np.searchsorted(self.cases, [case, case + 1]))

    def uses(self, example: int) -> list[Use]:
        ends = zip(self._nodes, self._numbers, strict=True)
        return [decode(f"{nodes.texts[numbers[example]]}|")[0] for nodes, numbers in ends]

    @cached_property
    def cells(self) -> tuple[NDArray[Any], list[frozenset[tuple[int, str]]]]:
        numbers, cells = self._nodes[-1].cells
        return numbers[self._numbers[-1]], cells


def _packed(flags: Flags) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


class Examples:
    def __init__(self, traits: Mapping[str, str]) -> None:
        """`traits` has the text of each case, by its id."""
        self.ids = [CaseId.parse(case) for case in traits]
        self.texts = list(traits.values())
        self.tags = np.array([int(tags_of(c.suite, c.subject, c.scenario)) for c in self.ids], int)
        self.versions = np.array([case.version for case in self.ids], int)
        self._scenarios: dict[tuple[str, str], int] = {}
        self.scenarios = np.array(
            [
                self._scenarios.setdefault((c.subject, _scenario_of(c)), len(self._scenarios))
                for c in self.ids
            ],
            int,
        )
        firsts: dict[str, int] = {}
        is_real = self.tagged(Tag.REAL_MODELS)
        names = (case.subject if is_so else case.text for case, is_so in zip(self.ids, is_real, strict=True))
        self._witnesses = np.array([firsts.setdefault(name, len(firsts)) for name in names], int)
        self.is_beside_its_nodes = np.array(
            [not _BESIDE.isdisjoint((c.subject, c.scenario)) for c in self.ids], bool
        )
        self._nodes: dict[str, _Nodes] = defaultdict(_Nodes)
        self._rows: dict[Key, list[int]] = defaultdict(list)
        self._tables: dict[Key, Table] = {}
        self.keys_in = cache(self._keys_in)
        for case, text in enumerate(self.texts):
            self._add(case, text)

    def _add(self, case: int, text: str) -> None:
        found = []
        for node in text.split(";") if text else ():
            description, _, sources = node.rpartition("|")
            name = node[: node.index("|")]
            numbers = self._nodes[name].numbers
            found.append((name, numbers.setdefault(description, len(numbers)), sources))
        for name, number, sources in found:
            self._rows[name,] += case, number
            for source in sources.split(",") if sources else ():
                maker, its_number, _ = found[int(source)]
                self._rows[maker, name] += case, its_number, number

    @property
    def operators(self) -> list[str]:
        return list(self._nodes)

    def table(self, key: Key) -> Table:
        if key not in self._tables:
            self._tables[key] = Table(key, [self._nodes[name] for name in key], self._rows.pop(key, []))
        return self._tables[key]

    def tagged(self, tags: Tag) -> Flags:
        return self.tags & int(tags) != 0

    def breadth(self, cases: NDArray[Any]) -> int:
        """How many they are, with the forms of one architecture as one, since those are much alike."""
        return len(set(self._witnesses[cases].tolist()))

    def of_scenario(self, subject: str, scenario: str) -> Flags:
        return self.scenarios == self._scenarios.get((subject, scenario), -1)

    def _keys_in(self, case: int) -> list[Key]:
        """Without the nodes that only surround a pattern."""
        parts, nodes = self.ids[case], [node.split("|") for node in self.texts[case].split(";")]
        named = {full_subject(parts), *(word for value in parts.values.values() for word in value.split("-"))}
        is_meant = SENTINEL in named or bool(self.tags[case] & Tag.REAL_MODELS)
        keys: list[Key] = [(node[0],) for node in nodes]
        keys += [
            (nodes[int(source)][0], node[0]) for node in nodes for source in node[-1].split(",") if source
        ]
        return [key for key in dict.fromkeys(keys) if is_meant or SENTINEL not in key]


def _scenario_of(case: CaseId) -> str:
    """A variation has the data of its original."""
    return (
        case.parameters[0][3:] if case.parameters and case.parameters[0].startswith("of:") else case.scenario
    )
