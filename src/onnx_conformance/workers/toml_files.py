"""The TOML files that users write."""

import shutil
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from onnx_conformance.errors import InputError


def read_toml(path: Path) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except TOMLKitError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error


def write_toml(document: tomlkit.TOMLDocument, path: Path) -> None:
    """The file is whole at every moment, keeps its permissions, and stays a link if it is one."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{target.name}.draft")
    draft.write_text(document.as_string(), encoding="utf-8", newline="")
    if target.exists():
        shutil.copymode(target, draft)
    draft.replace(target)
