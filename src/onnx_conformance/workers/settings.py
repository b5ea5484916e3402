"""runner.toml. docs/adding-a-runner.md explains each setting."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from onnx_conformance.errors import InputError, suggestion
from onnx_conformance.locations import shipped
from onnx_conformance.spec import claims
from onnx_conformance.spec.claims import Claim
from onnx_conformance.workers.roles import ROLES
from onnx_conformance.workers.toml_files import read_toml

FORMAT = 1
FRAMEWORKS = ("numpy", "torch", "tensorflow", "jax", "sklearn", "xgboost", "lightgbm")
PLATFORMS = {
    "linux-x86_64": "Linux on x86",
    "linux-aarch64": "Linux on Arm",
    "darwin-x86_64": "macOS on Intel",
    "darwin-arm64": "macOS on Apple silicon",
}


@dataclass(frozen=True)
class ImporterSettings:
    takes_over_from: str = ""


@dataclass(frozen=True)
class TransformerSettings:
    narrows_to_float16: bool = False


@dataclass(frozen=True)
class ExporterSettings:
    frameworks: list[str] = field(default_factory=list)
    opset_is_ceiling: bool = False


@dataclass(frozen=True)
class Settings:
    """The file is flat. Here, the settings that concern one role are in a group under that role's name."""

    name: str = ""
    role: str = ""
    format: int = FORMAT
    base: str = ""
    description: str = ""
    url: str = ""
    understated: str = ""
    ranked: bool = True
    witness: bool = True
    casting_variant: str = ""
    python: str = ""
    requirements: str = "requirements.txt"
    locked: bool = False
    size: str = ""
    needs: list[str] = field(default_factory=list)
    needs_device: str = ""
    needs_own_python: bool = False
    uses_installed: str = ""
    lacks_platforms: list[str] = field(default_factory=list)
    release: list[str] = field(default_factory=list)
    before_release: dict[str, Any] = field(default_factory=dict)
    worker: list[str] = field(default_factory=list)
    command: list[str] = field(default_factory=list)
    lacks_types: list[str] = field(default_factory=list)
    environment: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    public_options: list[str] = field(default_factory=list)
    variants: dict[str, Any] = field(default_factory=dict)
    tries_other_opsets: bool = False
    claim: Claim = field(default_factory=Claim)
    importer: ImporterSettings = field(default_factory=ImporterSettings)
    transformer: TransformerSettings = field(default_factory=TransformerSettings)
    exporter: ExporterSettings = field(default_factory=ExporterSettings)


_GROUPS = {"importer": ImporterSettings, "transformer": TransformerSettings, "exporter": ExporterSettings}
_KINDS = {
    key: type(default)
    for group in (Settings, *_GROUPS.values())
    for key, default in vars(group()).items()
    if key not in (*_GROUPS, "claim")
}
_WORDS = {
    int: "a whole number",
    str: "text in quotes",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}
_FROM_A_BASE = ("role", "options", "public_options", "environment")
_NOT_FOR_A_VARIANT = ("name", "role", "format", "base", "options", "variants")


