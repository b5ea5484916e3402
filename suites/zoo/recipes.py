"""What the zoo knows of an architecture before anything is built, and the models that follow from that."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple


class Form(NamedTuple):
    type: str
    """For its ids."""
    tool: str
    """The function in programs/forms.py that makes it."""
    words: str


EXPORTED = "exported"
FORMS = {
    EXPORTED: Form("float32", "", "as its exporter wrote it"),
    "simplified": Form("float32", "simplified", "simplified by OnnxSlim"),
    "fused": Form("float32", "fused", "fused into onnxruntime's operators"),
    "half": Form("float16", "halved", "converted to float16"),
    "dynamic-int8": Form(
        "int8", "dynamically_quantized", "with int8 weights, and activations quantized as it runs"
    ),
    "static-qdq": Form("int8", "statically_quantized", "calibrated and quantized to int8 in QDQ form"),
    "4-bit": Form("uint4", "with_4_bit_weights", "with its weights quantized to four bits in blocks"),
}


@dataclass(frozen=True)
class Source:
    """A library of models, and what a script needs to run one."""

    name: str
    framework: str
    """Its prelude among the exporters'."""
    programs: tuple[str, ...]
    """The files in programs/ whose definitions its recipes may use."""


@dataclass(frozen=True)
class Export:
    writer: str
    """An exporter's runner."""
    opset: int
    shapes: str = "dynamic"
    """Or `fixed`."""


@dataclass(frozen=True)
class Recipe:
    """The three expressions are Python, and only ever run in an exporter's environment."""

    architecture: str
    source: Source
    family: str
    """Architectures whose graphs are much alike."""
    task: str
    network: str
    """Makes the network, in its shrunk configuration."""
    inputs: str
    """Makes a dict of arrays, from `network`, `batch` and `length`."""
    call: str
    """A function of the network and those inputs, which gives the outputs."""
    exports: tuple[Export, ...]
    forms: str = ""
    """Those that are made from the first export, with spaces between."""
    fuses_as: str = "bert"
    """The kind of model, in the words of onnxruntime's optimizer."""

    @property
    def fusion(self) -> str:
        return "dynamo" if self.exports[0].writer == "torch" else self.fuses_as

    def models(self) -> Iterator[Model]:
        first, *others = self.exports
        yield from (Model(self, first, form) for form in (EXPORTED, *self.forms.split()))
        yield from (Model(self, export, EXPORTED) for export in others)


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    export: Export
    form: str

    @property
    def id(self) -> str:
        recipe, export = self.recipe, self.export
        parameters = {
            "source": recipe.source.name,
            "task": recipe.task,
            "writer": export.writer.replace(":", "-"),
            "shapes": export.shapes,
        }
        head = f"zoo/{recipe.architecture}/v{export.opset}/{FORMS[self.form].type}/{self.form}"
        return "/".join([head, *map(":".join, parameters.items())])


def legacy(opset: int = 17, shapes: str = "dynamic") -> Export:
    return Export("torch:legacy", opset, shapes)


def dynamo(opset: int = 18, shapes: str = "dynamic") -> Export:
    return Export("torch", opset, shapes)


EVERY_FORM = " ".join(form for form in FORMS if form != EXPORTED)
