"""Prints as JSON the classes that have a converter registered, each with its module and its kind."""

import json

from skl2onnx._supported_operators import sklearn_operator_name_map
from sklearn import base

KINDS = {
    "classifier": base.ClassifierMixin,
    "regressor": base.RegressorMixin,
    "transformer": base.TransformerMixin,
}

found = {
    cls.__name__: {
        "module": cls.__module__.partition("._")[0],
        "kind": next((kind for kind, mixin in KINDS.items() if issubclass(cls, mixin)), "other"),
    }
    for cls in sklearn_operator_name_map
    if cls.__module__.startswith("sklearn.") and not cls.__name__.startswith("_")
}
print(json.dumps(found))