def overlaid(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Tables are joined key by key, and any other value is replaced."""
    joined = dict(under)
    for key, value in over.items():
        are_tables = isinstance(value, dict) and isinstance(under.get(key), dict)
        joined[key] = overlaid(under[key], value) if are_tables else value
    return joined


def _on_its_base(path: Path, given: dict[str, Any]) -> dict[str, Any]:
    """A runner with a `base` has the adapter of that built-in runner, and what the adapter needs."""
    known = sorted(adapter.parent.name for adapter in shipped("runners").glob("*/adapter.py"))
    if given["base"] not in known:
        raise InputError(f"{path}: `base` must be one of {', '.join(known)}, not {given['base']!r}.")
    base = read_toml(shipped("runners") / given["base"] / "runner.toml").unwrap()
    options = base.get("options", {})
    for key in given["options"] if isinstance(given.get("options"), dict) else ():
        if key not in options:
            raise InputError(
                f"{path}: {given['base']} has no option {key!r}. It has: {', '.join(options) or 'none'}."
            )
    return overlaid({key: base[key] for key in _FROM_A_BASE if key in base}, given)


def _with_variants(path: Path, given: dict[str, Any], chosen: Sequence[str]) -> dict[str, Any]:
    """A variant's `settings` are laid over the runner's if it is chosen, and are none of its options."""
    variants = given.get("variants")
    tables = variants.items() if isinstance(variants, dict) else ()
    own = {name: table.pop("settings", {}) for name, table in tables if isinstance(table, dict)}
    for name, settings in own.items():
        if not isinstance(settings, dict) or settings.keys() & _NOT_FOR_A_VARIANT:
            raise InputError(
                f"{path}: `variants.{name}.settings` must be a table of settings, "
                f"with none of {', '.join(_NOT_FOR_A_VARIANT)}."
            )
    for name in chosen:
        given = overlaid(given, own.get(name, {}))
    return given


def read_settings(path: Path, variants: Sequence[str] = ()) -> Settings:
    given = read_toml(path).unwrap()
    if isinstance(given.get("format"), int) and given["format"] > FORMAT:
        raise InputError(f"{path} has format {given['format']}, which needs a newer onnx-conformance.")
    given = _with_variants(path, _on_its_base(path, given) if "base" in given else given, variants)
    claim = Claim.read({key: given.pop(key, None) for key in claims.KEYS}, f"{path}: `{{}}`")
    for key, value in given.items():
        if key not in _KINDS:
            raise InputError(
                f"{path}: there is no setting {key!r}.{suggestion(key, [*_KINDS, *claims.KEYS])}"
            )
        if not isinstance(value, _KINDS[key]):
            raise InputError(f"{path}: `{key}` must be {_WORDS[_KINDS[key]]}, not {value!r}.")
        if isinstance(value, list) and not all(isinstance(item, str) for item in value):
            raise InputError(f"{path}: each item of `{key}` must be text in quotes.")
    for key in ("name", "role"):
        given[key] = given.get(key, "").strip()
        if not given[key]:
            raise InputError(f"{path} does not set `{key}`.")
    for role, group in _GROUPS.items():
        own = {member.name: given.pop(member.name) for member in fields(group) if member.name in given}
        given[role] = group(**own)
    settings = Settings(
        **given, claim=replace(claim, tries_other_opsets=given.get("tries_other_opsets", False))
    )
    if settings.role not in ROLES:
        role = settings.role
        raise InputError(f"{path}: the role {role!r} is none of {', '.join(ROLES)}.{suggestion(role, ROLES)}")
    for name, options in settings.variants.items():
        if not isinstance(options, dict):
            raise InputError(f"{path}: the variant {name!r} must be a table of options.")
    known = set(settings.options).union(*settings.variants.values())
    for name in settings.public_options:
        if name not in known:
            raise InputError(
                f"{path}: `public_options` names {name!r}, which is no option.{suggestion(name, known)}"
            )
    for release, extra in settings.before_release.items():
        if not (re.fullmatch(r"\d+(\.\d+)*", release) and isinstance(extra, list)):
            raise InputError(f"{path}: `before_release` must give a list for each release number.")
    for name in settings.lacks_platforms:
        if name not in PLATFORMS:
            raise InputError(
                f"{path}: `lacks_platforms` names {name!r}, which is none of {', '.join(PLATFORMS)}."
            )
    if settings.uses_installed and not settings.uses_installed.isidentifier():
        raise InputError(f"{path}: `uses_installed` must be the name of a top-level module.")
    if settings.role == "exporter":
        _check_exporter(path, settings)
    return settings


def _check_exporter(path: Path, settings: Settings) -> None:
    choice = f"The suite has programs for {', '.join(FRAMEWORKS)}."
    if not settings.exporter.frameworks:
        raise InputError(f"{path}: an exporter must list its `frameworks`. {choice}")
    for name in settings.exporter.frameworks:
        if name not in FRAMEWORKS:
            raise InputError(
                f"{path}: there is no framework {name!r}.{suggestion(name, FRAMEWORKS)} {choice}"
            )
    if settings.command or settings.worker:
        raise InputError(f"{path}: an exporter's programs are Python, so it needs an adapter.py.")
