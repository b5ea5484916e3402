"""One program at each opset, whose reduction takes its axes as an attribute in some and as an input in others."""

from collections.abc import Iterator

from onnx_conformance.cases.scripts import Script

from .classical import fitted
from .spellings import portable
from .writing import group, inputs

_REQUIREMENT = "An exporter writes the opset that it is asked for, or refuses."
_CORE = (13, 18, 23)


@group("Opsets")
def opsets() -> Iterator[Script]:
    sources = portable("x", "return xp.max(x, axis=1) + xp.sum(x, axis=1)", inputs("normal(3, 4)"))
    sources["sklearn"] = fitted("sklearn.decomposition", "PCA(2)", "transformer")
    sources["lightgbm"] = fitted("lightgbm", "LGBMRegressor(n_estimators=2, verbose=-1)", "regressor")
    for opset in (11, 13, 15, 17, 18, 19, 20, 21, 22, 23):
        profile = "core" if opset in _CORE else "full"
        yield Script("opset", _REQUIREMENT, sources, profile=profile, opset=opset, insists_on_opset=True)
