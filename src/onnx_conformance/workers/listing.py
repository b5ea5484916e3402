"""The releases that a runner's backend has had, from the indexes that the user has configured."""

from __future__ import annotations

import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from onnx_conformance.errors import InputError, StartError
from onnx_conformance.workers.runners import Runner
from onnx_conformance.workers.uv_commands import Uv, output_of

_FOR_ANY_MACHINE = [
    "compile",
    "--no-deps",
    "--universal",
    "--python-version",
    "3.7",
    "--no-header",
    "--no-annotate",
]


def releases_of(runner: Runner, oldest: Version | None, newest: Version | None) -> list[Version]:
    """Oldest first, without pre-releases, and whether or not they can be installed here."""
    forms = [form for form in runner.settings.release if "{version}" in form]
    if not forms:
        raise InputError(f"{runner.name} cannot be had at another release: its runner.toml has no `release`.")
    if "@{version}" in forms[0]:
        found = _from_npm(forms[0].removesuffix("@{version}"), runner)
    else:
        found = _from_uv(Requirement(forms[0].replace("{version}", "0")).name, runner, oldest, newest)
    return sorted(v for v in found if (oldest or v) <= v <= (newest or v))


def _from_npm(package: str, runner: Runner) -> set[Version]:
    listed = json.loads(
        output_of(["npm", "view", "--json", "--", package, "versions"], runner.folder, os.environ)
    )
    return {Version(text) for text in listed if re.fullmatch(r"[\d.]+", text)}


def _from_uv(package: str, runner: Runner, oldest: Version | None, newest: Version | None) -> set[Version]:
    """uv has no command that lists them, so it is asked again and again for the newest below the last."""
    uv, found = Uv(Path(sys.executable), runner.folder), set[Version]()
    indexes = [line for line in runner.settings.release if line.startswith("--")]
    while not (found and oldest and min(found) <= oldest):
        limit = f"<{min(found)}" if found else f"<={newest}" if newest else ""
        try:
            said = uv.pip(_FOR_ANY_MACHINE, [*indexes, package + limit])
        except StartError as error:
            said = str(error)  # It names a release that it cannot build, and none if there are no more.
        earlier = [release for release in _named(package, said) if not found or release < min(found)]
        if not earlier and not found:
            raise StartError(f"No release of {package} was found: {said}")
        if not earlier:
            break
        found.add(max(earlier))
    return found


def _named(package: str, text: str) -> list[Version]:
    named, name = [], re.sub(r"[-_.]", "[-_.]", package)
    for number in re.findall(rf"(?i)(?<![\w-]){name}==([\w.!]*\w)", text):
        with suppress(InvalidVersion):
            named += [Version(number)] * (not Version(number).is_prerelease)
    return named
