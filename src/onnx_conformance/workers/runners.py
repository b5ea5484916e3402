"""Runners, and what `--runner` and `--backend` mean."""

from __future__ import annotations

import json
import logging
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from onnx_conformance.errors import InputError, suggestion
from onnx_conformance.locations import shipped
from onnx_conformance.spec.claims import Claim
from onnx_conformance.spec.ids import RunnerName
from onnx_conformance.workers import interpreters
from onnx_conformance.workers.roles import ROLES
from onnx_conformance.workers.settings import Settings, overlaid, read_settings

DEFAULT_RUNNERS = ("onnxruntime", "reference")
LATEST = "latest"
ENTRY_POINTS = "onnx_conformance.runners"
CREDENTIAL = re.compile("key|token|secret|pass|auth|credential|cookie|url", re.IGNORECASE)
_HERE = Path(__file__).parent
_BACKEND_ADAPTER = _HERE / "backend_adapter.py"


@dataclass(frozen=True)
class Runner:
    name: str
    folder: Path
    settings: Settings
    adapter: Path | None
    """None for a worker in another language."""
    options: dict[str, Any] = field(default_factory=dict)
    requirements: tuple[str, ...] | None = None
    """What its environment holds: pip's requirements, or npm's for a folder with a package.json."""
    is_locked: bool = False
    own_python: Path | None = None
    """The user's interpreter, to use in place of any environment."""
    is_built_in: bool = False
    lender: Runner | None = None
    """The runner whose environment has a package that this one imports, and that the suite's interpreter lacks."""
    claim: Claim = field(default_factory=Claim)
    """That of its settings, and then of the user's project and flags."""
    invocation: dict[str, str] = field(default_factory=dict)
    """How to name it again, as `runner` or as `backend`."""

    @property
    def role(self) -> str:
        return self.settings.role

    @property
    def takes_programs(self) -> bool:
        return ROLES[self.role].takes_programs

    @property
    def casts_for(self) -> str:
        """If this is the variant that casts the types which its backend lacks, the name without that variant."""
        name, variant = RunnerName.parse(self.name), self.settings.casting_variant
        others = tuple(modifier for modifier in name.modifiers if modifier != variant)
        return str(replace(name, modifiers=others)) if variant in name.modifiers else ""


def built_in() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(shipped("runners").glob("*/runner.toml"))}


def built_in_settings(runner: str) -> Settings:
    """By a name in results. Those of anyone else's runner are not at hand, and are the defaults."""
    name = RunnerName.parse(runner)
    folder = built_in().get(name.base)
    return read_settings(folder / "runner.toml", name.modifiers) if folder else Settings()


def registered() -> dict[str, Path]:
    """The runner folders that installed packages name by entry points. They are found without being imported."""
    folders = {}
    for entry in entry_points(group=ENTRY_POINTS):
        top, *inner = entry.module.split(".")
        if (spec := find_spec(top)) and spec.submodule_search_locations:
            folders[entry.name] = Path(next(iter(spec.submodule_search_locations)), *inner)
    return folders


def resolve_all(
    names: Sequence[str], backends: Sequence[str] = (), python: str | None = None, paths: Sequence[Path] = ()
) -> list[Runner]:
    """`paths` are where a backend's module is looked for, besides the current folder and `sys.path`."""
    runners = [resolve(name) for name in dict.fromkeys(names or (() if backends else DEFAULT_RUNNERS))]
    runners += [_backend(module, paths) for module in dict.fromkeys(backends)]
    for index, runner in enumerate(runners):
        if runner.name in (other.name for other in runners[:index]):
            raise InputError(
                f"Two runners are both called {runner.name!r}. Change `name` in one runner.toml."
            )
    if python is None:
        return [_where_it_is_installed(runner) for runner in runners]
    return [_on(python, runner) for runner in runners]


def _on(python: str, runner: Runner) -> Runner:
    interpreter = interpreters.named(python)
    if "==" in runner.name or runner.adapter is None:
        raise InputError(f"{runner.name} has an environment of its own, so --python cannot apply to it.")
    return replace(runner, own_python=interpreter, lender=None)


def _where_it_is_installed(runner: Runner) -> Runner:
    """In the active environment if that has what the runner needs, and otherwise beside the suite."""
    is_backend = runner.adapter == _BACKEND_ADAPTER
    paths = runner.options["paths"] if is_backend else []
    active, modules = interpreters.active(), _modules_of_the_users(runner)
    if active and modules and interpreters.has_modules(active, modules, paths):
        logging.getLogger(__name__).warning("%s runs on %s, in the active environment.", runner.name, active)
        return replace(runner, own_python=active, lender=None)
    if not is_backend:
        return runner
    module = runner.name.partition(":")[0]
    lender = _lender([f"import {module}"])
    return replace(runner, lender=lender or _lender(_sources_of(module, paths)))


