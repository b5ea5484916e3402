import json
import lzma

import pytest

from onnx_conformance.analysis.table import load
from onnx_conformance.errors import InputError
from onnx_conformance.publishing.publish import publish
from onnx_conformance.results import snapshot
from onnx_conformance.results.history import read_history
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict

FORMAT_1 = """{"format": 1,
"cases": {"case": ["cases/a", "operators/Abs/v13/int8/basic"], "digest": ["1", "2"], "types": [-1, 0],
  "requirement": [-1, 1], "traits": [-1, 2], "may_refuse": [0, 0], "beyond_core": [0, 1]},
"texts": ["T=int8", "The rule.", "Abs|13|T=int8||", "Off by one."],
"runners": [{"steps": [0, 1], "status": "pw", "message": [-1, 3], "details": [-1, -1], "headers": [{"format": 1,
  "started": "2026-12-25T00:00:00+00:00", "suite": "0.1.0", "onnx": "1.24.0", "machine": {}, "runner": "r",
  "role": "runtime", "ranked": true, "versions": {"r": "2"}, "options": {}, "problem": "", "profile": "core",
  "queries": [], "shard": "", "cases": []}]}]}"""
HISTORY_1 = """{"format": 1, "changes": {"r": {"fixes": {"count": 1, "examples": [["cases/a", "wrong", "pass"]]}}},
"points": {"r": [{"started": "2026-12-25T00:00:00+00:00", "release": "2", "profile": "core", "is_complete": true,
  "score": 0.5, "counts": {"pass": 1}}]}}"""


def test_format_1_opens_whole(tmp_path):
    (tmp_path / snapshot.NAME).write_bytes(lzma.compress(FORMAT_1.encode()))
    (tmp_path / "history.json").write_text(HISTORY_1)
    columns = [
        "case",
        "runner",
        "status",
        "message",
        "requirement",
        "digest",
        "types",
        "beyond_core",
        "traits",
    ]
    assert load([tmp_path]).table[columns].to_numpy().tolist() == [
        ["cases/a", "r", "pass", "", "", "1", "", False, ""],
        [
            "operators/Abs/v13/int8/basic",
            "r",
            "wrong",
            "Off by one.",
            "The rule.",
            "2",
            "T=int8",
            True,
            "Abs|13|T=int8||",
        ],
    ]
    history = read_history(tmp_path)
    assert (history.points["r"][0].score, history.changes["r"]["fixes"].count) == (0.5, 1)


def test_every_status_survives_and_only_surplus_messages_are_cut(tmp_path, write_journal):
    rows = [Row(f"cases/{status}", Verdict(status, f"It is {status}."), digest="1") for status in Status]
    rows += [
        Row(f"operators/Abs/v13/int8/x/n:{n}", Verdict(Status.ERROR, f"Line {n} failed")) for n in range(5)
    ]
    run = write_journal(rows)
    publish([run], tmp_path / "published")
    before, after = (load([folder]).table for folder in (run, tmp_path / "published"))
    changing = ["message", "verdict", "model"]
    assert after.drop(columns=changing).equals(before.drop(columns=changing))
    assert list(after["message"][: len(Status)]) == list(before["message"][: len(Status)])
    assert list(after["message"][len(Status) :]) == ["Line 0 failed", "Line 1 failed", *["Line … failed"] * 3]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (lzma.compress(FORMAT_1.encode())[:-9], "damaged"),
        (lzma.compress(b"[]"), "damaged"),
        (lzma.compress(FORMAT_1.replace('"pw"', '"p"').encode()), "damaged"),
        (lzma.compress(json.dumps({"format": 3}).encode()), "newer onnx-conformance"),
    ],
)
def test_a_snapshot_that_cannot_be_read_is_named_and_not_overwritten(tmp_path, write_journal, content, words):
    (tmp_path / snapshot.NAME).write_bytes(content)
    with pytest.raises(InputError, match=words):
        publish([write_journal([Row("cases/a", Verdict(Status.PASS))])], tmp_path)
    assert (tmp_path / snapshot.NAME).read_bytes() == content
