"""An operator is its domain and its name. A vendor's never takes the meaning of ONNX's with the same name."""

import subprocess
import sys

import numpy as np
import pytest
from onnx import parser

from onnx_conformance.oracle import UnknownOperatorError, best_values, meanings
from onnx_conformance.spec.schemas import history, vendor_history

VENDOR = """
import numpy as np
import pytest
from onnx import defs, parser

x = defs.OpSchema.FormalParameter("X", "T")
types = [("T", ["tensor(float)"], "")]
defs.register_schema(defs.OpSchema("Gelu", "com.acme", 1, inputs=[x], outputs=[x], type_constraints=types))

from onnx_conformance.oracle import UnknownOperatorError, best_values
from onnx_conformance.oracle.accuracy import exact
from onnx_conformance.oracle.meanings import Real, defines, meaning_of
from onnx_conformance.spec.schemas import REVIEWED, history
from onnx_conformance.spec.uses import uses_in

REVIEWED["com.acme"] = 1
model = parser.parse_model('''<opset_import: ["": 20, "com.acme": 1]> g (float x) => (float y, float z) {
    y = Gelu(x) z = com.acme.Gelu(x)
}''')
feeds = {"x": np.array(10, np.float32)}
with pytest.raises(UnknownOperatorError):
    best_values(model, feeds)
assert {schema.domain for schema in history()["Gelu"]} == {""}
assert [use.operator for _, use in uses_in(model)] == ["Gelu", "com.acme.Gelu"]

@defines("Gelu", domain="com.acme")
def negation(x: Real):
    return exact(-x)

meaning_of.cache_clear()
assert best_values(model, feeds) == [10, -10]
"""


def test_a_vendors_operator_with_a_schema_has_no_meaning_until_it_gets_its_own():
    done = subprocess.run([sys.executable, "-c", VENDOR], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_an_unknown_operator_is_named_with_its_domain():
    model = parser.parse_model(
        '<opset_import: ["com.microsoft": 1]> g (x) => (y) { y = com.microsoft.Inverse(x) }'
    )
    with pytest.raises(UnknownOperatorError, match=r"com\.microsoft\.Inverse"):
        best_values(model, {"x": np.ones(1, np.float32)})


@pytest.mark.parametrize("name", ["Cast", "CastLike", "LayerNormalization", "ReduceSum"])
def test_a_function_named_like_an_operator_is_differentiated_as_itself(name):
    model = parser.parse_model(f"""
        <opset_import: ["": 17, "mine": 1, "ai.onnx.preview.training": 1]> g (double x) => (double dx) {{
            y = mine.{name}(x)
            dx = ai.onnx.preview.training.Gradient<xs = ["x"], y = "y">(x)
        }}
        <domain: "mine", opset_import: ["": 17]> {name} (a) => (b) {{ b = Mul(a, a) }}
    """)
    assert best_values(model, {"x": np.array(3.0)}) == [pytest.approx(6)]


def test_every_meaning_is_declared_in_the_domain_of_its_schema():
    meanings._load()
    known = [*history().values(), *vendor_history().values()]
    assert set(meanings._MEANINGS) <= {(versions[0].domain, versions[0].name) for versions in known}
