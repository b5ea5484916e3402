"""What must hold for every generated case. Without `--slow`, only a sample of the core profile is built."""

import numpy as np
import pytest

from onnx_conformance.cases.case import ProgramCase
from onnx_conformance.cases.catalogue import Selection, families, is_on_request
from onnx_conformance.cases.queries import QuerySet
from onnx_conformance.judging.comparison import compare
from onnx_conformance.oracle.evaluator import value_of
from onnx_conformance.spec.types import is_float, is_integer, limits, round_to

AT_HAND = [family for family in families() if not is_on_request(family.suite)]
FAMILIES = pytest.mark.parametrize("family", AT_HAND, ids=lambda op: f"{op.suite}-{op.operator}")

MISTAKES = {0: {"wrong"}, 0.5: {"wrong"}, 1.25: {"wrong", "imprecise"}}
"""What an answer may be called that is the right one times a factor."""

UNDISCERNING = {
    "RandomNormal/shapes/shape:scalar": "one sample can be any number",
    "RandomNormalLike/shapes/shape:scalar": "one sample can be any number",
}
"""The cases that cannot tell every such answer from the right one, with the reason."""


@np.errstate(all="ignore")
def scaled(value, factor):
    """The nearest values that the type stores. A string or a boolean can only be zeroed."""
    if isinstance(value, list):
        return [scaled(item, factor) for item in value]
    if isinstance(value, dict):
        return {key: scaled(np.array(item), factor).item() for key, item in value.items()}
    if value is None or value is NotImplemented:
        return value
    if factor == 0:
        return np.full(value.shape, "" if value.dtype.kind in "OU" else 0, value.dtype)
    if is_float(value.dtype):
        return round_to(value.astype(np.float64) * factor, value.dtype)
    if is_integer(value.dtype):
        least, greatest = limits(value.dtype)
        whole = [min(max(round(int(n) * factor), least), greatest) for n in value.flat]
        return np.array(whole, value.dtype).reshape(value.shape)
    return np.asarray(value * factor, value.dtype) if value.dtype.kind == "c" else value


def is_same(a, b):
    if isinstance(a, list):
        return all(map(is_same, a, b))
    return bool(np.all((a == b) | ((a != a) & (b != b))))


def flatteries(case, mistakes=MISTAKES):
    """The mistakes that get a better verdict than they should. A case has the worst verdict of its runs."""
    answers = [value_of(answer.plain) for answer in case.answers]
    for factor, allowed in mistakes.items():
        mistaken = [scaled(answer, factor) for answer in answers]
        if not is_same(mistaken, answers):
            statuses = {compare(case, index, outputs)[0] for index, outputs in enumerate(mistaken)}
            if not statuses & allowed:
                yield f"{factor} times the answer is {' and '.join(statuses)}"


@FAMILIES
def test_ids_are_unique(family):
    ids = [ref.id for ref in family.refs("full")]
    assert ids
    assert len(ids) == len(set(ids))


@FAMILIES
@pytest.mark.parametrize(
    ("size", "stride"),
    [pytest.param("core", 8, id="sample"), pytest.param("full", 1, id="all", marks=pytest.mark.slow)],
)
def test_cases_build_and_tell_their_own_answer_from_a_multiple_of_it(family, size, stride):
    undiscerning, faults = QuerySet(list(UNDISCERNING)), []
    for ref in list(family.refs(size))[::stride]:
        try:
            case = ref.build()
        except Exception as error:
            faults.append(f"{ref.id} does not build: {error!r}"[:400])
            continue
        if isinstance(case, ProgramCase) or case.unspecified or case.must_refuse:
            continue
        for index, answer in enumerate(case.answers):
            if compare(case, index, value_of(answer.plain))[0] != "pass":
                faults.append(f"{ref.id} rejects its own answer")
        if not any(undiscerning.matching(ref.id)):
            faults += [f"{ref.id}: {flattery}" for flattery in flatteries(case)]
    assert not faults, f"{len(faults)} faults:\n" + "\n".join(faults[:12])


@pytest.mark.parametrize("query", UNDISCERNING)
def test_a_case_is_excused_only_while_it_needs_to_be(query):
    assert any(any(flatteries(ref.build())) for ref in Selection.of([query], "full").refs())


@pytest.mark.slow
def test_few_bfloat16_cases_pass_an_answer_that_is_five_percent_too_large():
    cases = (ref.build() for ref in Selection.of(["operators/*/v*/bfloat16"], "full").refs())
    scored = [case for case in cases if not case.unspecified]
    blind = [case.id for case in scored if any(flatteries(case, {1.05: {"wrong", "imprecise"}}))]
    assert len(blind) < 0.07 * len(scored)
