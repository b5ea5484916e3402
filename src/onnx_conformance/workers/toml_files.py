"""The TOML files that users write."""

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
