"""Where built cases are kept between runs: an SQLite file for each fingerprint, of entries that never change.

The cache only saves time. Whatever goes wrong with it, the caller finds no entry and builds its own.
"""

from __future__ import annotations

import atexit
import os
import shutil
import sqlite3
import time
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from onnx_conformance.cases.fingerprint import Fingerprint, fingerprint
from onnx_conformance.errors import InputError
from onnx_conformance.workers.environments import cache_folder

LIMIT = "ONNX_CONFORMANCE_CASE_CACHE_MB"
_DEFAULT_MEGABYTES = 2000
_SAVING_SECONDS = 1.0
_PATIENCE_SECONDS = 5.0
_PAGE = 4096
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def folder() -> Path:
    return cache_folder().with_name("cases")


def limit() -> int:
    """The bytes that the folder may hold."""
    megabytes = os.environ.get(LIMIT) or str(_DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        raise InputError(f"{LIMIT} must be a whole number, not {megabytes!r}.")
    return int(megabytes) << 20


def sizes() -> dict[Path, int]:
    """Of each fingerprint's file, the last used first."""
    found = []
    for path in folder().glob("*.sqlite"):
        with suppress(FileNotFoundError):  # Another run has just evicted it.
            found.append((path.stat(), path))
    return {path: status.st_size for status, path in sorted(found, key=lambda pair: -pair[0].st_mtime_ns)}


def remove(path: Path) -> None:
    """A run that has it open reads on, and stops writing."""
    for name in (path, Path(f"{path}-journal")):
        name.unlink(missing_ok=True)


class Cache:
    def __init__(self, made_from: Fingerprint, room: int) -> None:
        """Raises OSError or sqlite3.Error."""
        self._made_from, self._room = made_from, room
        self._path = folder() / f"{made_from.key}.sqlite"
        self._unsaved: dict[str, bytes] = {}
        self._saved_at = time.monotonic()
        self._is_readable = self._is_writable = True
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # A file that cannot be written to is still of use.
            os.utime(self._path)
        self._database = sqlite3.connect(self._path, _PATIENCE_SECONDS, check_same_thread=False)
        # The run's own results must still fit on the disk.
        room = min(room, self._path.stat().st_size + shutil.disk_usage(folder()).free // 2)
        try:
            # Without syncing, a kill still does no harm, and a power cut leaves what the checksums find.
            self._database.executescript(
                f"PRAGMA trusted_schema = OFF; PRAGMA synchronous = OFF; PRAGMA page_size = {_PAGE};"
                f"PRAGMA max_page_count = {max(room // _PAGE, 1)};"
                "CREATE TABLE IF NOT EXISTS entries (name TEXT PRIMARY KEY, checksum INTEGER, content BLOB)"
            )
        except sqlite3.Error as error:
            self._is_readable = False
            self._stop_writing(error)

    def get(self, name: str) -> bytes | None:
        if not self._is_readable:
            return None
        try:
            query = "SELECT checksum, CAST(content AS BLOB) FROM entries WHERE name = ?"
            rows = self._database.execute(query, (name,)).fetchall()
        except sqlite3.Error as error:
            self._is_readable = False
            self._stop_writing(error)
            return None
        for checksum, content in rows:
            if content is not None and checksum == self._checksum(name, content):
                return content
        return self._unsaved.get(name)

    def put(self, name: str, content: bytes) -> None:
        if self._is_writable:
            self._unsaved[name] = content
            if time.monotonic() > self._saved_at + _SAVING_SECONDS:
                self.save()

    def save(self) -> None:
        entries, self._unsaved = self._unsaved, {}
        if not entries:
            return
        self._is_writable = self._is_writable and self._made_from.still_holds()
        if self._is_writable:
            rows = [(name, self._checksum(name, content), content) for name, content in entries.items()]
            try:
                with self._database:
                    self._database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
            except sqlite3.Error as error:
                self._stop_writing(error)
            with suppress(OSError):
                self._evict_others()
        self._saved_at = time.monotonic()

    def _checksum(self, name: str, content: bytes) -> int:
        """It also tells an entry that has come to lie under another name or key."""
        return zlib.crc32(content, zlib.crc32(f"{self._made_from.key} {name}".encode()))

    def _stop_writing(self, error: sqlite3.Error) -> None:
        """A damaged file makes way for the next run's. A full or a busy one stays."""
        self._is_writable = False
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
            with suppress(OSError):
                remove(self._path)

    def _evict_others(self) -> None:
        others = sizes()
        room = self._room - others.pop(self._path, 0)
        for path, size in others.items():
            if (room := room - size) < 0:
                remove(path)


@cache
def opened() -> Cache | None:
    """This process's cache, unless it is turned off or cannot be had."""
    with suppress(OSError, ImportError, sqlite3.Error):
        if (room := limit()) and (made_from := fingerprint()):
            own = Cache(made_from, room)
            atexit.register(own.save)
            return own
    return None
