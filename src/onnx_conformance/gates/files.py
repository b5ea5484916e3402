"""The file of expectations: reading it, and editing it with what a person wrote left in place."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Comment, Null, Table, Whitespace

from onnx_conformance.cases.case import PROFILES
from onnx_conformance.cases.queries import Query
from onnx_conformance.errors import InputError, suggestion
from onnx_conformance.gates.expectations import FLAKY_CRASHES, Entries, Entry, Expectations
from onnx_conformance.results.verdicts import SCORED, Status
from onnx_conformance.workers.toml_files import read_toml, write_toml

FORMAT = 1
_HEADING = (
    "# Known ONNX conformance failures. `--onnx-update-expectations` rewrites them and keeps each `reason`.\n"
)
_KEYS = ["status", "reason", "profile"]
_STATUSES = [status.value for status in (*SCORED, Status.HARNESS_ERROR)]


def table_name(runner: str, cpu: str = "") -> str:
    return f"{runner}@{cpu}" if cpu else runner


@dataclass(frozen=True)
class ExpectationsFile:
    path: Path
    document: tomlkit.TOMLDocument

    @classmethod
    def new(cls, path: Path) -> ExpectationsFile:
        return cls(path, tomlkit.parse(f"{_HEADING}format = {FORMAT}\n"))

    @classmethod
    def read(cls, path: Path) -> ExpectationsFile:
        file = cls(path, read_toml(path))
        tables = file.document.unwrap()
        form = tables.pop("format", FORMAT)
        if not isinstance(form, int):
            raise InputError(f"{path}: `format` must be a whole number, not {form!r}.")
        if form > FORMAT:
            raise InputError(f"{path} has format {form!r}, and this onnx-conformance reads format {FORMAT}.")
        for name, table in tables.items():
            if not isinstance(table, dict) or "status" in table:
                raise InputError(
                    f"{path}: {name!r} must stand below the name of a runner, such as [onnxruntime]."
                )
            file.entries(name)
        return file

    def of(self, runner: str, update_command: str = "") -> Expectations:
        parts = (name.rpartition("@") for name in self.document)
        by_cpu = {
            cpu: Entries(self.entries(table_name(runner, cpu))) for name, _, cpu in parts if name == runner
        }
        allows_flaky_crashes = bool(self._values(runner).get(FLAKY_CRASHES))
        return Expectations(
            Entries(self.entries(runner)), by_cpu, allows_flaky_crashes, self.path, update_command
        )

    def _values(self, name: str) -> dict[str, Any]:
        return self.document[name].unwrap() if name in self.document else {}

    def entries(self, name: str) -> list[Entry]:
        values, place = self._values(name), f"{self.path}, [{name}]"
        if not isinstance(values.pop(FLAKY_CRASHES, False), bool):
            raise InputError(f"{place}: `{FLAKY_CRASHES}` must be true or false.")
        return [_entry(place, query, value) for query, value in values.items()]

    def annotated_entries(self, name: str) -> list[Entry]:
        """With the comments above each entry and on its line as part of its reason."""
        annotated = []
        above = {
            query: [_words(item) for _, item in own] for query, own in self._comments_above(name).items()
        }
        for entry in self.entries(name):
            notes = [entry.reason, *above.get(entry.query, []), _words(self.table(name)[entry.query])]
            annotated.append(replace(entry, reason=" ".join(filter(None, notes))))
        return annotated

    def table(self, name: str) -> Any:
        """It is made if it is not there."""
        return self.document.setdefault(name, tomlkit.table())

    def edit(self, name: str, removed: Collection[str], added: Sequence[Entry]) -> None:
        """A removed entry takes its comments along. Those that close the table introduce the next, and stay last."""
        table, body = self.table(name), self._body(name)
        for query, comments in self._comments_above(name).items():
            for place, _ in comments if query in removed else ():
                body[place] = (None, Null())
        for query in removed:
            del table[query]
        closing = []
        for place, (key, item) in reversed(list(enumerate(body))):
            if key is not None:
                break
            if isinstance(item, Comment | Whitespace):
                closing.append(item)
                body[place] = (None, Null())
        for entry in added:
            table[entry.query] = _as_toml(entry)
        body.extend((None, item) for item in reversed(closing))

    def _body(self, name: str) -> list[Any]:
        """The table's lines. One that is spread over the file has none to go by."""
        table = self.document.get(name)
        return table.value.body if isinstance(table, Table) else []

    def _comments_above(self, name: str) -> dict[str, list[tuple[int, Comment]]]:
        found, comments = {}, []
        for place, (key, item) in enumerate(self._body(name)):
            if isinstance(item, Comment):
                comments.append((place, item))
            elif not isinstance(item, Null):
                if key is not None:
                    found[key.key] = comments
                comments = []
        return found

    def save(self) -> None:
        write_toml(self.document, self.path)


def _words(item: Any) -> str:
    trivia = getattr(item, "trivia", None)
    return trivia.comment.lstrip("# ").rstrip() if trivia else ""


def _entry(place: str, query: str, value: Any) -> Entry:
    settings = value if isinstance(value, dict) else {"status": value}
    place = f"{place}, {query!r}"
    if unknown := sorted(settings.keys() - set(_KEYS)):
        hint = suggestion(unknown[0], _KEYS) or " A runner's name with a dot in it needs quotes."
        raise InputError(f"{place}: an entry has `status`, `reason` and `profile`, not {unknown[0]!r}.{hint}")
    given = settings.get("status", [])
    names = given if isinstance(given, list) else [given]
    if not names:
        raise InputError(f"{place} has no status.")
    profile = settings.get("profile", "full")
    for word, allowed in [*((name, _STATUSES) for name in names), (profile, list(PROFILES))]:
        if word not in allowed:
            raise InputError(
                f"{place}: {word!r} is none of {', '.join(allowed)}.{suggestion(str(word), allowed)}"
            )
    try:
        Query(query)
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
    return Entry(query, frozenset(map(Status, names)), str(settings.get("reason", "")), profile)


def _as_toml(entry: Entry) -> object:
    names = [status.value for status in Status if status in entry.statuses]
    settings: dict[str, object] = {"status": names[0] if len(names) == 1 else names}
    if entry.profile != "full":
        settings["profile"] = entry.profile
    if entry.reason:
        settings["reason"] = entry.reason
    if len(settings) == 1:
        return settings["status"]
    table = tomlkit.inline_table()
    table.update(settings)
    return table
