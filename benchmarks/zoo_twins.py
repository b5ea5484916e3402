"""Whether the zoo's shrunk models predict pretrained ones. docs/zoo.md has the figures.

Usage: python benchmarks/zoo_twins.py [RUNNER]...

It downloads about 2 GB from Hugging Face. A pretrained model runs right if its outputs are within 1% of their size of
those of onnxruntime without optimizations, since the oracle's bounds would take minutes for each.
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from onnx_conformance.cases.catalogue import find, one_ref
from onnx_conformance.judging.examiners import examine
from onnx_conformance.judging.exported_models import feeds_for
from onnx_conformance.suites.zoo import writing
from onnx_conformance.suites.zoo.architectures import ModelRef
from onnx_conformance.workers.environments import prepare
from onnx_conformance.workers.runners import resolve
from onnx_conformance.workers.worker import Reply, Worker

RUNNERS = ("onnxruntime", "openvino", "tract", "opencv", "reference")
SECONDS, TOLERANCE = 300, 0.01
PIXELS = "{'pixel_values': image(batch, 224)}"

EXPORTED = {
    "timm/resnet50.a1_in1k": (
        "ResNet/v11",
        "import_module('timm').create_model('resnet50.a1_in1k', pretrained=True)",
        "{'x': image(batch, 224)}",
    ),
    "distilbert/distilgpt2": ("Gpt2/v17", "GPT2LMHeadModel", ""),
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": (
        "DistilBert/v17",
        "DistilBertForSequenceClassification",
        "",
    ),
    "google-t5/t5-small": ("T5/v14", "T5ForConditionalGeneration", ""),
    "facebook/dinov2-small": ("Dinov2/v17", "Dinov2Model", PIXELS),
    "openai/whisper-tiny": (
        "Whisper/v17",
        "WhisperForConditionalGeneration",
        "{'input_features': normal(batch, 80, 3000)} | masked_reply(batch, length)",
    ),
}
"""Those that are exported here as their twins are: the twin, the network, and any inputs of their own."""

_IDS = np.array([[101, 7592, 1010, 2088, 999, 102]])
_SENTENCE = {"input_ids": _IDS, "attention_mask": np.ones_like(_IDS), "token_type_ids": np.zeros_like(_IDS)}
_PHONEMES = np.array([[1, 20, 59, 24, 27, 100, 2]])
_STYLE = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)
DOWNLOADED: dict[tuple[str, str], tuple[str, dict[str, Any]]] = {
    ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"): ("Bert/v17/exported", _SENTENCE),
    ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"): (
        "Vits/exported",
        {"input": _PHONEMES, "input_lengths": np.array([7]), "scales": np.array([0, 1, 0], np.float32)},
    ),
    ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"): (
        "Vits/exported",
        {"input_ids": _PHONEMES[:, :4], "style": _STYLE, "speed": np.ones(1, np.float32)},
    ),
}
"""Those that others exported. The zoo has no StyleTTS 2, so Kokoro has the nearest architecture for a twin."""


class Pair(NamedTuple):
    name: str
    twin: str
    model: bytes
    feeds: dict[str, Any]


def pairs() -> Iterator[Pair]:
    for name, (twin, network, inputs) in EXPORTED.items():
        ref = find(one_ref(f"zoo/{twin}/exported").id)
        assert isinstance(ref, ModelRef)
        small = ref.model.recipe
        recipe = replace(
            small,
            source=replace(small.source, programs=(*small.source.programs, "pretrained")),
            network=f"published({network!r}, {name!r})" if network.isidentifier() else network,
            inputs=inputs or small.inputs,
        )
        record = writing.written(replace(ref.model, recipe=recipe))
        yield Pair(
            name,
            ref.id,
            record["model"],
            feeds_for(onnx.load_from_string(record["model"]), record["inputs"][-1]),
        )
    python = prepare(writing.workshop("torch")).command[0]
    fetch = "import sys, huggingface_hub; print(huggingface_hub.hf_hub_download(*sys.argv[1:]))"
    for (name, file), (twin, feeds) in DOWNLOADED.items():
        path = subprocess.run(
            [python, "-c", fetch, name, file], stdout=subprocess.PIPE, text=True, check=True
        ).stdout
        yield Pair(name, one_ref(f"zoo/{twin}").id, Path(path.strip()).read_bytes(), feeds)


def nudged(feeds: dict[str, Any]) -> dict[str, Any]:
    return {name: np.nextafter(x, 2 * x) if x.dtype == np.float32 else x for name, x in feeds.items()}


def status_of(reply: Reply, right: list[Any], again: list[Any]) -> str:
    """`again` is the reference on nudged inputs. An output that this moves far need only be finite and of its shape."""
    if reply.outcome != "outputs":
        return reply.outcome
    [outputs] = reply.outputs
    if len(outputs) != len(right):
        return "wrong"
    for actual, one, other in zip(outputs, right, again, strict=True):
        allowed = TOLERANCE * np.abs(one).max()
        if not np.abs(other - one).max() <= allowed:
            allowed = np.finfo(np.float32).max
        if np.shape(actual) != one.shape or not (np.abs(actual - one) <= allowed).all():
            return "wrong"
    return "pass"


def main() -> None:
    names = sys.argv[1:] or RUNNERS
    reference, *workers = (
        Worker(runner, prepare(runner)) for runner in map(resolve, ("onnxruntime:unoptimized", *names))
    )
    print(f"| Pretrained | Twin | {' | '.join(names)} |\n|{'---|' * (2 + len(names))}")
    agreements = []
    for pair in pairs():
        right, again = reference.run(pair.model, [pair.feeds, nudged(pair.feeds)], SECONDS).outputs
        twin, cells = find(pair.twin).build(), []
        for worker in workers:
            real = status_of(worker.run(pair.model, [pair.feeds], SECONDS), right, again)
            shrunk = examine(twin, worker, SECONDS)().status
            agreements.append((real == "pass") == (shrunk == "pass"))
            cells.append(real if real == shrunk else f"{real}, twin {shrunk}")
        print(f"| {pair.name} | {pair.twin.split('/')[1]} | {' | '.join(cells)} |", flush=True)
    print(f"\nBoth run right, or neither does, in {sum(agreements)} of {len(agreements)} pairs.")
    for worker in (reference, *workers):
        worker.close()


if __name__ == "__main__":
    main()
