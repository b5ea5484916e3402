"""A model's own faults are named as such, and no runner is blamed for them."""

import json

import numpy as np
import onnx
import pytest

from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.diagnosis.loading import load_structure, load_whole
from onnx_conformance.errors import InputError

VENDOR = ', "com.microsoft": 1'
BRANCHES = """g (bool c, float[2] x, int32[2] n) => (float[2] y) {{ y = If(c) <
    then_branch = t () => (float[2] p) {{ {} }}, else_branch = e () => (float[2] q) {{ q = Neg(x) }}> }}"""
SPECTRUM = """g (float[2, 32] x) => (float[2, ?, ?, 2] y) <int64 hop = {8}, int64 size = {8}> {
    [transform] s = STFT(x, hop, , size) y = Abs(s) }"""
MISFIT = "g (float[2, 3] a, float[4, 5] b) => (float[2, 5] y) { [product] y = MatMul(a, b) }"
UNSORTED = "g (float[2] x) => (float[2] y) { y = Abs(t) t = Neg(x) }"


@pytest.mark.parametrize("load", [load_structure, load_whole])
@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (
            "g (float[2] a, int32[2] b) => (float[2] y) { y = Mul(a, b) }",
            "mixes float32 ('a') and int32 ('b')",
        ),
        ("g (float[2] a, int32[2] b) => (bool[2] y) { y = GreaterOrEqual(a, b) }", "mixes float32"),
        ("g (int32[2] x) => (int32[2] y) { y = Sqrt(x) }", "int32 as its X, which Sqrt-13 does not allow"),
        (
            "g (float[2] x) => (int32[2] y) { y = Cast<to = 1>(x) }",
            "gives float32, and 'y' is declared as int32",
        ),
        ("g (float[2] x) => (float[2] y) { y = Mul(x, z) }", "reads 'z', which nothing produces"),
        ("g (float[2] x) => (float[2] y) { t = Neg(x) }", "nothing produces the output 'y'"),
        ("g (float[2] x) => (float[2] y) { y = Mul(x, t) t = Neg(y) }", "cycle"),
        ("g (float[2] x) => (float[2] y) { y = Neg(x) y = Abs(x) }", "single static assignment"),
        ("g (float[2] x) => (float[2] y) { y = Concat(x) }", "'axis' is missing"),
        (BRANCHES.format("p = Mul(x, n)"), "mixes float32"),
        (BRANCHES.format("p = Mul(x, z)"), "reads 'z'"),
        (
            "g (float[2] x, int32[2] n) => (float[2] t, float[2] y) { t = com.microsoft.Gelu(x) y = Mul(x, n) }",
            "mixes float32",
        ),
    ],
)
def test_a_model_without_a_meaning_is_refused_with_the_reason(saved, load, graph, words):
    with pytest.raises(InputError, match="is not a valid model") as caught:
        load(saved(graph, imports=VENDOR))
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (UNSORTED, "out of order"),
        (BRANCHES.format("p = Abs(t) t = Neg(x)"), "out of order"),
        ("g (float[2] x) => (float[2] y) { y = com.microsoft.Gelu(x) }", "does not import it"),
        ("g (float[2] x) => (float[7] y) { y = Neg(x) }", "declares 'y' as [7], but its nodes give [2]"),
    ],
)
def test_a_slip_that_runtimes_forgive_is_reported_and_mended(saved, graph, words):
    path = saved(graph)
    [note] = load_structure(path).notes
    assert words in note
    onnx.checker.check_model(load_whole(path), full_check=True)


def test_an_operator_that_a_runtime_adds_to_the_default_domain_is_no_fault(saved):
    structure = load_structure(
        saved("g (float[2] x) => (float[2] y) { y = SimplifiedLayerNormalization(x, x) }")
    )
    assert (structure.notes, structure.faults) == ([], [])


@pytest.mark.slow
def test_no_valid_case_is_found_at_fault(tmp_path):
    suites = ["operators", "graphs", "quantization", "models"]
    for ref in Selection.of(suites, "smoke").refs():
        case = ref.build()
        if not (case.is_rejected or case.unspecified or case.files):
            (tmp_path / "model.onnx").write_bytes(case.model_bytes)
            structure = load_structure(tmp_path / "model.onnx")
            assert (structure.notes, structure.faults) == ([], []), ref.id


@pytest.mark.slow
def test_check_answers_for_the_sorted_model_and_says_so(cli, saved):
    done = cli("check", saved(UNSORTED), "--runner", "onnxruntime", "--format", "json")
    answer = json.loads(done.out)
    assert answer["runners"]["onnxruntime"]["verdict"] == "yes"
    assert "topological_sort" in done.err
    assert "out of order" in answer["notes"][0]


@pytest.mark.slow
def test_check_says_yes_to_no_model_with_an_invalid_node(cli, saved):
    done = cli("check", saved(SPECTRUM), "--runner", "onnxruntime", status=2)
    assert done.out.startswith("unknown")
    assert "STFT 'transform' breaks the rules of STFT-17" in done.err


def test_diagnose_takes_an_invalid_node_from_a_runner_that_tolerates_it(cli, saved):
    out = cli("diagnose", saved(SPECTRUM), "--runner", "onnxruntime").out
    assert "Not judged: STFT" in out
    assert "The model is not valid: STFT 'transform'" in out


def test_diagnose_writes_no_report_against_a_runner_that_refuses_an_invalid_node(cli, saved):
    err = cli("diagnose", saved(MISFIT), "--runner", "onnxruntime", "--out", "bug", status=2).err
    assert "not valid for these inputs: MatMul 'product'" in err
    assert not (cli.cwd / "bug").exists()


def test_diagnose_blames_no_runner_for_insisting_on_ranks(cli, saved):
    path = saved("g (float[] x) => (float[] y) { y = Neg(x) }")
    np.savez(cli.cwd / "inputs.npz", x=np.ones(3, np.float32))
    arguments = ("--backend", "onnxruntime.backend", "--inputs", "inputs.npz")
    assert "declares no rank for 'x'" in cli("diagnose", path, *arguments, status=2).err
