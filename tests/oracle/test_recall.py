"""Recalling what a node gave before must change no answer and no bound."""

import numpy as np
import pytest

from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.oracle import Expected, gradients, graphs


def bounds(ref):
    gradients._KNOWN.clear()
    return [
        (result.value, result.error, result.signed_zero, answer.unspecified)
        for answer in ref.build().answers
        for result in answer.outputs
        if isinstance(result, Expected)
    ]


@pytest.mark.parametrize(
    "query",
    ["quantization/Gemm", "graphs/Functions", "graphs/Subgraphs", "Loop", "GRU/v14", "training/SecondOrder"],
)
def test_an_oracle_that_recalls_nothing_gives_the_same_bounds(query, monkeypatch):
    refs = Selection.of([query], "core").refs()
    refs = refs[:: max(1, len(refs) // 6)]
    recalled = [bounds(ref) for ref in refs]
    monkeypatch.setattr(graphs, "_MOST_KNOWN", 0)
    assert any(recalled)
    np.testing.assert_equal([bounds(ref) for ref in refs], recalled)
