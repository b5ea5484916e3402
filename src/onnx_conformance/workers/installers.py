"""Putting a runner's packages into a folder, with uv or npm, from the indexes that the user has configured."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from onnx_conformance.errors import StartError
from onnx_conformance.workers import releases
from onnx_conformance.workers.runners import Runner
from onnx_conformance.workers.uv_commands import THIS_PYTHON, Uv, output_of


def with_npm(runner: Runner, folder: Path) -> None:
    npm = shutil.which("npm")
    if npm is None:
        raise StartError("it needs npm, which is not on PATH")
    folder.mkdir()
    command = [npm, "install", "--prefix", str(folder), "--ignore-scripts", "--no-audit", "--no-fund", "--"]
    output_of([*command, *(runner.requirements or ())], runner.folder, os.environ)


def with_uv(runner: Runner, folder: Path) -> None:
    uv = Uv(folder, runner.folder)
    uv.create(runner.settings.python or THIS_PYTHON)
    install = ["install", "--compile-bytecode"]
    requirements = list(runner.requirements or ())
    if runner.is_locked:
        # On a system too old for one of our pins' wheels, uv's reason is of more use than an hour of compiling.
        wheels = ["--only-binary", ":all:"] if runner.is_built_in else []
        uv.pip_for_cpu([*install, "--no-deps", *wheels], requirements)
        return
    requirements.append("numpy")  # The engine and the worker exchange its arrays, whatever the backend needs.
    if releases.is_release(runner):
        requirements += releases.pins(runner, requirements, uv)
    uv.pip_for_cpu(install, requirements)
