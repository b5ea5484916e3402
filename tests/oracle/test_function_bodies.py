"""Where a schema has a function body, running it node by node, rounding each, meets our direct meaning.

This checks the meaning by a second derivation, and the bound against a backend that expands functions.
Shapes and types are compared with ONNX's inference whenever a case is built.
"""

import pytest

from onnx_conformance.cases.catalogue import families
from onnx_conformance.cases.queries import QuerySet
from onnx_conformance.judging.models import judge
from onnx_conformance.oracle import evaluate
from onnx_conformance.oracle.evaluator import value_of
from onnx_conformance.spec.schemas import history
from onnx_conformance.workers.worker import Reply


def has_body(schema):
    return schema.raw.has_function or schema.raw.has_context_dependent_function


WITH_BODIES = [
    op for op in families() if op.suite == "operators" and any(map(has_body, history()[op.operator]))
]


DIFFERENT = {
    "AffineGrid/size:large": "the body squeezes away a batch of one",
    "Attention/value_type": "the body gives the output the type of V, and the schema that of Q",
    "Bernoulli/biased": "the body swaps p and 1 - p",
    "GroupNormalization/shape:empty": "the body reshapes an empty tensor with -1",
    "SoftmaxCrossEntropyLoss/shape:empty": "the body reshapes an empty tensor with -1",
    "LayerNormalization/broadcast": "the body flattens a scale that the text broadcasts",
    "MeanVarianceNormalization/*float16": "the body's constants are float32",
    "MeanVarianceNormalization/float64": "the body's constants are float32",
    "SequenceMap/outer_values": "a function's scope ends at its own inputs",
}
"""Cases where the body does not do what the text says."""

LARGEST = 600
"""A body that loops takes a second over more elements than this."""


@pytest.mark.parametrize("op", WITH_BODIES, ids=lambda op: op.operator)
@pytest.mark.slow
def test_a_function_body_agrees_with_the_direct_meaning(op):
    different, disagreements, agreed = QuerySet(list(DIFFERENT)), [], 0
    for ref in op.refs("core"):
        if not has_body(ref.schema) or any(different.matching(ref.id)):
            continue
        case = ref.build()
        if case.unspecified or any(getattr(x, "size", 0) > LARGEST for x in case.feeds[0].values()):
            continue
        answer = evaluate(case.model, case.feeds[0], expand_functions=True)
        row = judge(case, Reply("outputs", outputs=[value_of(answer.outputs)]))
        agreed += row.status == "pass"
        disagreements += [(ref.id, row)] * (row.status != "pass")
    assert not disagreements
    assert agreed
