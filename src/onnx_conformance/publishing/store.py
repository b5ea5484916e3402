"""The folder of published results. At every moment of a write, each verdict is in one of its files."""

from __future__ import annotations

import fcntl
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from onnx_conformance.analysis.table import Results, merge_compactly
from onnx_conformance.results import journal, snapshot
from onnx_conformance.results.headers import Header
from onnx_conformance.results.history import read_history, write_history
from onnx_conformance.results.sheets import Sheet
from onnx_conformance.spec.ids import RunnerName
from onnx_conformance.workers.disclosure import WITHHELD
from onnx_conformance.workers.runners import built_in

RELEASES = "releases"
Key = tuple[str, str]
"""A runner, and its release with any reduced precision."""


def key_of(sheet: Sheet) -> Key:
    return sheet.latest.runner, sheet.latest.build


def shelved_in(folders: Sequence[Path]) -> Iterator[Results]:
    """The results in their `releases/`, a file at a time."""
    for path in (
        path for folder in folders for path in sorted(folder.glob(f"{RELEASES}/*{snapshot.SUFFIX}"))
    ):
        yield merge_compactly(snapshot.read_snapshot(path))


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.history = read_history(folder)
        self.shown: dict[Key, list[Sheet]] = defaultdict(list)
        """The snapshot."""
        self.shelved: dict[Key, list[Sheet]] = {}
        """The files in `releases/` that are to be rewritten."""
        if (folder / snapshot.NAME).exists():
            for sheet in snapshot.read_snapshot(folder / snapshot.NAME):
                self.shown[key_of(sheet)].append(sheet)

    def shelf(self, key: Key) -> Path:
        return self.folder / RELEASES / f"{journal.stem('-'.join(key))[:200]}{snapshot.SUFFIX}"

    def _on_disk(self, key: Key) -> list[Sheet]:
        return snapshot.read_snapshot(self.shelf(key)) if self.shelf(key).exists() else []

    def not_shown(self, key: Key) -> list[Sheet]:
        return (
            self.shelved[key] if key in self.shelved else [s for s in self._on_disk(key) if key_of(s) == key]
        )

    def save(self) -> None:
        """The history goes before the snapshot, because the changes can be found again only from the old one."""
        on_disk = {key: self._on_disk(key) for key in self.shelved}
        for key, sheets in self.shelved.items():
            self._shelve(key, [*on_disk[key], *sheets])
        write_history(self.history, self.folder)
        _write([sheet for sheets in self.shown.values() for sheet in sheets], self.folder / snapshot.NAME)
        for key, sheets in self.shelved.items():
            if on_disk[key]:
                namesakes = [sheet for sheet in on_disk[key] if key_of(sheet) != key]
                self._shelve(key, [*namesakes, *sheets])

    def _shelve(self, key: Key, sheets: Sequence[Sheet]) -> None:
        if sheets:
            self.shelf(key).parent.mkdir(exist_ok=True)
            _write(sheets, self.shelf(key))
        else:
            self.shelf(key).unlink(missing_ok=True)


@contextmanager
def opened(folder: Path) -> Iterator[Store]:
    """Another publication to the folder waits for this one."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield Store(folder)
    finally:
        os.close(descriptor)


def _write(sheets: Sequence[Sheet], path: Path) -> None:
    ours = built_in()

    def public(header: Header) -> Header:
        """Format 1 recorded the values of all options."""
        options = header.options
        if header.format == 1 and RunnerName.parse(header.runner).base not in ours:
            options = {
                name: value if isinstance(value, bool) else WITHHELD for name, value in options.items()
            }
        return replace(header, options=options, options_digest="", invocation={})

    snapshot.write_snapshot(
        [replace(sheet, headers=list(map(public, sheet.headers))) for sheet in sheets], path
    )
