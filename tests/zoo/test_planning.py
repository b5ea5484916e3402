"""What is known of the zoo without building it. The cache is a file here, so that any build would fail."""

import ast
import json

import pytest

from onnx_conformance.cases.case import concerns
from onnx_conformance.cases.catalogue import Selection, families, model_case
from onnx_conformance.cases.scoping import is_in_scope
from onnx_conformance.errors import InputError
from onnx_conformance.spec import census
from onnx_conformance.spec.claims import Claim
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.suites.zoo import inventory
from onnx_conformance.suites.zoo.recipes import FORMS
from onnx_conformance.suites.zoo.scripts import script
from onnx_conformance.workers.runners import resolve

ZOO = [family for family in families() if family.suite == "zoo"]
IDS = [ref.id for family in ZOO for ref in family.refs("full")]


@pytest.fixture(autouse=True)
def no_cache(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ONNX_CONFORMANCE_CACHE", str(tmp_path / "file"))


def ids(*queries, profile=None, runner=None):
    return [ref.id for ref in Selection.of(queries, profile).refs([resolve(runner)] if runner else [])]


def test_the_zoo_is_large_and_its_names_are_its_own():
    written = inventory.listed().keys()
    assert len(written) >= 500
    assert len({name.split("/")[0] for name in written}) >= 150
    assert len(set(IDS)) == len(IDS)
    assert not {family.operator for family in ZOO} & {f.operator for f in families() if f.suite != "zoo"}


def test_the_generated_files_are_of_these_recipes():
    """Rebuild them with `python -m onnx_conformance.suites.zoo.census`."""
    assert inventory.listed().keys() <= set(map(inventory.short, IDS))
    assert json.loads(census.FILE.read_text())["models"] == len(inventory.listed())
    unwritten = [CaseId.parse(case) for case in IDS if inventory.short(case) not in inventory.listed()]
    assert {parts.scenario for parts in unwritten} <= {"exported"}


def test_only_a_query_that_starts_with_its_name_selects_it():
    assert not [case for case in ids(profile="smoke") if case.startswith("zoo/")]
    with pytest.raises(InputError, match="Did you mean 'zoo/Whisper'"):
        ids("Whisper")
    both = ids("zoo/Bert/fused", "float32", profile="smoke")
    assert [case.split("/")[4] for case in both if case.startswith("zoo/")] == ["fused"]
    assert "half" not in {case.split("/")[4] for case in ids("zoo/Bert", "!half")}
    assert ids("zoo/Crnn", "!Whisper") == ids("zoo/Crnn")


def test_the_smoke_profile_has_every_source_writer_and_form():
    def values(cases):
        parsed = list(map(CaseId.parse, cases))
        return {(name, parts.values[name]) for parts in parsed for name in ("source", "writer", "shapes")}

    sample = ids("zoo", profile="smoke")
    assert values(sample) == values(IDS)
    assert {CaseId.parse(case).scenario for case in sample} == set(FORMS)


def test_an_exporter_is_given_the_models_that_its_pinned_release_writes():
    own = ids("zoo/Bert", runner="torch:legacy")
    assert {(parts.scenario, parts.values["writer"]) for parts in map(CaseId.parse, own)} == {
        ("exported", "torch-legacy")
    }
    assert not any(concerns(ref, resolve("torch==latest")) for ref in Selection.of(["zoo/Bert"], None).refs())


def test_a_scope_is_applied_without_building():
    def within(**given):
        claim = Claim.read(given, "{}")
        return {
            ref.id.split("/")[4]
            for ref in Selection.of(["zoo/FlaxCnn"], None).refs()
            if is_in_scope(ref, claim)
        }

    assert within(types=["float32", "int64"]) == {"exported"}
    assert within(types=["float32", "float16", "int64"]) == {"exported", "half"}
    assert within(opsets="13-21") == set()
    assert within(operators=["Conv", "Relu"]) == set()


def test_a_page_never_builds_a_model_for_an_example():
    assert model_case(IDS[0]) is None


def test_a_script_has_only_the_definitions_that_it_uses():
    [recipe] = [family.recipe for family in ZOO if family.operator == "Crnn"]
    defined = {
        node.name for node in ast.parse(script(recipe, recipe.exports[0])).body if hasattr(node, "name")
    }
    assert {"TextRecognizer", "seed", "spread", "run"} <= defined
    assert not {"Tagger", "timm", "padded"} & defined


def test_a_run_says_what_it_will_build_and_a_build_that_fails_accuses_nobody(cli):
    done = cli("run", "zoo/Crnn", "--runner", "oracle", "--out", "out", "--no-site")
    assert "Building 4 of the zoo's models" in done.err
    assert "environments of torch" in done.err
    assert {row.status for row in cli.rows().values()} == {"harness_error"}
