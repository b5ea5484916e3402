"""Finding the suites, and selecting cases from them."""

from __future__ import annotations

import json
import pkgutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path

from onnx import ModelProto

from onnx_conformance.cases import cache as case_cache
from onnx_conformance.cases import declarations
from onnx_conformance.cases.case import AnyCase, Case, Family, Ref, concerns, frameworks_of, writer_of
from onnx_conformance.cases.folders import find_folders
from onnx_conformance.cases.queries import EXCLUDING, Query, QuerySet
from onnx_conformance.cases.scoping import is_planned, listed_contents, outline
from onnx_conformance.cases.scripts import Group
from onnx_conformance.cases.suites import Tag, is_ours, packages, tags_of
from onnx_conformance.errors import InputError, suggestion
from onnx_conformance.spec.contents import Contents
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.workers.runners import Runner


@cache
def families() -> list[Family]:
    """Every declared operator, from our suites and from packages that name theirs by an entry point."""
    # The scored suite comes first, because others derive their cases from it.
    for suite in sorted(packages(), key=_place):
        name = packages()[suite]
        inside = pkgutil.walk_packages(getattr(import_module(name), "__path__", []), f"{name}.")
        for module in sorted({found.name for found in inside} - {f"{name}.conftest"}):
            import_module(module)
    return sorted(declarations.DECLARED, key=lambda op: (_place(op.suite), op.operator))


def _place(suite: str) -> tuple[bool, bool, str]:
    tags = tags_of(suite)
    return Tag.SCORE not in tags, Tag.UNOFFICIAL in tags, suite


@dataclass(frozen=True, slots=True)
class Id:
    """A generated case by its id alone, which is all that another process needs."""

    id: str
    frameworks: tuple[str, ...] = ()
    writer: str = ""

    def build(self) -> AnyCase:
        return find(self.id).build()

    def outline(self) -> ModelProto:
        return outline(find(self.id))

    def contents(self) -> Contents | None:
        return listed_contents(find(self.id))


@lru_cache(maxsize=2)
def _refs_by_id(suite: str, operator: str) -> dict[str, Ref]:
    own = (op for op in families() if (op.suite, op.operator) == (suite, operator))
    return {ref.id: ref for op in own for ref in op.refs("full")}


def _capitals(family: Family) -> Iterable[str]:
    return family.capitals if isinstance(family, Group) else [family.operator]


def is_on_request(suite: str) -> bool:
    return Tag.ON_REQUEST in tags_of(suite)


def _may_select(query: Query, suite: str) -> bool:
    return query.segments[0] == suite or not is_on_request(suite)


def find(case_id: str) -> Ref:
    """Raises KeyError if no case has exactly this id."""
    parts = CaseId.parse(case_id)
    return _refs_by_id(parts.suite, parts.subject)[case_id]


@cache
def _ids(suite: str, subject: str, profile: str) -> frozenset[str]:
    own = (op for op in families() if (op.suite, op.operator) == (suite, subject))
    return frozenset(ref.id for op in own for ref in op.refs(profile))


def is_a_case(case_id: str) -> bool:
    parts = CaseId.parse(case_id)
    return case_id in _ids(parts.suite, parts.subject, "full")


def is_in_profile(case_id: str, profile: str) -> bool:
    """`full` has everything, test folders too."""
    if profile == "full":
        return True
    parts = CaseId.parse(case_id)
    return case_id in _ids(parts.suite, parts.subject, profile)


def model_case(case_id: str) -> Case | None:
    """None if this release has no such case, if the case has no model, or if that is built only on request."""
    if is_on_request(CaseId.parse(case_id).suite):
        return None
    try:
        ref = find(case_id)
    except KeyError:
        return None
    case = ref.build()
    return case if isinstance(case, Case) else None


