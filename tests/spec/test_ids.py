import pytest

from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.spec.ids import CaseId, RunnerName


def test_an_id_has_named_parts():
    case = CaseId.parse("graphs/Pairs/v13/float16/nearly_cancelling/pair:Neg-ArgMax/use:alone")
    assert (case.suite, case.subject, case.version, case.type) == ("graphs", "Pairs", 13, "float16")
    assert (case.scenario, case.values) == ("nearly_cancelling", {"pair": "Neg-ArgMax", "use": "alone"})
    assert case.through_type == "graphs/Pairs/v13/float16"


def test_a_test_folder_is_not_mistaken_for_a_generated_case():
    case = CaseId.parse("cases/Conv/v11/float32/basic")
    assert (case.is_folder, case.subject, case.scenario) == (True, "", "basic")


def test_every_generated_id_is_its_parts_joined():
    for ref in Selection().refs():
        case = CaseId.parse(ref.id)
        assert "/".join([case.through_scenario, *case.parameters]) == ref.id


@pytest.mark.parametrize(
    ("text", "base", "unpinned", "label"),
    [
        ("tract", "tract", "tract", "tract 1.2"),
        (
            "onnxruntime:unoptimized==1.2",
            "onnxruntime",
            "onnxruntime:unoptimized",
            "onnxruntime:unoptimized 1.2",
        ),
        ("farm:device=a==latest", "farm", "farm:device=a", "farm:device=a==latest 1.2"),
    ],
)
def test_a_runners_name_has_parts(text, base, unpinned, label):
    name = RunnerName.parse(text)
    assert (str(name), name.base, name.unpinned, name.label("1.2")) == (text, base, unpinned, label)
