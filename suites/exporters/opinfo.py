"""PyTorch's own list of operators, OpInfo, with its own samples. The installed torch supplies both."""

from collections.abc import Iterator

from onnx_conformance.cases.scripts import Script

from .index import index
from .writing import group, prelude

_REQUIREMENT = "The model gives PyTorch's answers on this sample of OpInfo, and on another draw of it."
_SMOKE = {"addmm", "cumsum", "gather", "nn.functional.conv2d", "nn.functional.gelu", "softmax", "topk"}


@group("OpInfo")
def opinfo() -> Iterator[Script]:
    for name, types in index()["torch"].items():
        # The layers have the most options, and get a second sample in core.
        profiles = iter(["smoke" if name in _SMOKE else "core", *["core"] * name.startswith("nn.")])
        for type_name, found in types.items():
            for sample in found["samples"]:
                text = f'program, inputs = from_opinfo("{name}", torch.{type_name}, {sample})\n'
                text += "is_random = True\n" * (sample in found.get("random", ()))
                text += "is_exact = True\n" * (name == "nextafter")
                sources = {"torch": f"{prelude('opinfo')}\n\n{text}"}
                yield Script(
                    f"{name}/sample:{sample}", _REQUIREMENT, sources, type_name, next(profiles, "full")
                )
