"""A backend may fuse the nodes that spell out an operator, so they are held to no more than the operator is."""

import numpy as np
import onnx
import pytest

from onnx_conformance.cases.catalogue import Selection, find
from onnx_conformance.judging.comparison import compare
from onnx_conformance.oracle import evaluate


def at_the_edge(node, feeds):
    """An answer that the operator's own bound only just admits."""
    model = onnx.parser.parse_model(f'<opset_import: ["": 24]> g () => (float y) {{ y = {node} }}')
    [expected] = evaluate(model, feeds).outputs
    return (expected.truth + 0.9 * expected.error).astype(expected.value.dtype)


@pytest.mark.parametrize(
    ("case_id", "node"),
    [
        ("Gelu/v13/float32/spelled_out/by:erf/change:half-adds-rank/use:alone", "Gelu (x)"),
        ("Gelu/v21/float32/spelled_out/by:tanh/change:none/use:alone", 'Gelu <approximate = "tanh"> (x)'),
        ("Swish/v13/float32/spelled_out/change:none/use:alone", "Swish (x)"),
        ("Swish/v13/float64/spelled_out/change:hard/use:alone", "HardSwish (x)"),
        ("Softmax/v13/float32/spelled_out/sum:2/max:2/keepdims:1", "Softmax (x)"),
        ("Pairs/v13/float32/nearly_cancelling/pair:Softmax-Log/use:alone", "LogSoftmax <axis = 0> (x)"),
    ],
)
def test_what_the_operator_may_give_passes_when_it_is_spelled_out(case_id, node):
    case = find(f"graphs/{case_id}").build()
    [x], [best] = case.feeds[0].values(), case.answers[0].plain
    assert compare(case, 0, [at_the_edge(node, {"x": x}).reshape(best.value.shape)])[0] == "pass"


@pytest.mark.parametrize(
    "topic", ["Gelu", "Swish", "Softmax", "LayerNormalization", "RMSNormalization", "Attention"]
)
def test_just_the_graphs_that_mean_an_operator_take_its_bound(topic):
    """Else a near miss would admit the fusion that it is there to catch."""
    refs = Selection.of([f"graphs/{topic}/v13/float32/spelled_out"], "full").refs()
    answers = {
        ref.id: ref.build().answers[0] for ref in refs if "/use:" not in ref.id or "/use:alone" in ref.id
    }
    fusable = {case_id: answer for case_id, answer in answers.items() if answer.fused}
    assert 0 < len(fusable) < len(answers)
    for case_id, answer in fusable.items():
        spelled_out, fused = answer.plain[0].value, answer.fused.plain[0].value
        np.testing.assert_allclose(fused.ravel(), spelled_out.ravel(), rtol=1e-4, atol=1e-5, err_msg=case_id)
