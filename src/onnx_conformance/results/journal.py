"""Journals: a header and then a row a line, in JSON, appended to by one writer and gzipped when complete."""

from __future__ import annotations

import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator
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


def read_journal(path: Path) -> tuple[Header, Iterator[Row]]:
    header, records = read_records(path)
    return header, (Row(**{**_known(Row, record), "status": Status(record["status"])}) for record in records)


def read_records(path: Path) -> tuple[Header, Iterator[dict[str, Any]]]:
    """The rows as checked dicts, which cost less than `Row`s."""
    lines = _lines(path)
    first = next(lines, None)
    if first is None or not isinstance(first[1].get("format"), int):
        raise InputError(f"{path} is not a journal: it does not start with a header.")
    if first[1]["format"] > FORMAT:
        raise InputError(f"{path} has format {first[1]['format']}, which needs a newer onnx-conformance.")
    return parse_header(path, first[1]), (_checked(Row, path, *line) for line in lines)


def parse_header(path: Path, record: dict[str, Any]) -> Header:
    return Header(**_known(Header, _checked(Header, path, 1, record)))


def _lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    number = 0
    try:
        file: BufferedIOBase = gzip.open(path) if path.suffix == ".gz" else path.open("rb")  # noqa: SIM115
        with file:
            for number, line in enumerate(file, 1):
                if not line.strip():
                    continue
                try:
                    record = json.loads(line.decode())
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
_REQUIRED = {Header: _FIELDS[Header].keys(), Row: {"case", "status"}}
_STATUSES = {status.value for status in Status}


def _known(kind: type[_T], record: dict[str, Any]) -> dict[str, Any]:
    """Fields that a later release adds are passed over."""
    return {name: value for name, value in record.items() if name in _FIELDS[kind]}


def _checked(kind: type[_T], path: Path, number: int, record: dict[str, Any]) -> dict[str, Any]:
    kinds = _FIELDS[kind]
    for name, value in record.items():
        if not isinstance(value, kinds.get(name, object)) or (name == "status" and value not in _STATUSES):
            raise InputError(f"{path} is damaged (line {number}: {name} cannot be {value!r}).")
    if not record.keys() >= _REQUIRED[kind]:
        raise InputError(
            f"{path} is damaged (line {number}: it has no {min(_REQUIRED[kind] - record.keys())})."
        )
    return record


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
