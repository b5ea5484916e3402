"""Where the data that ships with the package lies, and where a project has its settings."""

from importlib.util import find_spec
from pathlib import Path

SUITES = "onnx_conformance.suites"
TABLE = "onnx-conformance"


def shipped(folder: str) -> Path:
    """One of runners/, reports/ and site/, which are siblings of suites/ in a checkout and in a wheel."""
    spec = find_spec(SUITES)
    assert spec is not None
    assert spec.origin is not None
    return Path(spec.origin).parent.parent / folder


def nearest_pyproject(folder: Path) -> Path | None:
    paths = (place / "pyproject.toml" for place in (folder, *folder.parents))
    return next((path for path in paths if path.is_file()), None)


def project_file(folder: Path) -> Path | None:
    """The nearest pyproject.toml, if it names us. Anyone else's is not ours to parse."""
    path = nearest_pyproject(folder)
    return path if path and TABLE.encode() in path.read_bytes() else None
