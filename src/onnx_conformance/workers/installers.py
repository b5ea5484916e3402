"""Putting a runner's packages into a folder, with uv or npm, from the indexes that the user has configured."""

from __future__ import annotations

import ast
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from uv import find_uv_bin

from onnx_conformance.errors import StartError
from onnx_conformance.workers.runners import Runner

THIS_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"

_PIP_TO_UV = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}


def _failure(command: Sequence[str], cwd: Path, variables: dict[str, str], text: str = "") -> str:
    """Why a command failed, on one line, or nothing if it did not."""
    done = subprocess.run(
        command,
        input=text,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        cwd=cwd,
        env=variables,
        check=False,
    )
    return " ".join(done.stderr.split())[:600] or f"exit status {done.returncode}" if done.returncode else ""


def with_npm(runner: Runner, folder: Path) -> None:
    npm = shutil.which("npm")
    if npm is None:
        raise StartError("it needs npm, which is not on PATH")
    folder.mkdir()
    command = [npm, "install", "--prefix", str(folder), "--ignore-scripts", "--no-audit", "--no-fund", "--"]
    if failure := _failure([*command, *(runner.requirements or ())], runner.folder, dict(os.environ)):
        raise StartError(f"its environment could not be built: {failure}")


def with_uv(runner: Runner, folder: Path) -> None:
    variables = {**_pip_settings(), **os.environ}
    uv = [find_uv_bin(), "--quiet", "--color", "never"]
    wanted = runner.settings.python or THIS_PYTHON
    python = sys.executable if wanted == THIS_PYTHON else wanted
    create = [*uv, "venv", "--no-project", "--python", python, str(folder)]
    # pyenv's shim for a version that is installed fails until that version is selected.
    if _failure(create, runner.folder, variables) and _failure(
        create, runner.folder, {**variables, "PYENV_VERSION": wanted}
    ):
        raise StartError(f"it needs Python {wanted}, which is not on PATH and could not be downloaded")

    # The engine and the worker exchange numpy arrays, whether or not the backend needs them.
    requirements = "\n".join([*(runner.requirements or ()), *([] if runner.is_locked else ["numpy"])])
    install = [*uv, "pip", "install", "--python", str(folder), "--compile-bytecode", "--requirements", "-"]
    install += ["--no-deps"] * runner.is_locked
    # PyPI's torch for Linux brings gigabytes of CUDA. The user's own indexes may have the CPU build, and
    # PyTorch's does.
    on_cpu = re.sub(r"(?m)^(torch==[\d.]+)$", r"\1+cpu", requirements)
    failure = _failure(install, runner.folder, variables, on_cpu)
    if failure and on_cpu != requirements:
        failure = (
            _failure([*install, "--torch-backend", "cpu"], runner.folder, variables, requirements) and failure
        )
    if failure:
        raise StartError(f"its environment could not be built: {failure}")


def _pip_settings() -> dict[str, str]:
    """The user's pip configuration as uv's variables, since uv does not read it."""
    pip = [sys.executable, "-m", "pip"] if find_spec("pip") else [shutil.which("pip") or ""]
    if not pip[0]:
        return {}
    listing = subprocess.run([*pip, "config", "list"], capture_output=True, text=True, check=False).stdout
    found = dict(line.split("=", 1) for line in listing.splitlines() if "=" in line)
    settings = {}
    for section in ("global", "install", ":env:"):
        for name, variable in _PIP_TO_UV.items():
            if value := found.get(f"{section}.{name}"):
                separator = "," if name == "find-links" else " "
                settings[variable] = separator.join(ast.literal_eval(value).split())
    if "UV_EXTRA_INDEX_URL" in settings:
        settings["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # That is how pip reads several indexes.
    return settings
