"""Journals: a header and then a row a line, in JSON, appended to by one writer and gzipped when complete."""

from __future__ import annotations

import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import MISSING, asdict, fields, replace
from io import BufferedIOBase
from pathlib import Path
from shutil import copyfileobj
from sys import intern
from typing import Any

from onnx_conformance.errors import InputError
from onnx_conformance.results import migration, verdicts
from onnx_conformance.results.headers import Header
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict

FORMAT = 2
OPEN, COMPLETE = ".jsonl", ".jsonl.gz"

_KINDS = {"str": str, "int": int, "bool": bool, "dict": dict, "list": list}
_HEADER_KINDS = {f.name: _KINDS[str(f.type).partition("[")[0]] for f in fields(Header)}
_HEADER_NEEDS = {f.name for f in fields(Header) if f.default is MISSING and f.default_factory is MISSING}
_ROW_KINDS: dict[str, type] = {
    **dict.fromkeys(["case", "message", "requirement", "digest", "special", *verdicts.FIELDS], str),
    **dict.fromkeys(["may_refuse", "beyond_core", "inapplicable", "depends_on_cpu"], bool),
    **dict.fromkeys(["types", "details"], dict),
}


def stem(runner: str, shard: str = "") -> str:
    name = re.sub(r"[^\w.=+-]", "_", runner.replace(":", "+"))
    return f"{name}.shard-{shard.replace('/', '-of-')}" if shard else name


def is_journal(path: Path) -> bool:
    """Whether it starts as one. A user may keep other JSON Lines in the same folder."""
    try:
        _, first = next(_lines(path))
    except (InputError, StopIteration):
        return False
    return first.keys() >= {"format", "runner", "cases"}


def read_journal(path: Path) -> tuple[Header, Iterator[Row]]:
    lines = _lines(path)
    first = next(lines, None)
    if first is None or not isinstance(first[1].get("format"), int):
        raise InputError(f"{path} is not a journal: it does not start with a header.")
    if first[1]["format"] > FORMAT:
        raise InputError(f"{path} has format {first[1]['format']}, which needs a newer onnx-conformance.")
    header = parse_header(path, first[1])
    return header, _rows(path, header, lines)


def parse_header(path: Path, record: dict[str, Any]) -> Header:
    """Fields that a later release adds are passed over."""
    _check(record, _HEADER_KINDS, _HEADER_NEEDS, path, 1)
    header = Header(**{name: value for name, value in record.items() if name in _HEADER_KINDS})
    return migration.upgraded(header) if header.format == 1 else header


def _rows(path: Path, header: Header, lines: Iterator[tuple[int, dict[str, Any]]]) -> Iterator[Row]:
    """Most verdicts and texts come many times, so one copy of each is kept."""
    known: dict[str, Verdict] = {}
    for number, record in lines:
        _check(record, _ROW_KINDS, {"case", "status"}, path, number)
        take = record.pop
        case = intern(take("case"))
        about = {
            "requirement": intern(take("requirement", "")),
            "digest": intern(take("digest", "")),
            "special": intern(take("special", "")),
            "types": take("types", {}),
            "may_refuse": take("may_refuse", False),
            "beyond_core": take("beyond_core", False),
            "inapplicable": take("inapplicable", False),
        }
        if header.format == 1:
            record["depends_on_cpu"] = migration.depends_on_cpu(case, header.role)
        key = repr(record)
        if key not in known:
            try:
                known[key] = _verdict(record, header)
            except ValueError as error:
                raise InputError(f"{path} is damaged (line {number}: {error}).") from error
        yield Row(case, known[key], **about)


def _verdict(record: dict[str, Any], header: Header) -> Verdict:
    cpu = record.get("cpu", header.cpu) if record.get("depends_on_cpu") else ""
    if header.format == 1:
        status, message = Status(record["status"]), record.get("message", "")
        return migration.verdict_of(status, message, record.get("details", {}), header.role, cpu)
    return Verdict.of_record(record | {"cpu": cpu})


def _record(row: Row, header: Header) -> dict[str, Any]:
    """`message` is there for people and other programs. It is not read back."""
    record = {"case": row.case, **row.verdict.record(), "message": row.message, **vars(row)}
    record |= {"verdict": None, "depends_on_cpu": bool(row.verdict.cpu)}
    if row.verdict.cpu == header.cpu:
        record["cpu"] = None
    return {name: value for name, value in record.items() if value}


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


def _check(record: dict[str, Any], kinds: Mapping[str, type], needs: set[str], path: Path, line: int) -> None:
    for name, value in record.items():
        if not isinstance(value, kinds.get(name, object)):
            raise InputError(f"{path} is damaged (line {line}: {name} cannot be {value!r}).")
    if not record.keys() >= needs:
        raise InputError(f"{path} is damaged (line {line}: it has no {min(needs - record.keys())}).")


class JournalWriter:
    """Starts `base.jsonl` with a header and any earlier rows. The file is valid at every moment."""

    def __init__(self, base: Path, header: Header, rows: Iterable[Row] = ()) -> None:
        self._open, self._complete = Path(f"{base}{OPEN}"), Path(f"{base}{COMPLETE}")
        self._draft = Path(f"{base}.draft")
        self._header = replace(header, format=FORMAT)
        self._file = self._draft.open("w", encoding="ascii")
        self._file.write(json.dumps(asdict(self._header)) + "\n")
        self.append(rows)
        self._draft.replace(self._open)
        self._complete.unlink(missing_ok=True)

    def append(self, rows: Iterable[Row]) -> None:
        self._file.writelines(json.dumps(_record(row, self._header)) + "\n" for row in rows)
        self._file.flush()

    def close(self) -> None:
        self._file.close()

    def complete(self) -> None:
        self.close()
        with self._open.open("rb") as plain, gzip.open(self._draft, "wb", 6) as packed:
            copyfileobj(plain, packed)
        self._draft.replace(self._complete)
        self._open.unlink()
