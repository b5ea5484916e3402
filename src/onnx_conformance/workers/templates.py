"""The runner folder that `runners new` writes. It works as it is, so each edit can be tried at once."""

from pathlib import Path

import tomlkit

from onnx_conformance.errors import InputError

_RUNTIME = '''\
"""Replace onnx.reference here with your backend. An adapter imports nothing of onnx-conformance."""

import onnx
from onnx.reference import ReferenceEvaluator


def versions():
    """The backend's own version first."""
    return {"onnx": onnx.__version__}


def load(model):
    """From a serialized model, a function that takes the feeds by name and returns the outputs in order."""
    evaluator = ReferenceEvaluator(onnx.load_from_string(model))
    return lambda feeds: evaluator.run(None, feeds)


def declines(error):
    """Whether an exception is the backend's way to say that it does not support a model."""
    return isinstance(error, NotImplementedError)
'''

_TRANSFORMER = '''\
"""Replace shape inference here with your transformer. An adapter imports nothing of onnx-conformance."""

import onnx


def versions():
    """The transformer's own version first."""
    return {"onnx": onnx.__version__}


def transform(model):
    """A serialized model from a serialized model, or None if the transformer does not apply to it."""
    return onnx.shape_inference.infer_shapes(model).SerializeToString()


def declines(error):
    """Whether an exception is the transformer's way to say that it does not support a model."""
    return isinstance(error, NotImplementedError)
'''

_EXPORTER = '''\
"""Replace this tracer of arithmetic with your exporter. An adapter imports nothing of onnx-conformance."""

import numpy as np
import onnx
from onnx import helper

OPERATORS = {"abs": "Abs", "add": "Add", "exp": "Exp", "multiply": "Mul", "subtract": "Sub"}


class Array:
    """A value in a model, which is also the namespace of the functions that take it."""

    def __init__(self, graph, name, dtype):
        self.graph, self.name, self.dtype = graph, name, dtype

    def __array_namespace__(self):
        return self

    def __bool__(self):
        raise NotImplementedError("a branch on the data")

    def __eq__(self, other):
        raise NotImplementedError("a comparison")

    def __getattr__(self, function):
        if function not in OPERATORS:
            raise NotImplementedError(function)

        def record(*arrays):
            name = f"value_{len(self.graph.node)}"
            self.graph.node.append(helper.make_node(OPERATORS[function], [a.name for a in arrays], [name]))
            return Array(self.graph, name, self.dtype)

        return record


def versions():
    """The exporter's own version first."""
    return {"onnx": onnx.__version__}


def export(program, example, dynamic, opset):
    """A serialized model of `program(*example)`. `dynamic` names the axes of each input that may vary."""
    if not all(isinstance(array, np.ndarray) for array in example):
        raise NotImplementedError("nested inputs")
    graph, arrays = helper.make_graph([], "program", [], []), []
    for index, (array, axes) in enumerate(zip(example, dynamic)):
        shape = [axes.get(axis, size) for axis, size in enumerate(array.shape)]
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        graph.input.append(helper.make_tensor_value_info(f"input_{index}", element, shape))
        arrays.append(Array(graph, f"input_{index}", array.dtype))
    graph.output.add(name=program(*arrays).name)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    return onnx.shape_inference.infer_shapes(model).SerializeToString()


def declines(error):
    """Whether an exception is the exporter's way to say that it does not support a program."""
    return isinstance(error, NotImplementedError) or "'Array'" in str(error)
'''


def write_runner(folder: Path, role: str) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Choose another name.")
    folder.mkdir(parents=True, exist_ok=True)
    advice = "# Add a requirements.txt beside this file to give the runner an environment of its own.\n"
    settings = tomlkit.dumps({"name": folder.resolve().name, "role": role})
    settings += 'frameworks = ["numpy"]\n' * (role == "exporter")
    (folder / "runner.toml").write_text(advice + settings, encoding="utf-8")
    (folder / "adapter.py").write_text(
        {"transformer": _TRANSFORMER, "exporter": _EXPORTER}.get(role, _RUNTIME)
    )
