import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper, parser

from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.spec.training_validity import training_info_problems

TRAINING = "ai.onnx.preview.training"
INFERENCE = f"""
<ir_version: 8, opset_import: ["": 13, "{TRAINING}": 1]>
inference (float[2] x) => (float[2] y) <float[2] weight = {{1, 2}}> {{ y = Mul (x, weight) }}
"""
ALGORITHM = f"""
algorithm (float[2] target) => (float[2] new_weight, float[2] new_v, int64 new_count)
    <float[2] v = {{0, 0}}, int64 count = {{0}}, int64 one = {{1}}, float rate = {{0.5}}> {{
    error = Sub (y, target)
    loss = ReduceSumSquare <keepdims = 0> (error)
    slope = {TRAINING}.Gradient <xs = ["weight"], zs = ["x", "target"], y = "loss"> (weight, x, target)
    new_weight, new_v = {TRAINING}.Momentum <alpha = 0.5, beta = 1.0, mode = "standard", norm_coefficient = 0.0>
        (rate, count, weight, slope, v)
    new_count = Add (count, one)
}}
"""
INITIALIZATION = "initialization () => (float[2] start) { start = Constant <value = float[2] {3, 4}> () }"
UPDATES = [("weight", "new_weight"), ("v", "new_v"), ("count", "new_count")]


def trainable(edit=("", ""), updates=UPDATES, starts=(("weight", "start"),)):
    inference, algorithm, initialization = (
        text.replace(*edit) for text in (INFERENCE, ALGORITHM, INITIALIZATION)
    )
    model = parser.parse_model(inference)
    graphs = parser.parse_graph(algorithm), parser.parse_graph(initialization)
    model.training_info.append(helper.make_training_info(graphs[0], list(updates), graphs[1], list(starts)))
    return model


def assert_one_says(model, *words):
    problems = training_info_problems(model)
    assert [problem for problem in problems if all(word in problem for word in words)], problems


def test_valid_models_have_no_problem():
    assert training_info_problems(trainable()) == []
    assert training_info_problems(parser.parse_model(INFERENCE)) == []
    assert training_info_problems(trainable(updates=[("weight", "y")])) == []
    for ref in Selection.of(["training/driven", "training/handover"], "core").refs():
        assert training_info_problems(ref.build().model) == [], ref.id


@pytest.mark.parametrize(
    ("binding", "words"),
    [
        ({"updates": [("wieght", "new_weight")]}, ["update_binding['wieght']", "Did you mean 'weight'?"]),
        ({"updates": [("x", "new_weight")]}, ["update_binding['x']", "It is an input"]),
        ({"updates": [("", "")]}, ["update_binding['']", "no initializer"]),
        ({"updates": [("weight", "newweight")]}, ["['weight']", "'newweight' is no output", "'new_weight'?"]),
        ({"updates": [("weight", "slope")]}, ["'slope'", "does not list it among its outputs"]),
        ({"updates": [("weight", "start")]}, ["'start' is no output of the algorithm"]),
        ({"updates": [*UPDATES, ("weight", "new_v")]}, ["update_binding['weight']", "bound 2 times"]),
        ({"updates": [("rate", "new_count")]}, ["['rate']", "is float32", "'new_count' is int64"]),
        ({"updates": [("rate", "new_v")]}, ["['rate']", "shape []", "'new_v' has [2]"]),
        ({"starts": [("bias", "start")]}, ["initialization_binding['bias']", "no initializer"]),
        ({"starts": [("weight", "y")]}, ["'y' is no output of the initialization"]),
        ({"starts": [("v", "start"), ("v", "start")]}, ["initialization_binding['v']", "bound 2 times"]),
        ({"starts": [("count", "start")]}, ["['count']", "is int64", "'start' is float32"]),
    ],
)
def test_a_faulty_binding_is_named_although_the_checker_accepts_it(binding, words):
    onnx.checker.check_model(trainable(**binding), full_check=True)
    assert_one_says(trainable(**binding), "training_info[0].", *words)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (("Sub (y, target)", "Sub (y, targets)"), ["reads 'targets', which nothing defines"]),
        (("Sub (y, target)", "Sub (y, new_v)"), ["reads 'new_v' before the node that computes it"]),
        (("error = Sub", "y = Neg (x) error = Sub"), ["defines 'y', which the inference graph defines too"]),
        (("(float[2] target)", "(float[2] target, float[2] x)"), ["defines 'x'"]),
        (("float[2] v =", "float[2] weight = {0, 0}, float[2] v ="), ["defines 'weight'"]),
        (("error = Sub", "loss = Neg (x) error = Sub"), ["defines 'loss' 2 times"]),
        (("Mul (x, weight)", "Mul (x, target)"), ["inference graph reads its value 'target'"]),
        (("new_count = Add", "next_count = Add"), ["nothing defines its output 'new_count'"]),
        (("Add (count, one)", "Add (count, rate)"), ["checker rejects it", "Add"]),
        (("Add (count, one)", "Frobnicate (count)"), ["checker rejects it", "Frobnicate"]),
        (("Add (count, one)", "Cast <to = 1> (count)"), ["['count']", "'new_count' is float32"]),
        ((f', "{TRAINING}": 1', ""), [f"'{TRAINING}', which the model does not import"]),
        (("ir_version: 8", "ir_version: 6"), ["IR version 7"]),
        (("initialization ()", "initialization (float seed)"), ["initialization:", "input 'seed'"]),
        (("Constant <value = float[2] {3, 4}> ()", "Neg (weight)"), ["'weight'", "cannot see"]),
        (('y = "loss"', 'y = "los"'), ["'los' in `y`", "Did you mean 'loss'?"]),
        (('xs = ["weight"]', 'xs = ["count"]'), ["'count' in `xs`", "int64"]),
        (('zs = ["x",', 'zs = ["weight",'), ["'weight' more than once"]),
        (("(weight, x, target)", "(weight)"), ["'slope' has 1 inputs"]),
        (("slope, v)", "slope)"), ["Momentum", "has 4 inputs"]),
        (('"standard"', '"heavy"'), ["mode 'heavy'"]),
    ],
)
def test_a_faulty_graph_is_reported_with_the_value_at_fault(edit, words):
    assert_one_says(trainable(edit), *words)


def test_entries_share_no_update_key_and_no_initializer():
    model = trainable()
    model.training_info.add().update_binding.add(key="weight", value="y")
    model.training_info.add().update_binding.add(key="rate", value="y")
    assert_one_says(model, "training_info[1].update_binding['weight']", "training_info[0] binds the same key")
    assert_one_says(model, "training_info[2].update_binding['rate']", "belongs to training_info[0]")


def test_neither_unloaded_weights_nor_a_faulty_inference_graph_are_blamed_on_training_info(tmp_path):
    model = trainable()
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(np.ones(2, np.float32), "weight"))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    assert training_info_problems(onnx.load(tmp_path / "model.onnx", load_external_data=False)) == []
    assert training_info_problems(trainable(("Mul (x, weight)", "Frobnicate (x, weight)"))) == []


def test_a_test_folder_with_an_invalid_training_info_is_bad_input(cli, tmp_path):
    data = tmp_path / "cases" / "mine" / "test_data_set_0"
    data.mkdir(parents=True)
    onnx.save(trainable(updates=[("wieght", "new_weight")]), data.parent / "model.onnx")
    for name in ("input_0.pb", "output_0.pb"):
        onnx.save_tensor(numpy_helper.from_array(np.zeros(2, np.float32)), data / name)
    assert "update_binding['wieght']" in cli("run", "--cases", "cases", "--out", "out", status=2).err
