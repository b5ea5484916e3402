"""The models of a search are valid, settled, varied and reproducible."""

import numpy as np
import onnx
import pytest

from onnx_conformance.cases import edits
from onnx_conformance.cases.export import tensors
from onnx_conformance.cases.sketches import INVALID, Sketch
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.search.conditions import ANY, Condition
from onnx_conformance.search.faults import Fault
from onnx_conformance.search.generating import generate
from onnx_conformance.search.steering import Steering, ingredients_of
from onnx_conformance.search.validity import require_valid
from onnx_conformance.spec.claims import Claim
from onnx_conformance.spec.contents import operators_in, types_in

SMALL = Claim.read(
    {"operators": "Add,Concat,Conv,Relu,Transpose", "types": "float32", "opsets": "13-17"}, "{}"
)


def drawn(count, claim=SMALL, steering=None, seed=0):
    return [model for n in range(count) if (model := generate(seed, n, steering or Steering(), claim))]


@pytest.mark.slow
def test_a_seed_and_a_number_fix_a_model():
    digests = [model.case.digest for model in drawn(20)]
    assert digests == [model.case.digest for model in drawn(20)]
    assert not set(digests) & {model.case.digest for model in drawn(20, seed=1)}


def test_models_keep_to_the_scope():
    models = [model.case.model for model in drawn(60)]
    assert len(models) == 60
    assert frozenset().union(*map(operators_in, models)) == SMALL.operators
    assert frozenset().union(*map(types_in, models)) == {"float32"}
    assert {model.opset_import[0].version for model in models} <= set(SMALL.opsets)


@pytest.mark.parametrize(("has_failed", "least", "most"), [(True, 0, 0.3), (False, 0.7, 1.3)])
def test_a_faults_conditions_are_avoided_only_while_they_fail(has_failed, least, most):
    def with_concat(steering):
        return sum("Concat" in operators_in(model.case.model) for model in drawn(40, steering=steering))

    pattern = frozenset([Condition("Concat")])
    steering = Steering(faults=[Fault(0, Verdict(Status.WRONG), pattern, 1, 13)])
    for _ in range(30):
        steering.note_met([pattern], has_failed=has_failed)
    assert least <= with_concat(steering) / with_concat(Steering()) <= most


def test_a_fault_of_no_known_condition_neither_stops_the_search_nor_explains_others():
    vague, other = (Fault(0, Verdict(Status.WRONG), frozenset(c), 1, 13) for c in ([], [Condition("Add")]))
    assert not vague.explains(other)
    assert drawn(5, steering=Steering(faults=[vague]))


@pytest.mark.parametrize(
    ("shared", "are_one"),
    [
        (["is inside a Loop"], False),
        (["is inside a Loop", "has a constant in there", "is given a scalar"], True),
    ],
)
def test_failures_of_different_operators_in_the_same_rare_surroundings_are_one_fault(shared, are_one):
    def fault_of(operator):
        around = [Condition(name, words) for name in (operator, ANY) for words in shared]
        return Fault(0, Verdict(Status.CRASH), frozenset([Condition(operator), *around]), 1, 13)

    assert fault_of("Mod").explains(fault_of("LeakyRelu")) == are_one


def test_what_a_runner_refuses_becomes_rare():
    def with_concat(models):
        return [model for model in models if "Concat" in operators_in(model.case.model)]

    steering, first = Steering(), drawn(60)
    for model in sorted(first, key=lambda model: bool(with_concat([model]))):
        note = steering.note_refused if with_concat([model]) else steering.note_answered
        note(ingredients_of(model.sketch))
    assert len(with_concat(drawn(60, steering=steering, seed=1))) < len(with_concat(first)) / 4


@pytest.mark.slow
def test_models_are_valid_and_varied_and_have_tight_bounds():
    steering, models = Steering(), []
    for number in range(700):
        models.append(generate(0, number, steering, Claim()))
        steering.note_tried(node.op_type for node in models[-1].sketch.nodes)
    loose = 0
    for model in models:
        onnx.checker.check_model(model.case.model, full_check=True)
        floats = [e for e in tensors(model.case.answers[0].probed().outputs) if e.value.dtype == np.float32]
        loose += any(
            e.error is not None and e.value.any() and np.median(e.error) > 0.01 * np.abs(e.value).max()
            for e in floats
        )
    assert loose < 0.02 * len(models)
    assert len({node.op_type for model in models for node in model.sketch.nodes}) >= 140
    assert {1, 2, 8, 16} <= {len(model.sketch.nodes) for model in models}
    assert {x.ndim for model in models for x in model.case.feeds[0].values() if hasattr(x, "ndim")} >= set(
        range(6)
    )
    assert {"If", "Loop", "Functions"} <= frozenset().union(
        *(operators_in(model.case.model) for model in models)
    )


