"""An operator is blamed for a refusal only if a node of that very model is refused."""

import numpy as np
import onnx
import pytest

from onnx_conformance.cases.case import Case
from onnx_conformance.judging.culprits import examine
from onnx_conformance.oracle import evaluate
from onnx_conformance.workers.environments import prepare
from onnx_conformance.workers.runners import resolve
from onnx_conformance.workers.worker import Worker

CHOOSY = """
import onnx
from onnx.reference import ReferenceEvaluator

def versions():
    return {"choosy": "1.0"}

def declines(error):
    return isinstance(error, NotImplementedError)

def load(data):
    model = onnx.load_from_string(data)
    if any(opset.domain for opset in model.opset_import):
        raise NotImplementedError("an import of another domain")
    if any(value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16 for value in model.graph.input):
        raise NotImplementedError("an input of float16")
    if model.opset_import[0].version > 20:
        raise NotImplementedError("so new an opset")
    for node in model.graph.node:
        if node.op_type == "Erf" or any(2 in a.ints for a in node.attribute if a.name == "dilations"):
            raise NotImplementedError(node.op_type)
    read = {name for node in model.graph.node for name in node.input}
    if any(node.op_type == "Cos" and node.output[0] in read for node in model.graph.node):
        raise NotImplementedError("Cos of no known type")
    return lambda feeds: ReferenceEvaluator(model).run(None, feeds)
"""
POOL = "p = MaxPool<kernel_shape = [2], dilations = [{}]>(x)"


@pytest.fixture
def blamed(tmp_path):
    (tmp_path / "runner.toml").write_text('name = "choosy"\nrole = "runtime"\n')
    (tmp_path / "adapter.py").write_text(CHOOSY)
    runner = resolve(str(tmp_path))
    worker = Worker(runner, prepare(runner))

    def details(nodes, imports="", opset=17):
        graph = f"g (float[1, 1, 8] x) => (float[1, 1, N] y) {{ {nodes} }}"
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}{imports}]> {graph}')
        feeds = {"x": np.ones((1, 1, 8), np.float32)}
        case = Case("a/b", "", model, model.SerializeToString(), [feeds], [evaluate(model, feeds)], None, "")
        verdict = examine(case, worker, 60)
        assert verdict.status == "unsupported"
        return verdict.details

    yield details
    worker.close()


def test_no_operator_is_blamed_for_a_domain_that_the_model_only_imports(blamed):
    assert not blamed("n = Neg(x) y = Abs(n)", ', "ai.onnx.ml": 1')
    assert blamed("n = Neg(x) y = Erf(n)") == {"missing": ["Erf"]}


def test_a_refusal_in_one_model_is_not_held_against_the_like_node_of_the_next(blamed):
    assert blamed(f"{POOL.format(2)} y = Neg(p)") == {"missing": ["MaxPool"]}
    assert blamed(f"{POOL.format(1)} y = Erf(p)") == {"missing": ["Erf"]}


def test_no_operator_is_blamed_for_a_type_that_only_its_being_alone_makes_an_input(blamed):
    half = "h = Cast<to = 10>(x) n = Neg(h) f = Cast<to = 1>(n)"
    assert blamed(f"{half} y = Erf(f)") == {"missing": ["Erf"]}
    assert blamed("h = Cast<to = 10>(x) n = Neg(h) e = Erf(n) y = Cast<to = 1>(e)") == {"first": ["Erf"]}


def test_no_operator_is_blamed_for_the_opset_of_the_model(blamed):
    assert not blamed("n = Neg(x) y = Abs(n)", opset=21)


def test_a_node_that_fails_only_when_it_is_read_is_blamed_and_not_its_reader(blamed):
    assert blamed("n = Neg(x) c = Cos(n) a = Abs(c) y = Neg(a)") == {"first": ["Cos"]}
