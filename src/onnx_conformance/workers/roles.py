"""The roles that a runner can have."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Role:
    runs_models: bool
    """It computes a model's outputs, so it has a score, confirms our answers, and can be asked about a model."""
    takes_programs: bool
    """Its cases are programs in a source framework, and not models."""
    title: str
    definition: str
    headline: str
    """What its leading figure is the share of."""
    first_run: str = "--profile core"
    """The arguments of a run that shows such a backend's usual bugs."""


ROLES = {
    "runtime": Role(
        runs_models=True,
        takes_programs=False,
        title="Runtime",
        definition="A runtime loads an ONNX model and runs it, perhaps after compiling it.",
        headline="Share of the specification",
    ),
    "importer": Role(
        runs_models=True,
        takes_programs=False,
        title="Importer",
        definition="An importer converts an ONNX model into another framework, where it then runs.",
        headline="Share of the specification",
    ),
    "transformer": Role(
        runs_models=False,
        takes_programs=False,
        title="Transformer",
        definition="A transformer turns one ONNX model into another, which must be valid and mean the same.",
        headline="Models kept right",
        first_run="graphs quantization --profile core",
    ),
    "exporter": Role(
        runs_models=False,
        takes_programs=True,
        title="Exporter",
        definition="An exporter turns a framework's program into an ONNX model, which must give the same answers.",
        headline="Programs exported right",
    ),
}
RUN_MODELS = tuple(name for name, role in ROLES.items() if role.runs_models)
TAKE_PROGRAMS = tuple(name for name, role in ROLES.items() if role.takes_programs)
