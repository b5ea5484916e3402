import pytest

from onnx_conformance.cases.catalogue import Selection, one_ref
from onnx_conformance.cases.scoping import outline
from onnx_conformance.spec.census import is_in_use, unused_in


def first(query):
    return outline(Selection.of([query], "full").refs()[0])


def test_a_shape_that_is_fed_is_not_in_use_and_one_as_derived_is():
    assert "ConstantOfShape input:computed" in unused_in(first("operators/ConstantOfShape/v9/float32"))
    assert is_in_use(first("graphs/ConstantOfShape/as_derived"))


@pytest.mark.parametrize(
    ("case", "reasons"),
    [
        ("operators/Relu/v14/float32/basic", []),
        ("operators/Relu/v14/bfloat16/basic", ["Relu T=bfloat16"]),
        ("operators/Shape/v25/float32/basic", ["Shape v25"]),
        ("operators/Acosh/v22/float32/basic", ["Acosh"]),
    ],
)
def test_a_case_says_what_it_has_that_real_models_lack(case, reasons):
    assert unused_in(outline(one_ref(case))) == reasons
