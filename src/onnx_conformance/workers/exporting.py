"""The worker's side of an exporter's case: run the script in its framework, and hand its program to the adapter.

This file runs in the exporters' environments, so it needs only numpy. docs/exporters.md says what a script defines.
"""

from __future__ import annotations

import hashlib
import importlib.util
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

_NUDGES = 3


def leaves(nest: Any) -> list[Any]:
    """The arrays in a nest of tuples, lists and dicts, in order."""
    if isinstance(nest, (tuple, list, dict)):
        return [leaf for item in (nest.values() if isinstance(nest, dict) else nest) for leaf in leaves(item)]
    return [] if nest is None else [nest]


def dynamic_axes(inputs: list[Any]) -> list[dict[int, str]]:
    """For each array, the axes whose size differs between the sets of inputs. Axes that agree share a name."""
    names: dict[tuple[int, ...], str] = {}
    return [
        {
            axis: names.setdefault(sizes, f"size_{len(names)}")
            for axis, sizes in enumerate(zip(*(array.shape for array in arrays)))
            if len(set(sizes)) > 1
        }
        for arrays in zip(*map(leaves, inputs))
    ]


def _with_floats(change: Callable[[Any], Any], nest: Any) -> Any:
    if isinstance(nest, dict):
        return {key: _with_floats(change, item) for key, item in nest.items()}
    if isinstance(nest, (tuple, list)):
        return type(nest)(_with_floats(change, item) for item in nest)
    return np.asarray(change(nest)) if nest is not None and nest.dtype.kind == "f" else nest


def _attempt(script: Any, arguments: Any) -> list[Any] | None:
    """A variation of the inputs may well be one that the program does not take."""
    with suppress(Exception):
        return script.run(arguments)
    return None


class Session:
    """An exporter's adapter, with the functions that the engine calls."""

    def __init__(self, adapter: Any) -> None:
        self._adapter = adapter
        self._loaded: tuple[str, Any] = ("", None)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._adapter, name)

    def _script(self, source: str) -> Any:
        if self._loaded[0] != source:
            name = f"program_{hashlib.sha256(source.encode()).hexdigest()[:12]}"
            # TorchScript and AutoGraph read a function's source from its file.
            path = Path(f"{name}.py").absolute()
            path.write_text(source, encoding="utf-8")
            spec = importlib.util.spec_from_file_location(name, path)
            assert spec is not None
            assert spec.loader is not None
            sys.modules.pop(getattr(self._loaded[1], "__name__", ""), None)
            sys.modules[name] = module = importlib.util.module_from_spec(spec)
            self._loaded = ("", module)
            spec.loader.exec_module(module)
            self._loaded = (source, module)
        return self._loaded[1]

    def attempt_program(self, source: str, **_: Any) -> dict[str, Any]:
        """The script's inputs, and the framework's answers."""
        script = self._script(source)
        answers = [script.run(arguments) for arguments in script.inputs]
        traits = {name: getattr(script, name, 0) for name in ("is_random", "is_exact", "has_columns", "step")}
        return {"inputs": [leaves(arguments) for arguments in script.inputs], "answers": answers, **traits}

    def vary_program(self, source: str, index: int, **_: Any) -> dict[str, Any]:
        """The framework's answers in float64, and on inputs a few ULP away, which show its own rounding."""
        script, rng = self._script(source), np.random.default_rng(0)
        arguments = script.inputs[index]

        def nudge(x: Any) -> Any:
            return (x * (1 + np.finfo(x.dtype).eps * rng.choice([-2, -1, 1, 2], x.shape))).astype(x.dtype)

        return {
            "wide": _attempt(script, _with_floats(lambda x: x.astype(np.float64), arguments)),
            "nudged": [_attempt(script, _with_floats(nudge, arguments)) for _ in range(_NUDGES)],
        }

    def export_program(self, source: str, opset: int, **options: Any) -> bytes:
        script = self._script(source)
        example, dynamic = script.native(script.inputs[0]), dynamic_axes(script.inputs)
        model = self._adapter.export(script.program, example, dynamic, opset, **options)
        if not isinstance(model, bytes):
            raise TypeError(f"export() must return the model as bytes, not a {type(model).__name__}")
        return model
