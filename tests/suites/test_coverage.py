import pytest

from onnx_conformance.cases.catalogue import Selection, families
from onnx_conformance.cases.coverage import Coverage, core_refs
from onnx_conformance.spec.schemas import history


@pytest.mark.slow
def test_the_suite_covers_the_specification_and_explains_each_gap():
    coverage = Coverage()
    for ref in core_refs():
        coverage.add(ref.schema, ref.build())
    totals = coverage.totals()
    assert (totals["operators"][0], totals["versions"][0]) == (235, 675)
    assert totals["cells"][0] >= 0.99 * 9019
    assert totals["attributes of the newest versions"][0] == 490
    reviewed = {str(schema) for versions in history().values() for schema in versions if schema.reviewed}
    assert not [
        what for what, reason in coverage.gaps() if what.split()[0] in reviewed and "no case" in reason
    ]


def test_the_profiles_stay_within_their_sizes_and_smoke_has_every_operator():
    smoke, core, full = (
        [ref.id for ref in Selection.of([], name).refs()] for name in ("smoke", "core", "full")
    )
    assert {case.split("/")[1] for case in smoke} >= {
        op.operator for op in families() if op.suite == "operators"
    }
    assert len(core) <= 20_000
    assert len(set(full)) == len(full) <= 150_000
