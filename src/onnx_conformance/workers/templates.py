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


def write_runner(folder: Path, role: str) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Choose another name.")
    folder.mkdir(parents=True, exist_ok=True)
    advice = "# Add a requirements.txt beside this file to give the runner an environment of its own.\n"
    settings = tomlkit.dumps({"name": folder.resolve().name, "role": role})
    (folder / "runner.toml").write_text(advice + settings, encoding="utf-8")
    (folder / "adapter.py").write_text(_TRANSFORMER if role == "transformer" else _RUNTIME)
