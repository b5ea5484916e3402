"""Where a schema has a function body, running it node by node, rounding each, meets our direct meaning.

This checks the meaning by a second derivation, and the bound against a backend that expands functions.
Shapes and types are compared with ONNX's inference whenever a case is built.
"""

import pytest

from onnx_conformance.cases.catalogue import families
from onnx_conformance.execution.judge import judge
from onnx_conformance.oracle import evaluate
from onnx_conformance.oracle.evaluator import value_of
from onnx_conformance.spec.schemas import history
from onnx_conformance.workers.worker import Reply


def has_body(schema):
    return schema.raw.has_function or schema.raw.has_context_dependent_function


WITH_BODIES = [
    op for op in families() if op.suite == "operators" and any(map(has_body, history()[op.operator]))
]


@pytest.mark.parametrize("op", WITH_BODIES, ids=lambda op: op.operator)
def test_a_function_body_agrees_with_the_direct_meaning(op, profile):
    disagreements = []
    for ref in (ref for ref in op.refs(profile) if has_body(ref.schema)):
        case = ref.build()
        if case.unspecified:
            continue
        try:
            answer = evaluate(case.model, case.feeds[0], expand_functions=True)
        except Exception as error:
            disagreements.append(f"{ref.id}: {error!r}")
            continue
        row = judge(case, Reply("outputs", outputs=[value_of(answer.outputs)]))
        if row.status != "pass":
            disagreements.append(f"{ref.id}: {row.message}")
    assert not disagreements, f"{len(disagreements)}:\n" + "\n".join(
        d[:230].replace("\n", " ") for d in disagreements[:: len(disagreements) // 4 + 1]
    )
