"""A claim: how it is written, which cases it takes in, and the opset that they then have."""

import random

import onnx
import pytest

from onnx_conformance.cases.catalogue import Id, Selection
from onnx_conformance.cases.scoping import as_claimed, is_in_scope
from onnx_conformance.errors import InputError
from onnx_conformance.execution.project import Project
from onnx_conformance.judging.models import judge_outputs
from onnx_conformance.oracle import best_values
from onnx_conformance.spec.claims import Claim
from onnx_conformance.spec.stamps import opset_of


def claim(**given):
    return Claim.read(given, "`{}`")


@pytest.mark.parametrize(
    ("given", "record"),
    [
        ({"operators": "Conv, Add,"}, {"operators": ["Add", "Conv"]}),
        ({"operators": ["ai.onnx.Add", "com.microsoft.Gelu"]}, {"operators": ["Add", "com.microsoft.Gelu"]}),
        ({"types": ["float", "int64"]}, {"types": ["float32", "int64"]}),
        ({"opsets": " 13 – 21"}, {"opsets": "13-21"}),
        ({"opsets": 17}, {"opsets": "17"}),
        ({"opsets": "25-"}, {"opsets": "25-29"}),
        ({"opsets": {"least": 13, "most": 18}}, {"opsets": "13-18"}),
        ({"precision": "TF32"}, {"precision": "tf32"}),
    ],
)
def test_a_claim_is_read_as_people_write_it(given, record):
    assert claim(**given).record() == record


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"operators": "conv"}, "`operators` has 'conv'.*Did you mean 'Conv'"),
        ({"operators": []}, "`operators` names nothing"),
        ({"types": "fp32"}, "`types` has 'fp32', which is none of .*float32"),
        ({"types": 5}, "`types` must be a list"),
        ({"opsets": "21-13"}, "`opsets` must be a range of opsets from 1 to 29"),
        ({"opsets": [13, 21]}, '`opsets` must be a range.*"13-21"'),
        ({"opsets": True}, "`opsets` must be a range"),
        ({"precision": "fp8"}, "`precision` has 'fp8', which is none of tf32, bfloat16, float16"),
    ],
)
def test_a_mistake_names_the_key_and_what_it_allows(given, words):
    with pytest.raises(InputError, match=words):
        claim(**given)


RESHAPE = Selection.of(["operators/Reshape/v14/float32"], "core").refs()[0].id
CONV = Selection.of(["operators/Conv/v11/float32"], "smoke").refs()[0].id


@pytest.mark.parametrize(
    ("case", "given", "is_in"),
    [
        (RESHAPE, {"types": "float32"}, False),
        (RESHAPE, {"types": "float32,int64"}, True),
        ("graphs/Cast/v13/float32/there_and_back/via:int32", {"types": "float32"}, False),
        (
            "graphs/Cast/v13/float32/there_and_back/via:int32",
            {"operators": "Cast", "types": "float32,int32"},
            True,
        ),
        ("graphs/Functions/v15/float32/local/form:plain", {"operators": "Add,Mul,Relu,Neg,Sub"}, False),
        (CONV, {"opsets": "13-21"}, True),
        (CONV, {"opsets": "22-"}, False),
        (CONV, {"opsets": "7-10"}, False),
        ("graphs/Stamps/v12/bool/opset", {"opsets": "13-21"}, False),
    ],
)
def test_a_case_is_in_scope_when_all_of_it_is(case, given, is_in):
    assert is_in_scope(Id(case), claim(**given)) == is_in


def test_a_case_is_stamped_with_the_nearest_claimed_opset_and_keeps_its_id():
    case = Id(CONV).build()
    moved = as_claimed(case, claim(opsets="17-21"))
    sent = onnx.load_from_string(moved.model_bytes)
    assert (opset_of(sent), sent.ir_version, moved.id, moved.digest) == (17, 8, case.id, case.digest)
    assert as_claimed(case, claim(opsets="9-13")) is case


@pytest.mark.slow
@pytest.mark.parametrize("opsets", ["18", "9-11", "24-"])
def test_a_stamped_case_is_valid_and_means_the_same(opsets):
    own, moved = claim(opsets=opsets), 0
    for ref in random.Random(opsets).sample(Selection.of(["operators", "graphs"], "core").refs(), 1200):
        case = ref.build() if is_in_scope(ref, own) else None
        if case is None or case.is_rejected or case.files or case.must_refuse or case.unspecified:
            continue
        stamped = as_claimed(case, own)
        assert opset_of(stamped.model) in own.opsets, ref.id
        if stamped is not case:
            onnx.checker.check_model(stamped.model, full_check=True)
            outputs = [best_values(stamped.model, feeds) for feeds in case.feeds]
            assert judge_outputs(case, outputs).status == "pass", ref.id
            moved += 1
    assert moved > 50


def test_a_query_can_leave_cases_out():
    def ids(*queries):
        return {ref.id for ref in Selection.of(queries, None).refs()}

    assert ids("operators/Abs", "!int*", "!v1") == ids("operators/Abs") - ids("Abs/int*", "Abs/v1")
    assert Selection.of(["!Abs"], None).profile == "smoke"
    with pytest.raises(InputError, match="Did you mean 'Relu'"):
        ids("Abs", "!Rleu")


def project(tmp_path, text):
    (tmp_path / "pyproject.toml").write_text(f"[tool.onnx-conformance]\n{text}")
    (tmp_path / "inner").mkdir()
    return Project.around(tmp_path / "inner")


def test_flags_come_before_the_project_whose_claim_is_about_its_own_backend(tmp_path, faulty):
    with (faulty("pass") / "runner.toml").open("a") as settings:
        settings.write('types = ["int8"]\nopsets = "9-11"\nprecision = "tf32"\n')
    found = project(tmp_path, 'runner = "./faulty"\nprofile = "core"\ntypes = ["float32"]\nopsets = "13-21"')
    [own] = found.chosen([], [], None, claim(opsets="17"))
    assert (own.name, own.claim.record()) == (
        "faulty",
        {"types": ["float32"], "opsets": "17", "precision": "tf32"},
    )
    assert not found.chosen(["reference"], [], None, Claim())[0].claim.is_scoped
    assert found.selection(["Conv"], [], None).profile == "core"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('operator = ["Add"]', "no setting 'operator'. Did you mean 'operators'"),
        ('profile = "all"', "`profile` must be one of smoke, core, full"),
        ("backend = 5", "`backend` must be text"),
        ('types = ["f32"]', r"pyproject.toml, \[tool.onnx-conformance\]: `types` has 'f32'"),
    ],
)
def test_a_mistake_in_the_project_is_named(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        project(tmp_path, text)
