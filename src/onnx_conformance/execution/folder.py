"""The folder of a run: who may write a runner's journal there, and what becomes of its earlier results."""

from __future__ import annotations

import glob
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from enum import Enum, auto
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock, Timeout

from onnx_conformance.errors import InputError
from onnx_conformance.results import journal
from onnx_conformance.results.headers import Header


class Earlier(Enum):
    """What to do with a runner's results that are already in the folder."""

    REFUSE = auto()
    RESUME = auto()
    REPLACE = auto()
    SET_ASIDE = auto()


def journals_at(base: Path) -> list[Path]:
    paths = (Path(f"{base}{suffix}") for suffix in (journal.COMPLETE, journal.OPEN))
    return [path for path in paths if path.exists()]


def _lock(base: Path) -> FileLock:
    return FileLock(base.with_name(f".{base.name}.lock"))


@contextmanager
def claim(base: Path, runner: str, earlier: Earlier) -> Iterator[None]:
    """Be the only writer of a journal."""
    lock, folder = _lock(base), base.parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is writing the results of {runner} to {folder}.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    try:
        for path in journals_at(base):
            if not journal.is_journal(path):
                raise InputError(
                    f"{path} is in the way, and is not a journal. Move it, or choose another --out."
                )
            if earlier is Earlier.REFUSE:
                raise InputError(
                    f"{folder} already has results of {runner}. "
                    "Finish them with --resume, replace them with --overwrite, or choose another --out."
                )
        yield
    finally:
        lock.release()


def results_of(runner: str, folder: Path) -> dict[Path, Header]:
    """A runner's journals, in any sharding."""
    paths = sorted(folder.glob(f"{glob.escape(journal.stem(runner))}.*"))
    candidates = [path for path in paths if path.name.endswith((journal.OPEN, journal.COMPLETE))]
    headers = {path: journal.read_journal(path)[0] for path in candidates if journal.is_journal(path)}
    return {path: header for path, header in headers.items() if header.runner == runner}


def clear_other_shards(folder: Path, header: Header, earlier: Earlier) -> None:
    """Of the runner's other journals, only the other shards of this same run stay."""
    for path, other in results_of(header.runner, folder).items():
        if other.shard != header.shard and not _are_of_one_run(header, other):
            # One that is being written belongs to a run that is not earlier.
            with (
                suppress(Timeout),
                _lock(folder / journal.stem(other.runner, other.shard)).acquire(timeout=0),
            ):
                if earlier is Earlier.SET_ASIDE:
                    set_aside(path)
                else:
                    path.unlink(missing_ok=True)


def _are_of_one_run(one: Header, other: Header) -> bool:
    def run_of(header: Header) -> tuple[object, ...]:
        return header.shard.partition("/")[2], header.profile, header.queries

    return run_of(one) == run_of(other) and (
        one.versions == other.versions or bool(one.problem or other.problem)
    )


def set_aside(path: Path) -> None:
    shelf = path.parent / "earlier"
    shelf.mkdir(exist_ok=True)
    written = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    path.rename(Path(mkdtemp(prefix=f"{written:%Y-%m-%d-%H%M%S}-", dir=shelf)) / path.name)
