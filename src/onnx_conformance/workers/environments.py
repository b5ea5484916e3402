"""The environment that a runner's worker lives in: built once, cached for each user, and safe to share."""

from __future__ import annotations

import fcntl
import hashlib
import logging
import os
import platform
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import IO

from filelock import FileLock
from platformdirs import user_cache_path

from onnx_conformance.errors import StartError
from onnx_conformance.spec.ids import RunnerName
from onnx_conformance.workers import installers, releases, telemetry
from onnx_conformance.workers.runners import LATEST, Runner
from onnx_conformance.workers.settings import PLATFORMS
from onnx_conformance.workers.uv_commands import THIS_PYTHON

_FINISHED = "finished"
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_SEARCH_PATHS = {"PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"}
_IN_USE: dict[Path, IO[bytes]] = {}


@dataclass(frozen=True)
class Launch:
    """How to start a runner's worker."""

    command: tuple[str, ...]
    variables: dict[str, str]


def cache_folder() -> Path:
    root = os.environ.get("ONNX_CONFORMANCE_CACHE") or user_cache_path("onnx-conformance")
    return Path(root).absolute() / "environments"


def environment_of(runner: Runner) -> Path | None:
    """Where the runner's environment is or would be, if it has one."""
    if runner.requirements is None or runner.own_python:
        return None
    # A requirement of someone else's runner may be a path, which is relative to its folder.
    place = "" if runner.is_built_in else str(runner.folder)
    if releases.is_release(runner):
        # The day that decides what its requirements resolve to.
        place += str(date.today()) if RunnerName.parse(runner.name).release == LATEST else "as released"
    python = runner.settings.python or THIS_PYTHON
    key = hashlib.sha256(repr((python, runner.is_locked, runner.requirements, place)).encode()).hexdigest()
    return cache_folder() / f"{runner.folder.name}-{key[:12]}"


def is_installed(folder: Path) -> bool:
    """An install that was interrupted has no mark, and one whose Python was removed has a dangling link."""
    python = folder / "bin" / "python"
    return (folder / _FINISHED).exists() and (python.exists() or not python.is_symlink())


def missing_prerequisite(runner: Runner) -> str:
    if runner.settings.needs_own_python and not runner.own_python:
        return "it has no package to install. Build it, and name that build's interpreter with --python"
    here = f"{sys.platform}-{platform.machine()}"
    if here in runner.settings.lacks_platforms and not runner.own_python and not releases.is_release(runner):
        return f"it has no wheels for {PLATFORMS[here]}. Build it, and name that build's interpreter with --python"
    for need in runner.settings.needs:
        if not any(map(shutil.which, need.split("|"))):
            return f"it needs {need.replace('|', ' or ')}, which is not on PATH"
    return ""


def prepare(runner: Runner) -> Launch:
    """Builds the environment if need be. Raises StartError."""
    if missing := missing_prerequisite(runner):
        raise StartError(missing)
    telemetry.switch_off()
    variables = {**os.environ, **_ONE_THREAD}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # Without bytecode, imports take three times as long.
    for name in variables.keys() & _SEARCH_PATHS:  # The worker runs in another folder.
        entries = filter(None, variables[name].split(os.pathsep))
        variables[name] = os.pathsep.join(str(Path(entry).absolute()) for entry in entries)
    python = runner.own_python or Path(sys.executable)
    if folder := environment_of(runner):
        with _building():
            _install(runner, folder)
        python = folder / "bin" / "python"
        variables.pop("PYTHONPATH", None)
        variables["NODE_PATH"] = str(folder / "node_modules")
    elif runner.lender:
        with _building():
            lent = _lent_package(runner.lender)
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [variables.get("PYTHONPATH"), str(lent)]))
    if folder or runner.own_python:
        variables["PATH"] = os.pathsep.join([str(python.parent), variables.get("PATH", os.defpath)])
    variables |= {name: str(value) for name, value in runner.settings.environment.items()}
    if runner.adapter is None:
        return Launch(
            tuple(word.replace("{runner}", str(runner.folder)) for word in runner.settings.worker), variables
        )
    if runner.settings.command:
        python = Path(
            sys.executable
        )  # The suite writes the test folder. The command finds its Python on PATH.
    return Launch((str(python), str(Path(__file__).with_name("child.py")), str(runner.adapter)), variables)


@contextmanager
def _building() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StartError(f"its environment could not be built: {error}") from error


def _lent_package(lender: Runner) -> Path:
    """A folder that holds that one package, so that the borrower keeps its own numpy and onnx."""
    folder, module = environment_of(lender), lender.settings.uses_installed
    assert folder is not None
    _install(lender, folder)
    [package] = folder.glob(f"lib/*/site-packages/{module}")
    (lent := folder / "lent").mkdir(exist_ok=True)
    with suppress(FileExistsError):
        (lent / module).symlink_to(".." / package.relative_to(folder))
    return lent


def _install(runner: Runner, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    if folder not in _IN_USE:
        # Shared with other runs and held until this process ends, to keep `prune` away.
        _IN_USE[folder] = Path(f"{folder}.used").open("ab")  # noqa: SIM115
        fcntl.flock(_IN_USE[folder], fcntl.LOCK_SH)
    with FileLock(f"{folder}.lock"):
        if is_installed(folder):
            return
        size = f" It takes about {runner.settings.size}." if runner.settings.size else ""
        logging.getLogger(__name__).warning(
            "Building the environment of %s in %s.%s", runner.name, folder, size
        )
        shutil.rmtree(folder, ignore_errors=True)
        try:
            (installers.with_uv if runner.adapter else installers.with_npm)(runner, folder)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        (folder / _FINISHED).touch()


def prune(keep: set[Path]) -> Iterator[tuple[Path, bool]]:
    """Remove the other environments, yielding each and whether it went. One that a run is using stays."""
    for folder in sorted(path for path in cache_folder().glob("*") if path.is_dir() and path not in keep):
        with Path(f"{folder}.used").open("ab") as used:
            try:
                fcntl.flock(used, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                yield folder, False
                continue
            (folder / _FINISHED).unlink(missing_ok=True)
            shutil.rmtree(folder)
        yield folder, True
