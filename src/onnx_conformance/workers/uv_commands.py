"""uv, run for one environment, with the indexes that the user has configured for it or for pip."""

from __future__ import annotations

import ast
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from uv import find_uv_bin

from onnx_conformance.errors import StartError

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


def output_of(command: Sequence[str], cwd: Path, variables: Mapping[str, str], text: str = "") -> str:
    """Runs an installer. Raises StartError with its complaint on one line."""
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
    if done.returncode:
        reason = " ".join(done.stderr.split())[:600] or f"exit status {done.returncode}"
        raise StartError(f"its environment could not be built: {reason}")
    return done.stdout


class Uv:
    def __init__(self, environment: Path, cwd: Path) -> None:
        """A path in a requirement is relative to `cwd`."""
        self.environment = environment
        self._cwd = cwd
        self._variables = {**_pip_settings(), **os.environ}

    def create(self, version: str) -> None:
        python = sys.executable if version == THIS_PYTHON else version
        arguments = ["venv", "--no-project", "--python", python, str(self.environment)]
        # pyenv's shim for a version that is installed fails until that version is selected.
        for variables in (self._variables, {**self._variables, "PYENV_VERSION": version}):
            with suppress(StartError):
                self._run(arguments, variables)
                return
        raise StartError(f"it needs Python {version}, which is not on PATH and could not be downloaded")

    def pip(self, arguments: Sequence[str], requirements: Sequence[str]) -> str:
        """`uv pip compile` or `uv pip install`, with what it prints."""
        source = ["--requirements", "-"] if arguments[0] == "install" else ["-"]
        command = ["pip", *arguments, "--python", str(self.environment), *source]
        return self._run(command, self._variables, "\n".join(requirements))

    def pip_for_cpu(self, arguments: Sequence[str], requirements: Sequence[str]) -> str:
        """PyPI's torch for Linux brings gigabytes of CUDA. The CPU build is in the user's indexes, or in PyTorch's."""
        if sys.platform != "linux":
            return self.pip(arguments, requirements)
        on_cpu = [re.sub(r"^(torch==[\d.]+)$", r"\1+cpu", line) for line in requirements]
        try:
            return self.pip(arguments, on_cpu)
        except StartError:
            if on_cpu != list(requirements):
                with suppress(StartError):
                    return self.pip([*arguments, "--torch-backend", "cpu"], requirements)
            raise

    def _run(self, arguments: Sequence[str], variables: Mapping[str, str], text: str = "") -> str:
        command = [find_uv_bin(), "--quiet", "--color", "never", *arguments]
        return output_of(command, self._cwd, variables, text)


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