def sketch_of(nodes, **given):
    model = onnx.parser.parse_model(f'<opset_import: ["": 23]> g () => (y) {{ {nodes} }}')
    values = {n: np.ones(x, np.float32) if isinstance(x, tuple) else np.asarray(x) for n, x in given.items()}
    return Sketch.of(model, values)


@pytest.mark.parametrize(
    ("nodes", "valid", "change"),
    [
        ("y = InstanceNormalization(x, s, s)", {"x": (2, 3, 4), "s": (3,)}, {"s": (2, 3, 4)}),
        ("y = InstanceNormalization(x, s, s)", {"x": (2, 3, 4), "s": (3,)}, {"s": (1,)}),
        ("y = QuantizeLinear(x, s)", {"x": (2, 3), "s": ()}, {"s": (1, 1)}),
        ("y = DequantizeLinear(x, s)", {"x": np.ones((2, 3), np.int8), "s": (3,)}, {"s": (1,)}),
        ("y = RMSNormalization<axis = 1>(x, s)", {"x": (1, 1), "s": (1,)}, {"x": (1,)}),
        ("y = Conv<kernel_shape = [2]>(x, w)", {"x": (1, 1, 2), "w": (1, 1, 2)}, {"w": (1, 1, 1)}),
        ("y = LSTM(x, w, r)", {"x": (2, 2, 4), "w": (1, 16, 4), "r": (1, 16, 4)}, {"w": (2, 8, 4)}),
        ('y = Pad<mode = "edge">(x, p, v)', {"x": (2,), "p": [1, 2], "v": ()}, {"v": (2,)}),
        ("y = Pad(x, p)", {"x": (2, 2), "p": [1, 0, 0, 1]}, {"p": [1, 1]}),
        ("y = ReduceSum(x, axes)", {"x": (2, 3), "axes": [1]}, {"axes": [2]}),
        ("y = ReduceSum(x, axes)", {"x": (2, 3), "axes": [0, 1]}, {"axes": [1, -1]}),
        ("y = Gemm<beta = 0.0>(a, b, c)", {"a": (2, 3), "b": (3, 2), "c": (2,)}, {"c": (2, 3)}),
        ("y = SpaceToDepth<blocksize = 2>(x)", {"x": (1, 1, 2, 2)}, {"x": (0, 1, 3, 3)}),
        ("y = ConvTranspose(x, w, b)", {"x": (1, 1, 3, 3), "w": (1, 2, 1, 1), "b": (2,)}, {"b": (1,)}),
        ("y = GatherND<batch_dims = 1>(x, i)", {"x": (2, 3), "i": [[0], [1]]}, {"i": [[0]]}),
        ("y = ScatterND(x, i, u)", {"x": (2, 3), "i": [[0], [1]], "u": (2, 3)}, {"u": (3,)}),
        ("y = Tile(x, n)", {"x": (2,), "n": [2]}, {"n": np.zeros(0, np.int64)}),
        ("y = Dropout(x, r)", {"x": (2,), "r": np.float32(0.5)}, {"r": np.float32(3)}),
        ("s = SequenceConstruct(x) y = SequenceInsert(s, x, at)", {"x": (2, 3), "at": 1}, {"at": 2}),
        (
            """y = Loop(n, go, x) <body = b (int64 i, bool c, float[3] v) => (bool d, float[3] w) {
                d = Identity(c) w = Neg(v) }>""",
            {"n": 2, "go": True, "x": (3,)},
            {"x": ()},
        ),
        ('y = RNN(x, w, w, "", "", h)', {"x": (3, 2, 2), "w": (1, 2, 2), "h": (1, 2, 2)}, {"h": (2, 2, 2)}),
        ("y = Sum(a, b, c)", {"a": (3000, 1, 1), "b": (1,), "c": (1,)}, {"b": (3000, 1), "c": (3000,)}),
        ('y = Einsum<equation = "...ii->...i">(x)', {"x": (7, 3, 3)}, {"x": np.ones((7, 0, 14), np.int32)}),
        ("y = Pad(x, p)", {"x": (2,), "p": [-2, 4]}, {"p": [-3, 4]}),
        ("y = ConstantOfShape(shape)", {"shape": [2, 3]}, {"shape": [2000, 2000, 2000]}),
        (
            "y = Range(a, b, c)",
            {"a": np.float32(0), "b": np.float32(9), "c": np.float32(1)},
            {"c": np.float32(1e-9)},
        ),
    ],
)
def test_a_model_that_only_the_checker_or_numpy_would_take_is_not_used(nodes, valid, change):
    require_valid(sketch_of(nodes, **valid))
    with pytest.raises(INVALID):
        require_valid(sketch_of(nodes, **valid | change))


def test_a_length_that_many_axes_share_cannot_grow_to_billions_of_elements():
    sketch = sketch_of("y = Neg(x)", x=(4, 4, 4, 4))
    assert edits.resized(sketch, 4, 5).values["y"].shape == (5, 5, 5, 5)
    with pytest.raises(ValueError, match="too large"):
        edits.resized(sketch, 4, 143)
