"""Few queries that give some cases a new expectation, and change that of no other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from onnx_conformance.cases.catalogue import is_in_profile
from onnx_conformance.cases.queries import Query
from onnx_conformance.gates.expectations import Entry
from onnx_conformance.results.verdicts import Status
from onnx_conformance.spec.ids import CaseId

_MOST_SEGMENTS = 5
_WORTH_A_PROFILE = 4
"""An entry for one profile is harder to read than a plain one, so it must stand for this many cases."""


class Wish(NamedTuple):
    """What should be expected of a case."""

    statuses: frozenset[Status]
    reason: str = ""


class Cover:
    """A greedy cover. A set of cases is the bits of an integer.

    `wishes` has every case that a query about these subjects can match, with None where any entry would do.
    `is_everything` says that it has those of all other subjects too.
    """

    def __init__(self, wishes: Mapping[str, Wish | None], profile: str, *, is_everything: bool) -> None:
        self._wishes, self._profile, self._is_everything = wishes, profile, is_everything
        self._cases = list(wishes)
        self._places = {case: place for place, case in enumerate(self._cases)}
        having, wishing = defaultdict(list), defaultdict(list)
        for case, wish in wishes.items():
            wishing[wish].append(case)
            for segment in case.split("/"):
                having[segment].append(case)
        self._having = {segment: self._set(cases) for segment, cases in having.items()}
        self._wishing = {wish: self._set(cases) for wish, cases in wishing.items()}
        self._in_profile = self._set(case for case in wishes if is_in_profile(case, profile))

    def _set(self, cases: Iterable[str]) -> int:
        bits = np.zeros(len(self._cases), bool)
        bits[[self._places[case] for case in cases]] = True
        return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")

    def _members(self, cases: int) -> list[str]:
        packed = np.frombuffer(cases.to_bytes(len(self._cases) // 8 + 1, "little"), np.uint8)
        return [self._cases[place] for place in np.flatnonzero(np.unpackbits(packed, bitorder="little"))]

    def entries(self, needy: Mapping[str, int], taken: Collection[str]) -> Iterator[Entry]:
        """`needy` has, for each case that needs an entry, the number of segments that the entry must exceed."""
        outranked_by = {
            length: self._set(case for case, rank in needy.items() if rank < length)
            for length in range(1, _MOST_SEGMENTS + 1)
        }
        left, taken = self._set(needy), set(taken)
        while left:
            case = self._cases[(left & -left).bit_length() - 1]
            entry, covered = self._best(case, left, outranked_by, taken)
            query = Query(entry.query)
            left &= ~self._set(other for other in self._members(covered) if query.matches(other.split("/")))
            taken.add(entry.query)
            yield entry

    def _best(
        self, case: str, left: int, outranked_by: Mapping[int, int], taken: set[str]
    ) -> tuple[Entry, int]:
        """The entry that serves this case and most others that are left, and which those are."""
        wish, own = self._wishes[case], 1 << self._places[case]
        assert wish is not None
        forbidden = ~(self._wishing[wish] | self._wishing.get(None, 0))
        best, covered, most = Entry(case, *wish), own, 0
        subject = self._having[CaseId.parse(case).subject]
        for segments in self._candidates(case):
            query, matched = "/".join(segments), -1
            for segment in segments:
                matched &= self._having[segment]
            served = matched & left & outranked_by[len(segments)]
            is_for_one_subject_unnamed = not served & ~subject and bool(matched & ~subject)
            if not served & own or query in taken or is_for_one_subject_unnamed:
                continue
            count = served.bit_count()
            if count <= most:
                continue
            if not matched & forbidden:
                best, covered, most = Entry(query, *wish), served, count
            elif count >= _WORTH_A_PROFILE and not matched & self._in_profile & forbidden:
                best, covered, most = Entry(query, *wish, self._profile), served, count
        return best, covered

    def _candidates(self, case: str) -> Iterator[tuple[str, ...]]:
        """The shortest first."""
        parts = CaseId.parse(case)
        if self._is_everything:
            suite, version = parts.suite, f"v{parts.version}"
            yield from [(suite,), (suite, parts.type), (suite, version), (suite, version, parts.type)]
        for length in range(1, _MOST_SEGMENTS + 1):
            yield from (some for some in combinations(case.split("/"), length) if parts.subject in some)
