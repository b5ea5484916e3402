"""The user's own interpreter: the one that `--python` names, or that of the environment which is active."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from onnx_conformance.errors import InputError

_HAS_MODULES = """
import importlib.util, sys
modules, sys.path[:1] = sys.argv[1].split(), sys.argv[2:]
sys.exit(not all(map(importlib.util.find_spec, modules)))
"""


def _in_environment(folder: Path) -> str | None:
    return shutil.which(folder / "bin" / "python") or shutil.which(folder / "bin" / "python3")


def named(python: str) -> Path:
    """An interpreter's path or name, or the folder of its environment."""
    given = Path(python).expanduser()
    found = _in_environment(given) if given.is_dir() else shutil.which(str(given))
    if found is None:
        raise InputError(f"{python} is neither a Python interpreter nor a virtual environment.")
    # Not resolved, because a virtual environment's interpreter is a link to the one it was made from.
    return Path(found).absolute()


def active() -> Path | None:
    """That of the active environment, unless the suite is in it. Conda activates its base unasked."""
    is_conda_chosen = os.environ.get("CONDA_DEFAULT_ENV") != "base"
    folder = os.environ.get("VIRTUAL_ENV") or (is_conda_chosen and os.environ.get("CONDA_PREFIX"))
    if not folder or Path(folder).resolve() == Path(sys.prefix).resolve():
        return None
    found = _in_environment(Path(folder))
    return Path(found).absolute() if found else None


def has_modules(python: Path, modules: Sequence[str], paths: Sequence[str] = ()) -> bool:
    """Whether it finds these top-level modules, in `paths` or among its own. None is imported."""
    command = [str(python), "-c", _HAS_MODULES, " ".join(modules), *paths]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode == 0
