"""The stages of an exporter's verdict, with a real worker whose exporter returns a model that the test wrote."""

from dataclasses import replace

import pytest

from onnx_conformance.cases.case import ProgramCase
from onnx_conformance.cases.scripts import joined
from onnx_conformance.judging.examiners import examine
from onnx_conformance.spec.claims import Claim
from onnx_conformance.suites.exporters.writing import prelude
from onnx_conformance.workers.environments import prepare
from onnx_conformance.workers.runners import resolve
from onnx_conformance.workers.worker import Worker

ADAPTER = """
import os
from onnx import parser

def versions():
    return {"verbatim": "1"}

def export(program, example, dynamic, opset):
    if program.model == "refuse":
        raise NotImplementedError("no") from KeyError("the cause")
    if program.model == "die":
        os.abort()
    return parser.parse_model(program.model.replace("OPSET", str(opset))).SerializeToString()

def declines(error):
    return isinstance(error, NotImplementedError)
"""
HEAD = '<ir_version: 8, opset_import: ["": OPSET, "vendor": 1]>'
VECTORS = "(float[3] x) => (float[3] y)"
ORDINARY = "[1, 2, 3], [0.5, -4, 7]"
INVALID = f"{VECTORS} {{ y = Expm1(x) }}"


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verbatim")
    (folder / "runner.toml").write_text('name = "verbatim"\nrole = "exporter"\nframeworks = ["numpy"]\n')
    (folder / "adapter.py").write_text(ADAPTER)
    runner = resolve(str(folder))
    worker = Worker(runner, prepare(runner))
    yield worker
    worker.close()


@pytest.fixture
def verdict(worker):
    def judge(expression, graph, values=ORDINARY, dtype="float32", head=HEAD, more="", others=()):
        model = graph if graph in ("refuse", "die") else f"{head} g {graph}"
        text = f"program = lambda x: {expression}\nprogram.model = {model!r}\n"
        text += f"inputs = [(np.array(values, {dtype!r}),) for values in [{values}]]\n{more}"
        sources = dict.fromkeys(["numpy", *others], joined(prelude("in_numpy"), text))
        return examine(ProgramCase("exporters/Test", "", "", sources, 18, False), worker, 60)()

    return judge


def staged(row):
    return row.status, row.verdict.stage or ""


def test_a_right_model_passes_and_its_contents_are_recorded(verdict):
    row = verdict("-np.abs(x)", f"{VECTORS} {{ a = Abs(x) b = Neg(a) y = Identity(b) }}")
    assert row.status == "pass"
    assert row.verdict.details == {
        "operators": ["Abs", "Identity", "Neg"],
        "domains": [],
        "nodes": 2,
        "opset": 18,
    }


@pytest.mark.parametrize(
    ("graph", "status", "stage", "words"),
    [
        ("refuse", "unsupported", "export", "the cause"),
        ("die", "crash", "export", "SIGABRT"),
        ("not a model", "error", "export", "ParseError"),
        (INVALID, "wrong", "validity", "Expm1"),
        (f"{VECTORS} {{ y = Scatter(x, x, x) }}", "wrong", "validity", "Scatter-11 is deprecated"),
        ("(double[3] x) => (double[3] y) { y = Neg(x) }", "wrong", "signature", "DOUBLE"),
        ("(float[3] x) => (double[3] y) { y = Cast<to=11>(x) }", "wrong", "signature", "float64"),
        ("(float[3] x, float[3] z) => (float[3] y) { y = Neg(x) }", "wrong", "signature", "1 inputs"),
        ("(float[3] x) => (float[3] y, float[3] x) { y = Neg(x) }", "wrong", "signature", "1 outputs"),
        ("(float[3] x) => (float[1] y) { y = ReduceSum(x) }", "wrong", "values", "float32[1]"),
        (
            f"{VECTORS} {{ y = Constant<value_floats=[-1.0, -2.0, -3.0]>() }}",
            "wrong",
            "values",
            "other inputs",
        ),
    ],
)
def test_a_failure_names_its_stage(verdict, graph, status, stage, words):
    row = verdict("-x", graph)
    assert staged(row) == (status, stage)
    assert words in row.message


