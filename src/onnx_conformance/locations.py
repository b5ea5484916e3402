"""Where the data that ships with the package lies."""

from importlib.util import find_spec
from pathlib import Path

SUITES = "onnx_conformance.suites"


def shipped(folder: str) -> Path:
    """One of runners/, reports/ and site/, which are siblings of suites/ in a checkout and in a wheel."""
    spec = find_spec(SUITES)
    assert spec is not None
    assert spec.origin is not None
    return Path(spec.origin).parent.parent / folder