@dataclass(frozen=True)
class Selection:
    """What a user asked for. A run's journal records it."""

    queries: tuple[str, ...] = ()
    profile: str = "smoke"
    folder: Path | None = None
    """Test folders to use in place of the suites."""

    @classmethod
    def of(cls, queries: Sequence[str], profile: str | None, folder: Path | None = None) -> Selection:
        asks_for_some = any(not query.startswith(EXCLUDING) for query in queries)
        return cls(tuple(queries), profile or ("full" if asks_for_some or folder else "smoke"), folder)

    @property
    def wanted(self) -> list[str]:
        return [query for query in self.queries if not query.startswith(EXCLUDING)]

    def refs(self, runners: Sequence[Runner] = ()) -> list[Ref]:
        """Given runners, only the cases that concern one of them and are in its scope."""
        selected = self._without_excluded(self._listed(runners))
        if not runners:
            return selected
        planned = [ref for ref in selected if any(is_planned(ref, runner) for runner in runners)]
        if not planned and any(concerns(ref, runner) for ref in selected for runner in runners):
            raise InputError(
                f"None of the {len(selected):,} selected cases is in the scope of {runners[0].name}."
            )
        return planned

    def _without_excluded(self, refs: list[Ref]) -> list[Ref]:
        unwanted = QuerySet(
            query.removeprefix(EXCLUDING) for query in self.queries if query.startswith(EXCLUDING)
        )
        unused, kept = set(unwanted.queries), []
        for ref in refs if unused else ():
            matching = list(unwanted.matching(ref.id))
            unused.difference_update(matching)
            kept += [ref] * (not matching)
        suites = {ref.id.partition("/")[0] for ref in refs} if unused else ()
        for query in unused:  # One that matches no case at all is mistyped.
            everything = replace(self, profile="full")
            known = everything.candidates([query, *(Query(f"{suite}/{query.text}") for suite in suites)])
            if not any(query.matches(ref.id.split("/")) for ref in known):
                raise InputError(everything._explain(query))
        if unwanted.queries and refs and not kept:
            raise InputError(f"All {len(refs):,} selected cases are excluded.")
        return kept if unwanted.queries else refs

    def _listed(self, runners: Sequence[Runner]) -> list[Ref]:
        """`_matching` by way of the cache, which spares importing the suites, if all of them are ours."""
        are_ours = all(map(is_ours, {*packages(), *(family.suite for family in declarations.DECLARED)}))
        store = case_cache.opened() if are_ours and not self.folder else None
        if store is None:
            return self._matching(runners)
        name = repr((self.wanted, self.profile, sorted({runner.takes_programs for runner in runners})))
        if entry := store.get(name):
            return [Id(case, tuple(frameworks), writer) for case, frameworks, writer in json.loads(entry)]
        refs = self._matching(runners)
        store.put(name, json.dumps([(ref.id, frameworks_of(ref), writer_of(ref)) for ref in refs]).encode())
        return refs

    def _matching(self, runners: Sequence[Runner]) -> list[Ref]:
        wanted = QuerySet(self.wanted)
        if not wanted.queries:
            return list(self.candidates([], runners=runners))
        unmatched = set(wanted.queries)
        selected = []
        for ref in self.candidates(wanted.queries, runners=runners):
            suite = ref.id.partition("/")[0]
            if matching := [query for query in wanted.matching(ref.id) if _may_select(query, suite)]:
                unmatched.difference_update(matching)
                selected.append(ref)
        if missed := [query for query in wanted.queries if query in unmatched]:
            if not runners:
                raise InputError(self._explain(missed[0]))
            # A query for the cases of another role is no mistake.
            replace(self, queries=tuple(query.text for query in missed)).refs()
        return selected

    def candidates(
        self, queries: Iterable[Query], profile: str | None = None, runners: Sequence[Runner] = ()
    ) -> Iterator[Ref]:
        """The cases of the operators that the queries could match, or of all if there is no query."""
        if self.folder:
            yield from find_folders(self.folder)
            return
        queries = list(queries)
        operators = {query.operator for query in queries} or {None}
        named = {query.segments[0] for query in queries}
        exports = {runner.takes_programs for runner in runners} or {True, False}
        for op in families():
            is_wanted = op.suite in named if is_on_request(op.suite) else isinstance(op, Group) in exports
            if is_wanted and any(p is None or any(map(p.fullmatch, _capitals(op))) for p in operators):
                refs = op.refs(profile or self.profile)
                yield from (Id(ref.id, frameworks_of(ref), writer_of(ref)) for ref in refs)

    def _explain(self, query: Query) -> str:
        message = f"No case matches {query.text!r}."
        everything = [ref.id.split("/") for ref in self.candidates([query], "full")]
        if any(query.matches(segments) for segments in everything):
            return f"No case of the {self.profile} profile matches {query.text!r}. The full profile has some."
        for suite in filter(is_on_request, () if self.folder else packages()):
            named = Query(f"{suite}/{query.text}")
            if any(named.matches(ref.id.split("/")) for ref in self.candidates([named], "full")):
                return (
                    f"{message} The suite {suite} is selected only by its name. Did you mean {named.text!r}?"
                )
        known = {segment for segments in everything for segment in segments}
        if not self.folder:
            known |= {name for op in families() for name in _capitals(op)}
        suspects = sorted(query.segments, key=lambda segment: not segment[0].isupper())
        for segment in suspects:
            if not any(Query(segment).matches([name]) for name in known):
                # Of Relu and a framework's ReLU, the operator is meant.
                names = [*known, *(op.operator for op in families() if not self.folder)]
                hint = suggestion(segment, names) or " `onnx-conformance list` prints the ids."
                return f"{message} None has the segment {segment!r}.{hint}"
        for segments in everything:
            if set(query.segments) <= set(segments):
                ordered = "/".join(sorted(query.segments, key=segments.index))
                return f"{message} Segments go in the order of the id. Did you mean {ordered!r}?"
        return f"{message} No id has all of these segments; try {'/'.join(query.segments[:-1])!r}."


def one_ref(query: str) -> Ref:
    """The case that has this id, or the only one that matches it."""
    refs = Selection.of([query], "full").refs()
    refs = [ref for ref in refs if ref.id == query] or refs
    if len(refs) > 1:
        raise InputError(f"{query!r} matches {len(refs):,} cases. Name one, such as {refs[0].id}")
    return refs[0]
