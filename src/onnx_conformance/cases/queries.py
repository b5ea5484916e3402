"""Queries, which match the ids that contain their segments in order, each whole."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from onnx_conformance.errors import InputError

EXCLUDING = "!"
"""In front of a query of a selection: the cases that it matches are left out."""


class Query:
    def __init__(self, text: str) -> None:
        self.text = text
        self.segments = tuple(segment for segment in text.strip().split("/") if segment)
        if not self.segments:
            raise InputError(f"The query {text!r} is empty. Name part of an id, such as Conv/float16.")

    @cached_property
    def _patterns(self) -> list[re.Pattern[str] | str]:
        return [_pattern(segment) if "*" in segment else segment for segment in self.segments]

    def matches(self, segments: Iterable[str]) -> bool:
        rest = iter(segments)
        return all(
            pattern in rest if isinstance(pattern, str) else any(map(pattern.fullmatch, rest))
            for pattern in self._patterns
        )

    @cached_property
    def operator(self) -> re.Pattern[str] | None:
        """What the query asks of the operator. In the id of a model, only its name starts with a capital."""
        return next((_pattern(segment) for segment in self.segments if segment[0].isupper()), None)


def _pattern(segment: str) -> re.Pattern[str]:
    # Each gap commits to the earliest match of the next piece, so that many stars cannot take long.
    *pieces, last = (re.escape(piece) for piece in segment.split("*"))
    if not pieces:
        return re.compile(last)
    return re.compile(pieces[0] + "".join(f"(?>.*?{piece})" for piece in pieces[1:]) + f".*{last}")


class QuerySet:
    """Many queries, in a trie of their whole segments, so that an id is tried against few of them."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.queries = [Query(text) for text in dict.fromkeys(texts)]
        self._root = _Branch()
        for query in self.queries:
            branch = self._root
            for segment in query.segments:
                if "*" not in segment:
                    branch = branch.children[segment]
            branch.queries.append(query)

    def matching(self, case_id: str) -> Iterator[Query]:
        segments = case_id.split("/")
        pending = [(self._root, 0)]
        while pending:
            branch, start = pending.pop()
            yield from (query for query in branch.queries if query.matches(segments))
            for index in range(start, len(segments)):
                if segments[index] in branch.children:
                    pending.append((branch.children[segments[index]], index + 1))


class _Branch:
    def __init__(self) -> None:
        self.queries: list[Query] = []
        self.children: defaultdict[str, _Branch] = defaultdict(_Branch)
