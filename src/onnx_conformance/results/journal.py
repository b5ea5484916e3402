"""Journals: a header and then a row a line, in JSON, appended to by one writer and gzipped when complete."""

from __future__ import annotations

import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from io import BufferedIOBase
from pathlib import Path
from shutil import copyfileobj
from typing import Any, TypeVar

from onnx_conformance.errors import InputError
from onnx_conformance.results.rows import Row, Status

FORMAT = 1
OPEN, COMPLETE = ".jsonl", ".jsonl.gz"

_T = TypeVar("_T", "Header", Row)


@dataclass(frozen=True)
class Header:
    format: int
    started: str
    suite: str
    """The version of this package."""
    onnx: str
    machine: dict[str, Any]
    runner: str
    role: str
    ranked: bool
    versions: dict[str, str]
    """What the adapter reports, with the backend itself first."""
    options: dict[str, Any]
    problem: str
    """Why the runner could not be started, if it could not."""
    profile: str
    queries: list[str]
    shard: str
    cases: list[str]
    """The plan. A case that is here and has no row was not run."""


def stem(runner: str, shard: str = "") -> str:
    name = re.sub(r"[^\w.=+-]", "_", runner.replace(":", "+"))
    return f"{name}.shard-{shard.replace('/', '-of-')}" if shard else name


def find_journals(runs: Sequence[Path]) -> list[Path]:
    """The journals that are named, and those in the folders that are."""
    found = []
    for run in runs:
        if not run.exists():
            raise InputError(f"{run} does not exist.")
        inside = sorted([*run.glob(f"*{OPEN}"), *run.glob(f"*{COMPLETE}")]) if run.is_dir() else [run]
        if not inside:
            raise InputError(f"{run} holds no results: it has no *{OPEN} or *{COMPLETE} file.")
        found += inside
    return found


def read_journal(path: Path) -> tuple[Header, Iterator[Row]]:
    lines = _lines(path)
    first = next(lines, None)
    if first is None or not isinstance(first[1].get("format"), int):
        raise InputError(f"{path} is not a journal: it does not start with a header.")
    if first[1]["format"] > FORMAT:
        raise InputError(f"{path} has format {first[1]['format']}, which needs a newer onnx-conformance.")
    return _parse(Header, path, *first), (_parse(Row, path, *line) for line in lines)


def _lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    number = 0
    try:
        file: BufferedIOBase = gzip.open(path) if path.suffix == ".gz" else path.open("rb")  # noqa: SIM115
        with file:
            for number, line in enumerate(file, 1):
                if not line.strip():
                    continue
                try:
                    record = json.loads(line)
                except ValueError:
                    if number > 1 and not line.endswith(b"\n") and path.suffix != ".gz":
                        return  # The writer was killed in the middle of this line.
                    raise
                if not isinstance(record, dict):
                    raise ValueError("not a JSON object")
                yield number, record
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(
            f"{path} is damaged or is not a journal (line {max(number, 1)}: {error})."
        ) from error


_KINDS = {"str": str, "Status": str, "int": int, "bool": bool, "dict": dict, "list": list}
_FIELDS = {
    kind: {f.name: _KINDS[str(f.type).partition("[")[0]] for f in fields(kind)} for kind in (Header, Row)
}


def _parse(kind: type[_T], path: Path, number: int, record: dict[str, Any]) -> _T:
    # Fields that a later release adds are passed over.
    known = {name: value for name, value in record.items() if name in _FIELDS[kind]}
    try:
        for name, value in known.items():
            if not isinstance(value, _FIELDS[kind][name]):
                raise ValueError(f"{name} cannot be {value!r}")
        if "status" in known:
            known["status"] = Status(known["status"])
        return kind(**known)
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged (line {number}: {error}).") from error


class JournalWriter:
    """Starts `base.jsonl` with a header and any earlier rows. The file is valid at every moment."""

    def __init__(self, base: Path, header: Header, rows: Iterable[Row] = ()) -> None:
        self._open, self._complete = Path(f"{base}{OPEN}"), Path(f"{base}{COMPLETE}")
        self._draft = Path(f"{base}.draft")
        self._file = self._draft.open("w", encoding="ascii")
        self._file.write(json.dumps(asdict(header)) + "\n")
        self.append(rows)
        self._draft.replace(self._open)
        self._complete.unlink(missing_ok=True)

    def append(self, rows: Iterable[Row]) -> None:
        self._file.writelines(json.dumps({k: v for k, v in vars(row).items() if v}) + "\n" for row in rows)
        self._file.flush()

    def close(self) -> None:
        self._file.close()

    def complete(self) -> None:
        self.close()
        with self._open.open("rb") as plain, gzip.open(self._draft, "wb", 6) as packed:
            copyfileobj(plain, packed)
        self._draft.replace(self._complete)
        self._open.unlink()
