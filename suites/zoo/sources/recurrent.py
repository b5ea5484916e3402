"""Recurrent networks in PyTorch. Those in Keras are with its other models."""

from ..architectures import declare
from ..recipes import Export, Recipe, Source, dynamo, legacy

RECURRENT = Source("recurrent", "torch", ("seeds", "torch_networks", "recurrent"))


def recurrent(name: str, task: str, network: str, inputs: str, forms: str, *exports: Export) -> Recipe:
    return Recipe(
        name, RECURRENT, "recurrent", task, f"{network}()", f"dict({inputs})", "directly", exports, forms
    )


declare(
    recurrent(
        "LstmTagger",
        "token-classification",
        "Tagger",
        "ids=tokens(batch, length)",
        "simplified half",
        legacy(14),
        dynamo(18, "fixed"),
    ),
    recurrent(
        "ElmanRnn",
        "text-generation",
        "LanguageModel",
        "ids=tokens(length, batch), state=normal(1, batch, 24)",
        "half dynamic-int8",
        legacy(11),
    ),
    recurrent(
        "Crnn",
        "image-to-text",
        "TextRecognizer",
        "line=normal(batch, 1, 8, 4 * length)",
        "simplified half static-qdq",
        legacy(12),
    ),
    recurrent(
        "VoiceDetector",
        "audio-classification",
        "VoiceDetector",
        "chunk=normal(batch, 64), hidden=normal(1, batch, 16), cell=normal(1, batch, 16)",
        "simplified half",
        legacy(16),
    ),
    recurrent(
        "GruTranslator",
        "translation",
        "Translator",
        "source=tokens(batch, length), target=tokens(batch, length - 2)",
        "dynamic-int8 half",
        legacy(13),
        dynamo(18, "fixed"),
    ),
)
