import gzip

import pytest

from onnx_conformance.analysis.table import load
from onnx_conformance.errors import InputError

FORMAT_1 = b"""\
{"format": 1, "started": "2026-12-25T00:00:00+00:00", "suite": "0.1.0", "onnx": "1.24.0", "machine": {}, \
"runner": "r", "role": "runtime", "ranked": true, "versions": {"r": "2"}, "options": {}, "problem": "", \
"profile": "core", "queries": [], "shard": "", "cases": ["operators/Abs/v13/int8/basic", "cases/b"]}
{"case": "operators/Abs/v13/int8/basic", "status": "wrong", "message": "m", "requirement": "q", "digest": "0", \
"types": {"T": "int8"}, "may_refuse": true}
"""


def read(tmp_path, content, name="r.jsonl"):
    (tmp_path / name).write_bytes(content)
    return load([tmp_path]).table


def test_format_1_opens_whole(tmp_path):
    columns = ["case", "runner", "status", "message", "requirement", "digest", "types", "may_refuse"]
    assert read(tmp_path, gzip.compress(FORMAT_1), "r.jsonl.gz")[columns].to_numpy().tolist() == [
        ["cases/b", "r", "not_run", "", "", "", "", False],
        ["operators/Abs/v13/int8/basic", "r", "wrong", "m", "q", "0", "T=int8", True],
    ]


def test_a_line_that_was_being_written_is_not_run(tmp_path):
    assert list(read(tmp_path, FORMAT_1 + b'{"case": "cases/b", "sta')["status"]) == ["not_run", "wrong"]


@pytest.mark.parametrize(
    ("content", "name", "words"),
    [
        (b"", "r.jsonl", "does not start with a header"),
        (FORMAT_1 + b"garbage\n", "r.jsonl", "line 3"),
        (FORMAT_1 + b"[1]\n", "r.jsonl", "line 3"),
        (FORMAT_1.replace(b'"wrong"', b'"fine"'), "r.jsonl", "line 2"),
        (FORMAT_1.replace(b'"m"', b"5"), "r.jsonl", "message cannot be 5"),
        (FORMAT_1.replace(b'"format": 1', b'"format": 3'), "r.jsonl", "newer onnx-conformance"),
        (gzip.compress(FORMAT_1)[:-20], "r.jsonl.gz", "damaged"),
    ],
)
def test_damage_is_named(tmp_path, content, name, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, content, name)
