"""What one runner's results say of a model's nodes.

Three questions are asked in turn. Does the runner ever answer in a node's version and types? Does the model have the
cause of a failure to answer? Does it have that of a wrong answer on ordinary data?
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from onnx_conformance.diagnosis.answers import Finding, Reason
from onnx_conformance.diagnosis.predicting.causes import Causes
from onnx_conformance.diagnosis.predicting.cells import Cells, title, verb
from onnx_conformance.diagnosis.predicting.evidence import Evidence, Outcome
from onnx_conformance.diagnosis.predicting.examples import Facts
from onnx_conformance.diagnosis.predicting.matches import Match, Model
from onnx_conformance.diagnosis.predicting.patterns import Patterns
from onnx_conformance.diagnosis.predicting.plausibility import UPSTREAM, is_unusual
from onnx_conformance.diagnosis.predicting.ranks import of_open_ranks
from onnx_conformance.results.machines import MIXED
from onnx_conformance.spec.schemas import in_force, versions_named
from onnx_conformance.spec.uses import Use

_NO, _UNKNOWN, _RISKY = 0.9, 0.15, 0.35
"""The least chances for these verdicts. docs/models.md says which models they were chosen on."""
_USUAL_TYPES = ("float32", "int64", "int32", "float16", "float64", "uint8")
_UNTOLD = re.compile(r"^version:|inputs:data$")
_NOT_CONSTANT = (":computed", ":varies", ":derived")


class Forecast:
    """It keeps what it has worked out, so a second model is answered faster."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self._cells = evidence, Cells(evidence)
        self._patterns = Patterns(evidence)
        self._failures = Causes(evidence, Outcome.NO_ANSWER)
        self._mistakes = Causes(evidence, Outcome.WRONG)

    def reasons(self, model: Model, opset: int) -> list[Finding]:
        found: list[Finding] = []
        for place, use in enumerate(model.uses):
            if reason := self._cells.objection_to(use, opset):
                way_out = self._way_out(use) if reason.verdict == "no" else ""
                found.append((replace(reason, way_out=way_out), [place]))
        if any(reason.verdict == "no" for reason, _ in found):
            return found
        failures = self._findings(model, self._failures)
        if any(reason.verdict == "no" for reason, _ in failures):
            return found + failures
        mistakes = self._findings(model, self._mistakes)
        # One bug may give a wrong answer in one case and an error in the next. `risky` says more of it.
        failures = [(reason, nodes) for reason, nodes in failures if all(nodes != own for _, own in mistakes)]
        return [*found, *of_open_ranks(self.evidence, model), *failures, *mistakes]

    def _findings(self, model: Model, causes: Causes) -> list[Finding]:
        return [(self._in_words(match, model, causes), match.nodes) for match in self._met(model, causes)]

    def _met(self, model: Model, causes: Causes) -> Iterator[Match]:
        """Nodes are told of once, for their likeliest fault."""
        told: set[int] = set()
        for match in [*causes.met_by(model), *self._patterns.met_by(model, causes.outcome)]:
            if causes is self._mistakes:
                counts = match.chance.possible >= _RISKY
            else:
                counts = match.chance.possible >= _UNKNOWN and not match.is_of_data
            if counts and not told.issuperset(match.nodes):
                told.update(match.nodes)
                yield match

    def _in_words(self, match: Match, model: Model, causes: Causes) -> Reason:
        key, cited = match.key, self.evidence.cited(match.cases)
        use = next(model.uses[place] for place in match.nodes if model.uses[place].operator == key[-1])
        subject = " → ".join(key) if len(key) > 1 else title(use)
        telling = (fact for fact in match.cause if not _UNTOLD.search(fact))
        if conditions := sorted(_with_its_owner(fact, key) for fact in telling):
            subject += f" with {', '.join(conditions)}"
        if causes is self._mistakes:
            when = " on some ordinary data" * match.is_of_data
            if cpu := self.evidence.verdicts[match.cases[0]].cpu:
                when += ", at least on some CPUs" + f" ({cpu})" * (cpu != MIXED)
            return Reason("risky", f"{subject} gives {cited[0].status} answers{when}", cited)
        if match.chance.certain >= _NO:
            return Reason("no", f"{subject} {verb(cited)}", cited, self._as_a_constant(use, match.cause))
        return Reason("unknown", f"{subject} may fail, since a case like it {verb(cited)}", cited)

    def _way_out(self, use: Use) -> str:
        """Another type, or another opset, in which the node is known to work."""
        parameter, _, old = self._cells.without_an_answer(use)[0].partition("=")
        ways = []
        for name in _USUAL_TYPES if parameter else ():
            alone = use.types - {f"{parameter}={old}"} | {f"{parameter}={name}"}
            together = frozenset(binding.replace(f"={old}", f"={name}") for binding in use.types)
            if any(self._works(use._replace(types=types)) for types in {alone, together}):
                ways.append(f"in {name}")
                break
        for schema in sorted(
            versions_named(use.operator), key=lambda schema: abs(schema.version - use.version)
        ):
            if self._works(use._replace(version=schema.version)):
                first = self._cells.first_opset
                ways.append(
                    f"at opset {first if in_force('', use.operator, first) is schema else schema.version}"
                )
                break
        return f"works {', or '.join(ways)}" if ways else ""

    def _as_a_constant(self, use: Use, cause: Facts) -> str:
        """Of a parameter, such as a shape. The data itself is no constant."""
        parameters = [name for name, _ in versions_named(use.operator)[-1].inputs[1:]]
        for name in (name for name in parameters if any(name + ending in cause for ending in _NOT_CONSTANT)):
            traits = {trait for trait in use.traits if not trait.startswith((f"{name}:", f"{name}#"))}
            constant = use._replace(traits=frozenset({*traits, f"{name}:constant"}))
            if self._works(constant, f"{name}:constant"):
                return f"works with a constant {name}"
        return ""

    def _works(self, use: Use, *facts: str) -> bool:
        """A case like it passes, none like it is wrong on any data, and it has the cause of no fault."""
        evidence = self.evidence
        wanted = [f"version:{use.version}", *use.types, *filter(is_unusual, use.traits), *facts]
        if not evidence.having(use.operator, wanted, evidence.is_of_one_node & evidence.where(Outcome.RIGHT)):
            return False
        if evidence.cases_like(use, Outcome.WRONG, Outcome.SPECIAL):
            return False
        alone = Model([use._replace(sources=())])
        return not any(any(self._met(alone, causes)) for causes in (self._failures, self._mistakes))


def _with_its_owner(fact: str, key: Sequence[str]) -> str:
    if len(key) == 1:
        return fact
    ends = ("the first", "the second") if key[0] == key[1] else key
    return f"{ends[not fact.startswith(UPSTREAM)]}'s {fact.removeprefix(UPSTREAM)}"
