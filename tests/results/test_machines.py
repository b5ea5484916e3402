import pytest

from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.results.machines import cpu_class, this_machine
from onnx_conformance.spec.products import multiplies_small_integers


@pytest.mark.parametrize(
    ("architecture", "features", "name"),
    [
        ("x86_64", ["AVX2", "AVX512F"], "x86_64"),
        ("x86_64", ["AVX2", "AVX512VNNI"], "x86_64-vnni"),
        ("AMD64", ["AVX2", "AVXVNNI"], "x86_64-vnni"),
        ("aarch64", ["ASIMD", "ASIMDDP"], "arm64-dotprod"),
    ],
)
def test_a_class_says_how_the_cpu_multiplies_bytes(architecture, features, name):
    assert cpu_class({"architecture": architecture, "features": features}) == name


@pytest.mark.parametrize(
    ("query", "depends"),
    [
        ("operators/ConvInteger", True),
        ("quantization/Gemm/int8", True),
        ("operators/MatMul", False),
        ("operators/DequantizeLinear", False),
    ],
)
def test_only_products_of_small_integers_depend_on_the_cpu(query, depends):
    assert multiplies_small_integers(Selection.of([query], "core").refs()[0].build().model) == depends


@pytest.mark.slow
def test_such_a_result_names_its_cpu(cli):
    rows = cli.run(
        "operators/MatMulInteger", "operators/Abs", "--profile", "smoke", "--runner", "onnxruntime"
    )
    assert {(row.operator, row.cpu) for row in rows.values()} == {
        ("MatMulInteger", cpu_class(this_machine())),
        ("Abs", ""),
    }
