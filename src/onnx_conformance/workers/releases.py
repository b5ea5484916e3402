"""The exact packages of `NAME==RELEASE`. An old release needs the onnx and the numpy of its day, and seldom says so."""

from __future__ import annotations

import logging
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from packaging.requirements import Requirement

from onnx_conformance.errors import StartError
from onnx_conformance.spec.ids import RunnerName
from onnx_conformance.workers.runners import LATEST, Runner
from onnx_conformance.workers.uv_commands import Uv

_GRACE = timedelta(days=1)
"""A release's own dependencies are sometimes uploaded just after it."""


def is_release(runner: Runner) -> bool:
    """The release that a runner pins has its exact packages already."""
    return RunnerName.parse(runner.name).release is not None and not runner.is_locked


def pins(runner: Runner, requirements: list[str], uv: Uv) -> list[str]:
    """What was newest on the day of the release, except where `release` in runner.toml asks for a version."""
    forms = zip(runner.settings.release, requirements, strict=False)
    named = [line for form, line in forms if "{version}" in form]
    indexes = [line for line in requirements if line.startswith("--")]
    own, uploaded = _look_up(indexes + named, uv)
    # uv keeps to the versions that its output file has, as far as the requirements allow.
    chosen = uv.environment / "pins.txt"
    if RunnerName.parse(runner.name).release != LATEST:
        others = [line for line in requirements if _takes_any_version(line)]
        if uploaded is None or not _resolve_as_of(uploaded + _GRACE, indexes + own, others, chosen, uv):
            logging.getLogger(__name__).warning(
                "The packages of %s could not be resolved as of its date, so it gets today's.", runner.name
            )
    uv.pip_for_cpu(
        ["compile", "--no-header", "--no-annotate", "--output-file", str(chosen)], own + requirements
    )
    lines = chosen.read_text("utf-8").splitlines()
    return [line.removesuffix("+cpu") for line in lines if "==" in line]


def _look_up(named: Sequence[str], uv: Uv) -> tuple[list[str], datetime | None]:
    """The backend's own packages at exact versions, and when they were uploaded, if the index tells."""
    lock = tomllib.loads(uv.pip(["compile", "--no-deps", "--format", "pylock.toml"], named))
    packages = [package for package in lock.get("packages", ()) if "version" in package]
    files = [file for package in packages for file in (*package.get("wheels", ()), package.get("sdist", {}))]
    exact = [f"{package['name']}=={package['version'].removesuffix('+cpu')}" for package in packages]
    return exact, max((file["upload-time"] for file in files if "upload-time" in file), default=None)


def _takes_any_version(line: str) -> bool:
    with suppress(ValueError):  # Otherwise it is an option or a path.
        requirement = Requirement(line)
        return not requirement.specifier and not requirement.url
    return False


def _resolve_as_of(day: datetime, own: list[str], others: list[str], output: Path, uv: Uv) -> bool:
    """What only the adapter needs may be younger than the backend, so the second try is without it."""
    # A package that had no wheel for this Python then would not build today.
    arguments = ["compile", "--exclude-newer", day.isoformat(), "--only-binary", ":all:"]
    for requirements in (own + others, own):
        with suppress(StartError):
            uv.pip([*arguments, "--output-file", str(output)], requirements)
            return True
    return False
