"""Where a site may go."""

from pathlib import Path

from onnx_conformance.errors import InputError

MATRIX_DATA, MATRIX_START = "data/matrix.js", "const MATRIX = "
"""The first file of a site to be written, by which a folder is known to hold one."""


def require_free_for_a_site(folder: Path, advice: str) -> None:
    """It must be empty or hold a site of ours. What a web host keeps beside the pages does not count."""
    mark = folder / MATRIX_DATA
    if not folder.exists() or (mark.is_file() and mark.read_bytes().startswith(MATRIX_START.encode())):
        return
    if others := sorted(p.name for p in folder.iterdir() if not p.name.startswith(".") and p.name != "CNAME"):
        raise InputError(f"{folder} has files that are not a site of ours, such as {others[0]}. {advice}")
