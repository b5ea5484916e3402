"""com.microsoft.Tokenizer, as far as exporters use it.

Every exported text vectorizer starts with it, and none could be judged otherwise.
"""

from __future__ import annotations

import re

import numpy as np
from onnx import ModelProto, helper

from onnx_conformance.oracle import best_values
from onnx_conformance.spec.types import Array


def tokenized(model: ModelProto, feeds: dict[str, Array]) -> tuple[ModelProto, dict[str, Array]]:
    """The model without the nodes that find tokens by a pattern, and the feeds with those nodes' results."""
    for position, node in enumerate(model.graph.node):
        if (node.domain, node.op_type) != ("com.microsoft", "Tokenizer"):
            continue
        given = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        if given.get("mark") or "tokenexp" not in given:
            continue
        before, rest = ModelProto(), ModelProto()
        before.CopyFrom(model)
        del before.graph.node[position:], before.graph.output[:]
        before.graph.output.add(name=node.input[0])
        rest.CopyFrom(model)
        del rest.graph.node[position]

        texts = np.asarray(best_values(before, feeds)[0])
        matches = (
            (match[0] for match in re.finditer(given["tokenexp"].decode(), text)) for text in texts.flat
        )
        rows = [[token for token in row if len(token) >= given["mincharnum"]] for row in matches]
        width = max(map(len, rows), default=0)
        padded = [row + [given["pad_value"].decode()] * (width - len(row)) for row in rows]
        return tokenized(
            rest, feeds | {node.output[0]: np.array(padded, object).reshape(*texts.shape, width)}
        )
    return model, feeds
