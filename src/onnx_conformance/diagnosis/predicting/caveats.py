"""What goes wrong only on special data, such as NaN or huge integers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from onnx_conformance.analysis.special import in_words
from onnx_conformance.diagnosis.answers import CAVEAT, Finding, Reason
from onnx_conformance.diagnosis.predicting.cells import title
from onnx_conformance.diagnosis.predicting.evidence import Evidence, Outcome
from onnx_conformance.diagnosis.predicting.matches import Model
from onnx_conformance.spec.facts import facts_of
from onnx_conformance.spec.uses import Use, decode

_HUGE = "huge-integer"


def of_special_data(evidence: Evidence, model: Model) -> Iterator[Finding]:
    """A caveat about integers and one about floats, but `risky` where a node's own constants hold such values."""
    caveats: dict[bool, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, use in enumerate(model.uses):
        cases = evidence.cases_like(use, Outcome.SPECIAL)
        if met := [case for case in cases if _holds(evidence, use, evidence.needs[case])]:
            words = f"{title(use)} goes wrong on {in_words(evidence.needs[met[0]])}, which its constants hold"
            yield Reason("risky", words, evidence.cited(met)), [place]
        else:
            for case in (case for case in cases if _can_be_given(evidence, use, case)):
                caveats[_HUGE in evidence.needs[case]][place].append(case)
    for by_place in caveats.values():
        cases = sorted({case for own in by_place.values() for case in own})
        kinds = " ".join(dict.fromkeys(kind for case in cases for kind in evidence.needs[case].split()))
        operators = ", ".join(dict.fromkeys(model.uses[place].operator for place in by_place))
        words = f"{operators} can go wrong on data with {in_words(kinds)}"
        yield Reason(CAVEAT, words, evidence.cited(cases)), list(by_place)


def _can_be_given(evidence: Evidence, use: Use, case: int) -> bool:
    """Constants are what they are, and no dimension is huge."""
    [failing] = decode(evidence.examples.texts[case])
    names = [fact.removesuffix(":huge") for fact in facts_of(failing) if fact.endswith(":huge")]
    return "inputs:data" in use.traits and (
        not names or any(f"{name}:computed" in use.traits for name in names)
    )


def _holds(evidence: Evidence, use: Use, kinds: str) -> bool:
    """Unless a real model with such a constant, as masks have, is right."""
    facts = {f"holds:{kind}" for kind in kinds.split()}
    return facts <= use.traits and not evidence.having(
        use.operator, [*use.types, *facts], evidence.is_real & evidence.where(Outcome.RIGHT)
    )