def test_the_opset_must_be_the_one_asked_for_unless_that_is_a_ceiling(verdict, worker, monkeypatch):
    def at(opset):
        return staged(verdict("-x", f"{VECTORS} {{ y = Neg(x) }}", head=HEAD.replace("OPSET", opset)))

    assert at("17") == at("19") == ("wrong", "validity")
    exporter = replace(worker.runner.settings.exporter, opset_is_ceiling=True)
    settings = replace(worker.runner.settings, exporter=exporter)
    monkeypatch.setattr(
        worker, "runner", replace(worker.runner, settings=settings, claim=Claim(opsets=range(13, 16)))
    )
    assert at("13") == at("15") == ("pass", "")
    assert at("16") == ("wrong", "validity")


def test_an_axis_whose_size_varies_must_stay_dynamic(verdict):
    sizes = "[1, 2, 3], [4, 5]"
    assert staged(verdict("-x", f"{VECTORS} {{ y = Neg(x) }}", sizes)) == ("wrong", "signature")
    assert verdict("-x", "(float[N] x) => (float[N] y) { y = Neg(x) }", sizes).status == "pass"


def test_a_formula_that_cancels_passes_only_where_it_keeps_its_digits(verdict):
    graph = f"{VECTORS} {{ one = Constant<value_float=1.0>() e = Exp(x) y = Sub(e, one) }}"
    assert verdict("np.expm1(x)", graph, "[1, -2, 0.001]").status == "pass"
    assert staged(verdict("np.expm1(x)", graph, "[1e-10, 2e-10, -1e-10]")) == ("wrong", "values")


def test_float64_computed_in_float32_is_imprecise(verdict):
    graph = "(double[3] x) => (double[3] y) { a = Cast<to=1>(x) b = Tan(a) y = Cast<to=11>(b) }"
    assert verdict("np.tan(x)", graph, "[0.1, 0.2, 0.3]", "float64").status == "imprecise"


def test_float32_inputs_rounded_to_bfloat16_are_imprecise_where_the_function_magnifies_that(verdict):
    graph = f"{VECTORS} {{ a = Cast<to=16>(x) b = Cast<to=1>(a) y = Exp(b) }}"
    assert verdict("np.exp(x)", graph, "[4.015, 5.015, 6.015]").status == "imprecise"


def test_a_value_that_a_narrower_float_loses_altogether_is_wrong(verdict):
    graph = "(double[3] x) => (double[3] y) { a = Cast<to=1>(x) b = Cast<to=11>(a) y = Sin(b) }"
    assert verdict("np.sin(x)", graph, "[1e7 + 0.4, 1e7 + 1.4, 1e7 + 2.4]", "float64").status == "wrong"


def test_a_tie_is_not_taken_for_rounding(verdict):
    graph = f"{VECTORS} {{ y = Round(x) }}"
    assert verdict("np.floor(x + 0.5)", graph, "[0.4, 1.5, 2.5]").status == "wrong"


def test_the_frameworks_own_rounding_is_not_held_against_the_exporter(verdict):
    # In float32 the program loses the 0.3, which the model's sum keeps.
    graph = "(float[3] x) => (float y) { y = ReduceSum<keepdims=0>(x) }"
    assert verdict("(x[0] + x[1]) + x[2]", graph, "[1e8, 0.3, -1e8]").status == "pass"


def test_a_float_is_no_excuse_in_a_program_of_integers(verdict):
    graph = "(int64[1] x) => (int64[1] y) { a = Cast<to=1>(x) b = Add(a, a) y = Cast<to=7>(b) }"
    assert verdict("x + x", graph, "[2**40 + 1]", "int64").status == "wrong"


def test_what_onnx_leaves_open_is_not_scored(verdict):
    graph = f"{VECTORS} {{ zero = Constant<value_float=0.0>() y = Max(x, zero) }}"
    assert verdict("np.where(np.isnan(x), np.float32(5), x)", graph, "[1, 2, np.nan]").status == "unspecified"


def test_a_random_program_is_not_scored_on_its_values(verdict):
    graph = f"{VECTORS} {{ y = RandomUniformLike(x) }}"
    assert (
        verdict("np.random.rand(3).astype(x.dtype)", graph, more="is_random = True").status == "unspecified"
    )


def test_another_domain_is_shown_and_not_scored(verdict):
    row = verdict("-x", f"{VECTORS} {{ y = vendor.Negate(x) }}")
    assert (row.status, row.verdict.details["domains"]) == ("unspecified", ["vendor"])


def test_a_program_that_its_framework_cannot_run_is_not_the_exporters_fault(verdict):
    assert staged(verdict("x[7]", INVALID)) == ("harness_error", "program")
    assert verdict("x[7]", INVALID, others=["torch"]).inapplicable
