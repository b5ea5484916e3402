"""What a user asked for, by flags and in `[tool.onnx-conformance]` of their pyproject.toml. Flags come first."""

from __future__ import annotations

import json
import os
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit import TOMLDocument

from onnx_conformance.cases.case import PROFILES
from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.cases.queries import EXCLUDING
from onnx_conformance.errors import InputError, suggestion
from onnx_conformance.locations import TABLE, nearest_pyproject, project_file
from onnx_conformance.spec import claims
from onnx_conformance.spec.claims import Claim
from onnx_conformance.workers.runners import Runner, resolve, resolve_all
from onnx_conformance.workers.toml_files import read_toml, write_toml

_KEYS = ("backend", "runner", "python", "profile", "exclude", *claims.KEYS)
_LINE_LENGTH = 88


@dataclass(frozen=True)
class Project:
    folder: Path
    backends: list[str] = field(default_factory=list)
    runners: list[str] = field(default_factory=list)
    python: str | None = None
    profile: str | None = None
    exclude: list[str] = field(default_factory=list)
    claim: Claim = field(default_factory=Claim)

    @classmethod
    def around(cls, folder: Path) -> Project:
        """That of the nearest pyproject.toml, or an empty one."""
        path = project_file(folder)
        table = read_toml(path).unwrap().get("tool", {}).get(TABLE, {}) if path else {}
        if path is None or not table:
            return cls(folder)
        place = f"{path}, [tool.{TABLE}]"
        if not isinstance(table, dict):
            raise InputError(f"{place} must be a table.")
        for key in table.keys() - set(_KEYS):
            raise InputError(
                f"{place}: there is no setting {key!r}.{suggestion(key, _KEYS)} It has: {', '.join(_KEYS)}."
            )
        if table.get("profile", PROFILES[0]) not in PROFILES:
            raise InputError(
                f"{place}: `profile` must be one of {', '.join(PROFILES)}, not {table['profile']!r}."
            )
        if not isinstance(table.get("python", ""), str):
            raise InputError(f"{place}: `python` must be a path in quotes, not {table['python']!r}.")
        return cls(
            folder=path.parent,
            backends=_texts(table, "backend", place),
            runners=[_beside(path, name) for name in _texts(table, "runner", place)],
            python=_beside(path, table["python"]) if "python" in table else None,
            profile=table.get("profile"),
            exclude=_texts(table, "exclude", place),
            claim=Claim.read(table, f"{place}: `{{}}`"),
        )

    def selection(
        self, queries: Sequence[str], exclude: Sequence[str], profile: str | None, folder: Path | None = None
    ) -> Selection:
        excluded = [*exclude, *(() if folder else self.exclude)]
        return Selection.of(
            [*queries, *(f"{EXCLUDING}{text}" for text in excluded)], profile or self.profile, folder
        )

    def chosen(
        self,
        names: Sequence[str],
        backends: Sequence[str],
        python: str | None,
        flags: Claim,
        paths: Sequence[Path] = (),
    ) -> list[Runner]:
        """The table's claim is about the backend that it names. If it names none, it is about any."""
        search = [*paths, self.folder]
        if not (names or backends):
            names, backends = self.runners, self.backends
        own_names = {*self.backends, *(resolve(name).name for name in self.runners)}
        given_names = {*backends, *(resolve(name).name for name in names)}
        is_all_its_own = bool(given_names) and (given_names <= own_names or not own_names)
        runners = resolve_all(names, backends, python or (self.python if is_all_its_own else None), search)

        def claim_of(runner: Runner) -> Claim:
            is_claimant = runner.name in own_names or not own_names
            return (runner.claim.overridden(self.claim) if is_claimant else runner.claim).overridden(flags)

        return [replace(runner, claim=claim_of(runner)) for runner in runners]


def _texts(table: Mapping[str, Any], key: str, place: str) -> list[str]:
    given = table.get(key, [])
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise InputError(f"{place}: `{key}` must be text in quotes, or a list of such, not {given!r}.")
    return [text.strip() for text in texts]


def _beside(path: Path, name: str) -> str:
    """A path in the file is from the file's folder. Anything else is a name."""
    is_a_path = name.startswith(".") or "/" in name.partition(":")[0]
    return str(path.parent / Path(name).expanduser()) if is_a_path else name


def as_toml(settings: Mapping[str, Any], document: TOMLDocument | None = None) -> TOMLDocument:
    """The document, or a new one, with these settings in its table. Its other settings and its comments stay."""
    document = tomlkit.document() if document is None else document
    table = document.setdefault("tool", tomlkit.table(is_super_table=True)).setdefault(TABLE, tomlkit.table())
    for key, value in settings.items():
        text = json.dumps(value)
        if isinstance(value, list) and len(text) > _LINE_LENGTH:
            lines = textwrap.fill(text[1:-1], _LINE_LENGTH, initial_indent="    ", subsequent_indent="    ")
            table[key] = tomlkit.array(f"[\n{lines},\n]")
        else:
            table[key] = value
    return document


def write_table(folder: Path, settings: Mapping[str, Any]) -> Path:
    """Into the nearest pyproject.toml, or a new one here."""
    path = nearest_pyproject(folder) or folder / "pyproject.toml"
    if "runner" in settings and Path(settings["runner"]).exists():
        settings = {**settings, "runner": f"./{os.path.relpath(settings['runner'], path.parent)}"}
    write_toml(as_toml(settings, read_toml(path) if path.exists() else None), path)
    return path
