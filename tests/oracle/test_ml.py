import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

from onnx_conformance.oracle import best_values


def run(node, x, *, version=1, declared="float"):
    outputs = ", ".join(f"float {name}" for name in node.partition("=")[0].split(","))
    node = node.replace("= ", "= ai.onnx.ml.", 1)
    text = f'<opset_import: ["ai.onnx.ml": {version}]> g ({declared} x) => ({outputs}) {{ {node} }}'
    return best_values(onnx.parser.parse_model(text), {"x": x if isinstance(x, dict) else np.float32(x)})


@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_the_dictionary_of_the_specification_keeps_its_declared_type(name, dtype):
    node = 'y = DictVectorizer <string_vocabulary = ["a", "c", "b", "z"]> (x)'
    [y] = run(node, {"a": 4.0, "c": 8.0}, declared=f"map(string, {name})")
    assert (y.dtype, y.tolist()) == (dtype, [4, 8, 0, 0])


def test_a_sparse_map_is_placed_by_key():
    node = 'y = CastMap <cast_to = "TO_INT64", map_form = "SPARSE", max_map = 4> (x)'
    assert run(node, {3: "7", 1: "-2"}, declared="map(int64, string)")[0].tolist() == [[0, -2, 0, 7]]


def test_label_encoder_2_tells_the_zeros_apart():
    [y] = run("y = LabelEncoder <keys_floats = [0.0], values_int64s = [5]> (x)", [0.0, -0.0], version=2)
    assert y.tolist() == [5, -1]


def test_nan_takes_the_false_branch_even_of_a_test_for_inequality():
    node = """y = TreeEnsembleRegressor <n_targets = 1, nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
        nodes_modes = ["BRANCH_NEQ", "LEAF", "LEAF"], nodes_featureids = [0, 0, 0], nodes_values = [1.0, 0.0, 0.0],
        nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0],
        target_treeids = [0, 0], target_nodeids = [1, 2], target_ids = [0, 0], target_weights = [10.0, 20.0]> (x)"""
    assert run(node, [[0], [1], [np.nan]])[0].ravel().tolist() == [10, 20, 20]


def test_probit_is_the_normal_quantile():
    [y] = run('y = LinearRegressor <coefficients = [1.0], post_transform = "PROBIT"> (x)', [[0.975], [0.5]])
    assert_allclose(y.ravel(), [1.959964, 0], atol=1e-6)


def test_consistent_pairwise_probabilities_are_coupled_into_their_source():
    p = np.array([0.5, 0.3, 0.2])
    log_odds = [float(np.log(p[i] / p[j])) for i, j in ((0, 1), (0, 2), (1, 2))]
    node = f"""y, z = SVMClassifier <classlabels_ints = [7, 8, 9], vectors_per_class = [1, 1, 1],
        support_vectors = {[1.0] * 3}, coefficients = {[0.0] * 6}, rho = {log_odds},
        prob_a = {[-1.0] * 3}, prob_b = {[0.0] * 3}> (x)"""
    label, z = run(node, [[1]])
    assert label.tolist() == [7]
    assert_allclose(z[0], p, atol=0.005)