def _modules_of_the_users(runner: Runner) -> list[str]:
    """What an environment must have to run a backend that the user installs. Nothing, for any other runner."""
    if runner.adapter == _BACKEND_ADAPTER:
        return [re.split("[.:]", runner.name)[0], "onnx"]
    if runner.settings.uses_installed and "==" not in runner.name:
        return [runner.settings.uses_installed, "ml_dtypes"]
    is_beside_the_suite = runner.is_built_in or runner.folder.is_relative_to(Path(sys.prefix).resolve())
    return ["numpy"] if _is_bare_folder(runner) and not is_beside_the_suite else []


def _is_bare_folder(runner: Runner) -> bool:
    """It has a Python adapter, and no environment of its own."""
    return runner.requirements is None and runner.adapter is not None and not runner.settings.command


def _lender(sources: Sequence[str]) -> Runner | None:
    """The default runner whose package these sources import, if the suite's interpreter lacks that package."""
    for runner in map(resolve, DEFAULT_RUNNERS):
        module = runner.settings.uses_installed
        is_lacking = module and runner.requirements is not None
        if is_lacking and any(re.search(rf"(?m)^(import|from) {module}\b", text) for text in sources):
            return runner
    return None


def resolve(text: str) -> Runner:
    """A name or a folder, then any `:VARIANT` and `:OPTION=VALUE`, then perhaps `==RELEASE`."""
    ours = built_in()
    name = RunnerName(text) if Path(text).exists() else RunnerName.parse(text)
    base, modifiers, release = name.base, list(name.modifiers), name.release or ""
    if name.release not in (None, LATEST):
        try:
            Version(release)
        except InvalidVersion:
            raise InputError(f"{release!r} in {text!r} is not a release number.") from None
    known = ours if base in ours else registered() | ours
    folder = known.get(base) or Path(base).expanduser()
    if folder.name == "runner.toml":
        folder = folder.parent
    if not base or not folder.is_dir():
        hint = suggestion(base, known) or " `onnx-conformance runners list` shows the names."
        raise InputError(f"There is no runner or runner folder {base!r}.{hint}")
    runner = _load(folder.resolve(), modifiers, release)
    again = replace(RunnerName.parse(runner.name), base=base if base in known else os.path.relpath(folder))
    runner = replace(
        runner, is_built_in=base in ours, claim=runner.settings.claim, invocation={"runner": str(again)}
    )
    if runner.is_built_in or not _is_bare_folder(runner):
        return runner
    assert runner.adapter is not None
    modules = (path for path in runner.adapter.parent.glob("*.py") if path.is_file())
    sources = [path.read_text("utf-8", "replace") for path in modules]
    return replace(runner, lender=_lender(sources))


def _load(folder: Path, modifiers: list[str], release: str) -> Runner:
    settings = read_settings(folder / "runner.toml", modifiers)
    options = dict(settings.options)
    for modifier in modifiers:
        options = overlaid(options, _options(settings, modifier))
    adapter: Path | None = folder / "adapter.py"
    if settings.worker:
        adapter = None
    elif settings.command:
        adapter = _HERE / "command_adapter.py"
        options["command"] = [word.replace("{runner}", str(folder)) for word in settings.command]
    elif settings.base:
        adapter = built_in()[settings.base] / "adapter.py"
    elif not (folder / "adapter.py").is_file():
        raise InputError(f"The runner folder {folder} has no adapter.py.")
    requirements, is_locked = _requirements(folder, settings), settings.locked
    if release and not _is_pinned(settings, release, requirements or ()):
        requirements, is_locked = _requirements_of_release(settings, release), False
    elif not release and settings.uses_installed and _is_importable(settings.uses_installed):
        requirements = None
    name = str(RunnerName(settings.name, tuple(_in_a_name(settings, m) for m in modifiers), release or None))
    return Runner(name, folder, settings, adapter, options, requirements, is_locked)


def _is_importable(module: str) -> bool:
    """A folder of that name, such as an uninstall leaves, is a namespace package and has no origin."""
    spec = find_spec(module)
    return spec is not None and spec.origin is not None


