"""What a run says before it builds models of the zoo."""

from __future__ import annotations

from collections.abc import Sequence

from onnx_conformance.cases.catalogue import find
from onnx_conformance.workers.environments import environment_of, is_installed

from . import answers, store, writing
from .architectures import ModelRef
from .recipes import Model

SECONDS_EACH, MEGABYTES_EACH = 1, 0.12


def _is_built(model: Model) -> bool:
    """A model that its tool refused has no answers to wait for."""
    if store.has(answers.file_of(model)):
        return True
    return store.has(writing.file_of(model)) and "model" not in writing.written(model)


def notice(ids: Sequence[str]) -> str:
    models = [ref.model for ref in map(find, ids) if isinstance(ref, ModelRef)]
    unanswered = [model for model in models if not _is_built(model)]
    if not unanswered:
        return ""
    count = len(unanswered)
    words = (
        f"Building {count:,} of the zoo's models in {store.folder()}. That takes about "
        f"{1 + count * SECONDS_EACH / 60:.0f} min of CPU time and {1 + count * MEGABYTES_EACH:.0f} MB, once."
    )
    makers = [writing.maker_of(model) for model in unanswered if not store.has(writing.file_of(model))]
    folders = {environment_of(maker): maker for maker in makers}
    lacking = [maker for folder, maker in folders.items() if folder and not is_installed(folder)]
    sizes = ", ".join(f"{maker.settings.name} ({maker.settings.size})" for maker in lacking)
    return f"{words} It also needs the environments of {sizes}." if lacking else words
