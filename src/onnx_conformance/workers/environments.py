"""A runner's own Python environment, built once with uv and cached for each user."""

from __future__ import annotations

import ast
import hashlib
import logging
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from uv import find_uv_bin

from onnx_conformance.errors import StartError
from onnx_conformance.workers.runners import Runner

_FINISHED = "finished"
_PIP_TO_UV = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}


def cache_folder() -> Path:
    return Path(os.environ.get("ONNX_CONFORMANCE_CACHE") or user_cache_path("onnx-conformance")).absolute()


def interpreter(runner: Runner) -> Path:
    """The Python that the runner's adapter runs on. Its environment is built if need be."""
    if runner.requirements is None:
        return Path(sys.executable)
    current = f"{sys.version_info.major}.{sys.version_info.minor}"
    python = runner.python or current
    # A requirement may be a path, which is relative to the runner's folder.
    place = "" if runner.is_built_in else runner.adapter.parent
    key = hashlib.sha256(repr((python, runner.locked, runner.requirements, str(place))).encode()).hexdigest()
    folder = cache_folder() / "environments" / f"{runner.adapter.parent.name}-{key[:12]}"
    executable = folder / "bin" / "python"
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not ((folder / _FINISHED).exists() and executable.exists()):
                logging.getLogger(__name__).warning(
                    "Building the environment of %s, once, in %s", runner.name, folder
                )
                shutil.rmtree(folder, ignore_errors=True)
                _build(runner, folder, sys.executable if python == current else python)
                (folder / _FINISHED).touch()
    except OSError as error:
        raise StartError(f"its environment could not be built: {error}") from error
    return executable


def _build(runner: Runner, folder: Path, python: str) -> None:
    # The engine and the worker exchange numpy arrays, whether or not the backend needs them.
    requirements = [*(runner.requirements or ()), *([] if runner.locked else ["numpy"])]
    install = ["pip", "install", "--python", str(folder), "--compile-bytecode", "--requirements", "-"]
    variables = {**_pip_settings(), **os.environ}
    for arguments in (
        ["venv", "--no-project", "--python", python, str(folder)],
        install + ["--no-deps"] * runner.locked,
    ):
        done = subprocess.run(
            [find_uv_bin(), "--quiet", "--color", "never", *arguments],
            input="\n".join(requirements),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            cwd=runner.adapter.parent,
            env=variables,
            check=False,
        )
        if done.returncode:
            shutil.rmtree(folder, ignore_errors=True)
            raise StartError(f"its environment could not be built: {' '.join(done.stderr.split())[:600]}")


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
                settings[variable] = ("," if name == "find-links" else " ").join(
                    ast.literal_eval(value).split()
                )
    if "UV_EXTRA_INDEX_URL" in settings:
        settings["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # That is how pip reads several indexes.
    return settings
