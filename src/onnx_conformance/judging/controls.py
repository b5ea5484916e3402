"""Whether a runner's message is about a model's nodes. It may be about the opset, or a type that cannot be fed."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from functools import cached_property

import numpy as np
from onnx import ModelProto, helper

from onnx_conformance.spec.nesting import part_of
from onnx_conformance.spec.values import Value, declarations
from onnx_conformance.texts import tidy
from onnx_conformance.workers.worker import Reply

_USUAL = ModelProto(ir_version=7, opset_import=[helper.make_opsetid("", 13)])


class Controls:
    """Puts models to a runner that only copy their inputs."""

    def __init__(self, model: ModelProto, send: Callable[[ModelProto, dict[str, Value]], Reply]) -> None:
        self._model, self._send = model, send
        self._said: dict[Hashable, str] = {}

    def get_too(self, message: str, feeds: dict[str, Value]) -> bool:
        """Whether copies of these inputs get the message, and the plainest copy does not.

        A runner that takes no such model at all may have one message for all that it lacks.
        """
        if not feeds or not all(isinstance(value, np.ndarray) for value in feeds.values()):
            return False
        kinds = tuple((value.dtype, value.ndim) for value in feeds.values())
        if kinds not in self._said:
            self._said[kinds] = self._says(self._model, feeds)
        return words_of(message) == self._said[kinds] != self._said_of_the_plainest

    @cached_property
    def _said_of_the_plainest(self) -> str:
        return self._says(_USUAL, {"x": np.ones(2, np.float32)})

    def _says(self, model: ModelProto, feeds: dict[str, Value]) -> str:
        return words_of(self._send(copying(model, feeds), feeds).message)


def copying(model: ModelProto, feeds: dict[str, Value]) -> ModelProto:
    """With the model's opset and IR version, and no node: a runner may lack Identity for a type that it can be fed."""
    declared = declarations(feeds)
    return part_of(model, helper.make_graph([], "copies", declared, declared))


def words_of(message: str) -> str:
    """Without numbers, since a shorter model's nodes have others."""
    return re.sub(r"\d+", "", tidy(message))
