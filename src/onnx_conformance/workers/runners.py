"""Runner folders, and what `--runner` and `--backend` mean."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from onnx_conformance.errors import InputError, suggestion
from onnx_conformance.locations import shipped
from onnx_conformance.workers.toml_files import read_toml

FORMAT = 1
DEFAULT_RUNNERS = ("onnxruntime", "reference")
ROLES = ("runtime", "importer", "transformer", "exporter")

_SETTINGS: dict[str, type] = {
    "format": int,
    "name": str,
    "role": str,
    "description": str,
    "url": str,
    "ranked": bool,
    "python": str,
    "locked": bool,
    "release": list,
    "lacks_types": list,
    "environment": dict,
    "options": dict,
    "variants": dict,
}
_TOML_NAMES = {
    int: "a whole number",
    str: "text in quotes",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


@dataclass(frozen=True)
class Runner:
    """docs/runners.md explains the fields that runner.toml sets."""

    name: str
    role: str
    adapter: Path
    options: dict[str, Any] = field(default_factory=dict)
    requirements: tuple[str, ...] | None = None
    """None runs the adapter on the current interpreter."""
    locked: bool = False
    python: str = ""
    environment: dict[str, str] = field(default_factory=dict)
    lacks_types: tuple[str, ...] = ()
    ranked: bool = True
    is_built_in: bool = False


def built_in() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(shipped("runners").glob("*/runner.toml"))}


def resolve_all(
    names: Sequence[str], backends: Sequence[str] = (), paths: Sequence[Path] = ()
) -> list[Runner]:
    """`paths` are where a backend's module is looked for, besides the current folder and `sys.path`."""
    runners = [resolve(name) for name in dict.fromkeys(names or (() if backends else DEFAULT_RUNNERS))]
    runners += [_backend(module, paths) for module in dict.fromkeys(backends)]
    for index, runner in enumerate(runners):
        if runner.name in (other.name for other in runners[:index]):
            raise InputError(
                f"Two runners are both called {runner.name!r}. Change `name` in one runner.toml."
            )
    return runners


def resolve(text: str) -> Runner:
    """A built-in name or a folder, then perhaps `:VARIANT`, then perhaps `==RELEASE`."""
    known = built_in()
    base, variant, release = text, "", ""
    if not Path(text).exists():
        base, equals, release = text.partition("==")
        base, _, variant = base.partition(":")
        if equals:
            try:
                Version(release)
            except InvalidVersion:
                raise InputError(f"{release!r} in {text!r} is not a release number.") from None
    folder = known.get(base) or Path(base).expanduser()
    if folder.name == "runner.toml":
        folder = folder.parent
    if not base or not folder.is_dir():
        raise InputError(
            f"There is no runner {base!r}.{suggestion(base, known)} "
            f"Give the path of a runner folder, or one of: {', '.join(known)}."
        )
    return replace(_load(folder.resolve(), variant, release), is_built_in=base in known)


def _load(folder: Path, variant: str, release: str) -> Runner:
    settings = _settings(folder / "runner.toml")
    if not (folder / "adapter.py").is_file():
        raise InputError(f"The runner folder {folder} has no adapter.py.")
    name, variants = settings["name"], settings.get("variants", {})
    if variant and variant not in variants:
        choice = f"It has: {', '.join(variants)}." if variants else "It has none."
        raise InputError(f"{name} has no variant {variant!r}.{suggestion(variant, variants)} {choice}")
    requirements = _requirements(folder / "requirements.txt")
    if release:
        if not settings.get("release"):
            raise InputError(f"{name} cannot be had at another release: its runner.toml has no `release`.")
        requirements = tuple(line.replace("{version}", release) for line in settings["release"])
    return Runner(
        name=name + f":{variant}" * bool(variant) + f"=={release}" * bool(release),
        role=settings["role"],
        adapter=folder / "adapter.py",
        options=settings.get("options", {}) | variants.get(variant, {}),
        requirements=requirements,
        locked=settings.get("locked", False) and not release,
        python=settings.get("python", ""),
        environment={key: str(value) for key, value in settings.get("environment", {}).items()},
        lacks_types=tuple(settings.get("lacks_types", ())),
        ranked=settings.get("ranked", True),
    )


def _requirements(path: Path) -> tuple[str, ...] | None:
    try:
        return tuple(path.read_text(encoding="utf-8-sig").splitlines()) if path.exists() else None
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8. Save it as UTF-8.") from error


def _settings(path: Path) -> dict[str, Any]:
    settings = read_toml(path).unwrap()
    if isinstance(settings.get("format"), int) and settings["format"] > FORMAT:
        raise InputError(f"{path} has format {settings['format']}, which needs a newer onnx-conformance.")
    for key, value in settings.items():
        if key not in _SETTINGS:
            raise InputError(f"{path}: there is no setting {key!r}.{suggestion(key, _SETTINGS)}")
        if not isinstance(value, _SETTINGS[key]):
            raise InputError(f"{path}: `{key}` must be {_TOML_NAMES[_SETTINGS[key]]}, not {value!r}.")
        if isinstance(value, list) and not all(isinstance(item, str) for item in value):
            raise InputError(f"{path}: each item of `{key}` must be text in quotes.")
    for key in ("name", "role"):
        settings[key] = settings.get(key, "").strip()
        if not settings[key]:
            raise InputError(f"{path} does not set `{key}`.")
    if settings["role"] not in ROLES:
        role = settings["role"]
        raise InputError(f"{path}: the role {role!r} is none of {', '.join(ROLES)}.{suggestion(role, ROLES)}")
    for name, options in settings.get("variants", {}).items():
        if not isinstance(options, dict):
            raise InputError(f"{path}: the variant {name!r} must be a table of options.")
    return settings


def _backend(module: str, paths: Sequence[Path]) -> Runner:
    if not re.fullmatch(r"\w+(\.\w+)*(:\w+)?", module):
        raise InputError(f"{module!r} is not the name of a module, such as mypackage.backend.")
    search = list(dict.fromkeys([str(Path.cwd()), *map(str, paths)]))
    # Only the worker imports the backend, which might crash, so this looks for its files.
    top, *inner = module.partition(":")[0].split(".")
    spec = PathFinder.find_spec(top, search) or find_spec(top)
    if spec is None:
        raise InputError(f"There is no module {top!r} in the current folder or in {sys.executable}.")
    for part in inner:
        places = list(spec.submodule_search_locations or ())
        source = Path(spec.origin).read_bytes() if spec.has_location and spec.origin else b""
        if (inside := PathFinder.find_spec(part, places)) is None:
            if part.encode() in source or b"*" in source:
                break  # It may be an attribute, which only importing can tell.
            raise InputError(f"There is no module {module!r}: {spec.name} has no {part!r}.")
        spec = inside
    adapter = Path(__file__).with_name("backend_adapter.py")
    return Runner(module, "runtime", adapter, {"module": module, "paths": search})
