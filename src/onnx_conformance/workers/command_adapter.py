"""The adapter behind `command` in runner.toml: a program that is given an ONNX test folder and adds the outputs."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx

from onnx_conformance.spec.values import deserialize, serialize

REFUSED = 77
"""The exit status by which a command says that it does not support the model."""

_command: list[str] = []


class OverrideError(Exception):
    """A test folder numbers the inputs that have no initializer, and has no place for another."""


class FolderError(Exception):
    """The test folder could not be written, so the command was never asked."""


def configure_adapter(command: list[str], **_: Any) -> None:
    if shutil.which(command[0]) is None:
        raise FileNotFoundError(f"{command[0]} is not a program")
    _command[:] = command


def versions() -> dict[str, str]:
    asked = [word for word in _command if "{folder}" not in word]
    done = subprocess.run(
        [*asked, "--version"], capture_output=True, text=True, errors="replace", check=False
    )
    words = done.stdout.split() if done.returncode == 0 else []
    return {Path(asked[-1]).stem: words[-1] if words else ""}


def load(model: bytes, **_: Any) -> Callable[[dict[str, Any]], list[Any]]:
    graph = onnx.load_from_string(model).graph
    defaults = {tensor.name for tensor in graph.initializer}

    def run(feeds: dict[str, Any]) -> list[Any]:
        if defaults & feeds.keys():
            raise OverrideError
        inputs = [value for value in graph.input if value.name in feeds]
        with tempfile.TemporaryDirectory() as folder:
            data = Path(folder, "test_data_set_0")
            try:
                data.mkdir()
                Path(folder, "model.onnx").write_bytes(model)
                for index, value in enumerate(inputs):
                    content = serialize(feeds[value.name], value.name, value.type)
                    (data / f"input_{index}.pb").write_bytes(content)
            except Exception as error:
                raise FolderError(repr(error)) from error
            _call(folder)
            paths = [(data / f"output_{index}.pb", output.type) for index, output in enumerate(graph.output)]
            return [deserialize(path.read_bytes(), declared) for path, declared in paths if path.exists()]

    return run


def _call(folder: str) -> None:
    command = [word.replace("{folder}", folder) for word in _command]
    command += [folder] * (command == _command)
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
    words = done.stderr.decode(errors="replace").strip()[-2000:]
    if done.returncode < 0:
        # The command's death is a crash, which the engine knows by the worker's.
        shutil.rmtree(folder)
        print(words, file=sys.stderr, flush=True)
        if -done.returncode != signal.SIGKILL:
            signal.signal(-done.returncode, signal.SIG_DFL)
        os.kill(os.getpid(), -done.returncode)
    if done.returncode == REFUSED:
        raise NotImplementedError(words)
    if done.returncode:
        raise RuntimeError(f"exit status {done.returncode}: {words}")


def passes_over(error: Exception) -> bool:
    return isinstance(error, OverrideError)


def excuses(error: Exception) -> bool:
    return isinstance(error, FolderError)


def declines(error: Exception) -> bool:
    return isinstance(error, NotImplementedError)
