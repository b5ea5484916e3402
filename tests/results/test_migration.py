"""Results of format 1 had their stage, flakiness, open points and casts inside the message."""

import json
import lzma

import pytest

from onnx_conformance.analysis.table import load, read_sheets
from onnx_conformance.results import snapshot
from onnx_conformance.results.journal import JournalWriter, read_journal
from onnx_conformance.results.verdicts import Stage, Status, Verdict

CASE = "operators/Abs/v13/int8/basic"
VNNI = {"architecture": "x86_64", "features": ["AVX2", "AVX512VNNI"]}
NO_VNNI = {"architecture": "x86_64", "features": ["AVX2"]}
DIED = "The worker died: signal SIGSEGV"


def header(role="runtime", runner="r", machine=None):
    names = {"suite": "0.1.0", "onnx": "1.24.0", "runner": runner, "role": role, "versions": {"r": "2"}}
    plan = {"profile": "core", "queries": [], "shard": "", "cases": []}
    rest = {"machine": machine or {}, "ranked": True, "options": {}, "problem": ""}
    return {"format": 1, "started": "2026-12-25T00:00:00+00:00", **names, **plan, **rest}


def as_journal(folder, headers, case, status, message):
    row = {"case": case, "status": status, "message": message}
    (folder / "r.jsonl").write_text(f"{json.dumps(headers[0])}\n{json.dumps(row)}\n")


def as_snapshot(folder, headers, case, status, message):
    cases = {"case": [case], "digest": ["1"], "may_refuse": [0], "beyond_core": [0]}
    cases |= {"types": [-1], "requirement": [-1], "traits": [-1]}
    letter = "o" if status == "unspecified" else status[0]
    runner = {"headers": headers, "steps": [0], "status": letter, "message": [0], "details": [-1]}
    document = {"format": 1, "cases": cases, "texts": [message], "runners": [runner]}
    (folder / snapshot.NAME).write_bytes(lzma.compress(json.dumps(document).encode()))


MESSAGES = [
    ("exporter", "values: output 0: off", Verdict(Status.WRONG, "output 0: off", Stage.VALUES)),
    ("transformer", "transform: Boom", Verdict(Status.ERROR, "Boom", Stage.TRANSFORM)),
    ("runtime", "values: are not mine", Verdict(Status.ERROR, "values: are not mine")),
    ("runtime", "Bad\nFlaky: network", Verdict(Status.ERROR, "Bad\nFlaky: network")),
    (
        "importer",
        "C[0]: off\nCasts uint64 to int64.",
        Verdict(Status.WRONG, "C[0]: off", casts="uint64 to int64"),
    ),
    ("runtime", "Flaky: it was wrong the first time.", Verdict(Status.PASS, flaky=Status.WRONG)),
    (
        "runtime",
        f"Off\nFlaky: a worker that had run other cases crashed here ({DIED}).",
        Verdict(Status.WRONG, "Off", flaky=Status.CRASH, flaky_reason=DIED),
    ),
    (
        "runtime",
        "Open: ties.\nReturns 1",
        Verdict(Status.UNSPECIFIED, "Returns 1", open_points="ties", behaviour=Status.PASS),
    ),
    (
        "transformer",
        "Open: ties.\nerror: transform: Boom",
        Verdict(Status.UNSPECIFIED, "Boom", Stage.TRANSFORM, "ties", Status.ERROR),
    ),
    ("runtime", "Open: ties.", Verdict(Status.UNSPECIFIED, open_points="ties")),
]


@pytest.mark.parametrize("store", [as_journal, as_snapshot])
@pytest.mark.parametrize(("role", "message", "verdict"), MESSAGES)
def test_a_message_becomes_the_verdict_that_renders_it(tmp_path, store, role, message, verdict):
    store(tmp_path, [header(role)], CASE, verdict.status, message)
    [row] = load([tmp_path]).table.itertuples()
    assert (row.verdict, row.message) == (verdict, message)


@pytest.mark.parametrize(("role", "message", "verdict"), MESSAGES)
def test_a_migrated_verdict_is_written_and_read_back(tmp_path, role, message, verdict):
    as_journal(tmp_path, [header(role)], CASE, verdict.status, message)
    JournalWriter(tmp_path / "new", *read_journal(tmp_path / "r.jsonl")).complete()
    snapshot.write_snapshot(list(read_sheets([tmp_path / "r.jsonl"])), tmp_path / snapshot.NAME)
    for name in ("new.jsonl.gz", snapshot.NAME):
        assert list(load([tmp_path / name]).table["verdict"]) == [verdict]


@pytest.mark.parametrize(
    ("case", "machines", "cpu"),
    [
        ("operators/MatMulInteger/v10/uint8/basic", [VNNI], "x86_64-vnni"),
        ("quantization/Conv/v13/int8/qdq", [NO_VNNI, NO_VNNI], "x86_64"),
        ("quantization/Conv/v13/int8/qdq", [VNNI, NO_VNNI], "several CPUs"),
        (CASE, [VNNI], ""),
    ],
)
def test_the_cpu_of_an_integer_product_comes_from_the_headers(tmp_path, case, machines, cpu):
    as_snapshot(tmp_path, [header(machine=machine) for machine in machines], case, "wrong", "Off")
    assert list(load([tmp_path]).table["cpu"]) == [cpu]


def test_runners_that_were_known_by_name_keep_their_meaning(tmp_path):
    for name, expected in {
        "oracle": (False, ""),
        "onnx-tf:autocast": (True, "onnx-tf"),
        "r": (True, ""),
    }.items():
        as_journal(tmp_path, [header(runner=name)], CASE, "pass", "")
        found = load([tmp_path]).columns[0].latest
        assert (found.witness, found.casts_for) == expected
