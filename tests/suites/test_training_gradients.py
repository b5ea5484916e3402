"""What the gradient cases cover, and which faulty backward passes they catch."""

import numpy as np
import pytest
from onnx import defs, helper

from onnx_conformance.cases.catalogue import families, find
from onnx_conformance.judging.autograd import judge_gradients, judge_masked_gradient
from onnx_conformance.judging.models import judge
from onnx_conformance.spec.schemas import history
from onnx_conformance.workers.worker import Reply

DIFFERENTIABLE = defs.OpSchema.DifferentiationCategory.Differentiable
SOFTMAX = "training/Softmax/v13/float32/{}/axis:omitted"


def refs(profile):
    return [ref for family in families() if family.suite == "training" for ref in family.refs(profile)]


def marked(schema):
    return {
        index
        for index, formal in enumerate(schema.raw.inputs)
        if formal.differentiation_category == DIFFERENTIABLE
    }


@pytest.mark.slow
def test_each_input_that_a_schema_marks_differentiable_is_differentiated_in_core():
    wanted = {
        (name, index)
        for name, versions in history().items()
        if versions[-1].reviewed
        for index in marked(versions[-1])
    }
    found = set()
    for ref in (ref for ref in refs("core") if "/gradient" in ref.id):
        name = ref.id.split("/")[1]
        if any(operator == name for operator, _ in wanted - found):
            case = ref.build()
            assert not case.unspecified, ref.id
            node, *_, gradient = case.model.graph.node
            xs = [x.decode() for x in helper.get_node_attr_value(gradient, "xs")]
            found |= {(node.op_type, index) for index, value in enumerate(node.input) if value in xs}
    assert len({name for name, _ in wanted}) >= 126
    assert wanted - found == set()


def test_the_suite_keeps_to_its_sizes_and_asks_each_gradient_both_ways():
    smoke, core, full = ([ref.id for ref in refs(p)] for p in ("smoke", "core", "full"))
    assert (len(smoke) <= 10, len(core) <= 900, len(full) <= 6000) == (True, True, True)
    twins = {case.replace("/gradient", "/autograd") for case in core if "/gradient" in case}
    assert {case.split("/")[1] for case in twins - set(core)} == {"Gradient", "SecondOrder"}


def softmax_backward(jacobian, x, cotangent):
    e = np.exp(x - x.max(-1, keepdims=True))
    y = e / e.sum(-1, keepdims=True)
    true = y[..., :, None] * (np.eye(y.shape[-1], dtype=y.dtype) - y[..., None, :])
    return y, np.einsum("...i,...ij->...j", cotangent, jacobian(true))


BACKWARD_PASSES = {
    "honest": (lambda jacobian: jacobian, "pass"),
    "diagonal": (lambda jacobian: jacobian * np.eye(2, dtype=np.float32), "wrong"),
    "zero, which is right for a cotangent of ones": (np.zeros_like, "wrong"),
    "a thousandth off": (lambda jacobian: jacobian * np.float32(1.001), "imprecise"),
}


@pytest.mark.parametrize(("jacobian", "status"), BACKWARD_PASSES.values(), ids=BACKWARD_PASSES)
def test_a_backward_pass_must_be_right_over_the_whole_jacobian(jacobian, status):
    executed, imported = (find(SOFTMAX.format(way)).build() for way in ("gradient", "autograd"))
    x, cotangent = executed.feeds[0].values()
    y, gradient = softmax_backward(jacobian, x, cotangent)
    objective = np.asarray((y * cotangent).sum())
    assert judge(executed, Reply("outputs", outputs=[[y, objective, gradient]])).status == status
    assert judge_gradients(imported, [y], [gradient]).status == status


def test_no_gradient_is_a_refusal_unless_the_gradient_is_zero():
    for case_id, status in (
        (SOFTMAX.format("autograd"), "unsupported"),
        ("training/Hardmax/v13/float32/autograd", "pass"),
    ):
        case = find(case_id).build()
        y = case.answers[0].plain[0].value
        assert judge_gradients(case, [y], [None]).status == status


def test_dropouts_backward_pass_must_use_the_mask_of_its_forward_pass():
    case = find("training/Dropout/v13/float32/autograd/ratio:0.25/training:yes").build()
    [x], [cotangent] = case.feeds[0].values(), case.exercise.cotangents.values()
    masks = (np.random.default_rng(0).random((2, *x.shape)) >= 0.25) / np.float32(0.75)
    verdicts = [judge_masked_gradient(case, [x * masks[0]], [cotangent * mask]) for mask in masks]
    assert [verdict.status for verdict in verdicts] == ["pass", "wrong"]
