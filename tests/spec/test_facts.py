import onnx
import pytest

from onnx_conformance.cases.traits import uses_of
from onnx_conformance.spec.facts import facts_of
from onnx_conformance.spec.foresight import Origin, steps_of

HEADS = """g (float[{}, {}, 8] x) => (float[?, ?, ?, ?] y)
    <int64[1] zero = {{0}}, int64[1] two = {{2}}, int64[2] rest = {{-1, 4}}> {{
    s = Shape(x) lead = Slice(s, zero, two) target = Concat<axis = 0>(lead, rest)
    t = Reshape(x, target) y = Relu(t) }}"""


def parsed(graph):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]> {graph}')


def known(graph):
    steps = steps_of(onnx.shape_inference.infer_shapes(parsed(graph)))
    return {name: y for step in steps for name, y in zip(step.node.output, step.outputs, strict=True)}


@pytest.mark.parametrize(
    ("sizes", "origin"), [((3, 5), Origin.FOLDED), (("batch", "length"), Origin.DERIVED)]
)
def test_a_shape_is_followed_through_the_nodes_that_compute_it(sizes, origin):
    values = known(HEADS.format(*sizes))
    assert (values["target"].entries, values["target"].origin) == ((*sizes, -1, 4), origin)
    assert (values["t"].shape, values["t"].shape_origin) == ((*sizes, 2, 4), origin)


def test_a_size_that_depends_on_the_data_is_not_known_beforehand():
    values = known("g (float[4] x) => (int64[2] s) { i = NonZero(x) s = Shape(i) }")
    assert values["s"].origin is Origin.MEASURED


def test_types_and_ranks_are_known_behind_a_vendors_node():
    graph = "g (float[2, 3] x) => (int32[?, ?] y) { t = com.microsoft.Gelu(x) u = Cast<to = 7>(t) y = Cast<to = 6>(u) }"
    assert {"T1=int64", "input:rank-2"} <= facts_of(uses_of(parsed(graph), {})[-1])


def test_a_constant_has_its_own_values_and_a_fed_one_any():
    graph = "g (float[4] x{}) => (float[?] y) <int64[1] a = {{1}}{}> {{ y = Slice(x, a, a, , step) }}"
    forward, backward, fed = (
        facts_of(uses_of(parsed(graph.format(*parts)), {})[0])
        for parts in [("", ", int64[1] step = {1}"), ("", ", int64[1] step = {-1}"), (", int64[1] step", "")]
    )
    assert ["steps:negative" in facts for facts in (forward, backward, fed)] == [False, True, True]
    assert ["steps:any-values" in facts for facts in (forward, backward, fed)] == [False, False, True]


@pytest.mark.parametrize("operator", ["Add", "Mul", "Div", "Mod"])
def test_a_size_that_overflows_or_divides_by_zero_is_not_known(operator):
    other = 0 if operator in ("Div", "Mod") else 2**63 - 1
    graph = f"""g (float[4] x) => (float[?] y) <int64[1] c = {{{other}}}> {{
        s = Shape(x) t = {operator}(s, c) y = Reshape(x, t) }}"""
    assert known(graph)["t"].entries in (None, (None,))