def _is_pinned(settings: Settings, release: str, requirements: Sequence[str]) -> bool:
    forms = (
        re.sub(r"\[.*\]", "", line) for line in settings.release if "{version}" in line
    )  # Pins have no extras.
    own = {line.replace("{version}", release) for line in forms}
    return settings.locked and bool(own) and own <= set(requirements)


def _requirements_of_release(settings: Settings, release: str) -> tuple[str, ...]:
    if not settings.release:
        raise InputError(
            f"{settings.name} cannot be had at another release: its runner.toml has no `release`."
        )
    if release == LATEST:
        return tuple(
            line.replace("=={version}", "").replace("{version}", release) for line in settings.release
        )
    requirements = tuple(line.replace("{version}", release) for line in settings.release)
    for later, extra in settings.before_release.items():
        requirements += tuple(map(str, extra)) if Version(release) < Version(later) else ()
    return requirements


def _in_a_name(settings: Settings, modifier: str) -> str:
    """A runner's name is published, and the value of an option is part of it, unless that is a credential."""
    option, is_option, _ = modifier.partition("=")
    is_secret = is_option and CREDENTIAL.search(option) and option not in settings.public_options
    return f"{option}=…" if is_secret else modifier


def _options(settings: Settings, modifier: str) -> dict[str, Any]:
    name, is_option, value = modifier.partition("=")
    table, _, key = name.partition(".")
    if is_option and key and isinstance(settings.options.get(table), dict):
        return {table: {key: value}}
    kind, known = ("option", settings.options) if is_option else ("variant", settings.variants)
    if name not in known:
        choice = f"It has: {', '.join(known)}." if known else "It has none."
        raise InputError(f"{settings.name} has no {kind} {name!r}.{suggestion(name, known)} {choice}")
    if not is_option:
        return known[name]
    default = known[name]
    try:
        parsed = value if isinstance(default, str) else json.loads(value)
    except ValueError:
        parsed = None
    if isinstance(default, dict) and not isinstance(parsed, dict):
        raise InputError(f"The option {name!r} of {settings.name} is a table. Write {name}.KEY=VALUE.")
    if type(parsed) is not type(default):
        raise InputError(f"The option {name!r} of {settings.name} takes a value like {json.dumps(default)}.")
    return {name: parsed}


def _requirements(folder: Path, settings: Settings) -> tuple[str, ...] | None:
    pip, npm = folder / settings.requirements, folder / "package.json"
    if settings.requirements != Settings.requirements and not pip.is_file():
        raise InputError(f"{folder / 'runner.toml'}: `requirements` names {pip}, which is no file.")
    try:
        if pip.exists():
            return tuple(pip.read_text(encoding="utf-8-sig").splitlines())
        if npm.exists():
            packages = json.loads(npm.read_bytes()).get("dependencies", {})
            return tuple(f"{name}@{version}" for name, version in packages.items())
    except (ValueError, AttributeError) as error:
        raise InputError(
            f"Cannot read {pip if pip.exists() else npm}, which must be UTF-8: {error}"
        ) from error
    return None


def _backend(module: str, paths: Sequence[Path]) -> Runner:
    if not re.fullmatch(r"\w+(\.\w+)*(:\w+)?", module):
        raise InputError(f"{module!r} is not the name of a module, such as mypackage.backend.")
    search = list(dict.fromkeys([str(Path.cwd()), *map(str, paths)]))
    options = {"module": module, "paths": search}
    settings = Settings(module, "runtime", public_options=list(options))
    return Runner(module, Path.cwd(), settings, _BACKEND_ADAPTER, options, invocation={"backend": module})


def _sources_of(module: str, search: list[str]) -> list[str]:
    """The text of a module and of the packages above it. Only a worker imports a backend, which might crash."""
    top, *inner = module.split(".")
    spec = PathFinder.find_spec(top, search) or find_spec(top)
    if spec is None:
        raise InputError(
            f"There is no module {top!r} in the current folder or in {sys.executable}. Activate the "
            "environment that has it and onnx, or name that one's interpreter with --python."
        )
    sources = [_source(spec)]
    for part in inner:
        if (inside := PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))) is None:
            if part in sources[-1] or "import *" in sources[-1]:
                break  # It may be an attribute, which only importing can tell.
            raise InputError(f"There is no module {module!r}: {spec.name} has no {part!r}.")
        spec = inside
        sources.append(_source(spec))
    return sources


def _source(spec: ModuleSpec) -> str:
    return Path(spec.origin).read_text("utf-8", "replace") if spec.has_location and spec.origin else ""
