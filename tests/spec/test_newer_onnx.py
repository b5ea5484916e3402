"""An onnx with operators and versions that we have never read still works, and shows them as untested."""

import json
import subprocess
import sys

NEWER = """
from onnx import defs

x = defs.OpSchema.FormalParameter("X", "T")
for name, domain, version in (("Relu", "", 30), ("Frobnicate", "ai.onnx.preview", 1)):
    constraints = [("T", ["tensor(float)"], "")]
    defs.register_schema(defs.OpSchema(name, domain, version, inputs=[x], outputs=[x], type_constraints=constraints))

from onnx_conformance.cases.coverage import Coverage, core_refs
from onnx_conformance.cli import main

coverage = Coverage()
for ref in (ref for ref in core_refs() if ref.schema.name == "Relu"):
    coverage.add(ref.schema, ref.build())
print(*(gap for gap in coverage.gaps() if gap[0].startswith(("Relu", "Frobnicate"))))
main(["run", "Relu", "--profile", "smoke", "--runner", "onnxruntime", "--out", "out"])
"""


def test_unknown_operators_and_versions_are_untested(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", NEWER], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert "('Frobnicate-1', 'no case is declared') ('Relu-30', 'newer than" in done.stdout
    assert ">Frobnicate</a>" in (tmp_path / "out/site/matrix.html").read_text()
    matrix = json.loads((tmp_path / "out/site/data/matrix.js").read_text().partition("=")[2].rstrip(";\n"))
    assert list(matrix["subjects"]) == ["Relu"]  # So the cells of the others are untested.
    assert "No runner has a result for it." in (tmp_path / "out/site/operators/Frobnicate.html").read_text()
