import pytest

from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.errors import InputError
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict

CASE = "operators/Abs/v13/int8/basic"


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        ("", "pass", None),
        ("", "unsupported", "A new failure"),
        ("", "unspecified", None),
        ('[r]\nAbs = "wrong"', "wrong", None),
        ('\ufeff[r]\r\n"Abs/" = { status = "wrong" }\r\n', "wrong", None),
        ('[r]\nAbs = "wrong"', "pass", "An unexpected pass"),
        ('[r]\nAbs = "wrong"', "crash", "A changed failure"),
        ('[r]\nAbs = "wrong"', "harness_error", "no verdict"),
        ('[r]\nAbs = "harness_error"', "harness_error", None),
        ('[r]\nAbs = { status = "wrong", profile = "core" }', "wrong", None),
        ('[r]\nAbs = { status = "wrong", profile = "smoke" }', "wrong", "A new failure"),
        ('[r]\nAbs = ["pass", "wrong"]', "pass", None),
        ('[r]\n"Abs/int8" = "error"\nAbs = "wrong"', "error", None),
        ('[other]\nAbs = "wrong"', "wrong", "A new failure"),
    ],
)
def test_a_result_must_be_what_its_most_specific_entry_says(read, text, status, words):
    complaint = read(text).of("r").complaint(Row(CASE, Verdict(Status(status))), "r")
    assert complaint is None if words is None else words in complaint


def test_an_entry_is_stale_only_if_no_case_anywhere_matches(read):
    file = read('[r]\nNeg = "wrong"\n"Abs/string" = "wrong"\nGone = "error"')
    assert [entry.query for entry in file.of("r").general.stale(Selection.of(["Abs"], "smoke"))] == [
        "Abs/string",
        "Gone",
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('Abs = "wrong"', "below the name of a runner"),
        ('[r]\nAbs = "Wrong"', "Did you mean 'wrong'"),
        ("[r]\nAbs = []", "no status"),
        ('[r]\nAbs = { status = "wrong", raeson = "" }', "Did you mean 'reason'"),
        ('[my.backend]\nAbs = "wrong"', "needs quotes"),
        ('[r]\nAbs/int8 = "wrong"', "not valid TOML"),
        ('[r]\nAbs = { status = "wrong", profile = "cor" }', "Did you mean 'core'"),
        ('[r]\nflaky_crashes = "yes"', "true or false"),
        ("format = 2", "format 2"),
        ('format = "1"', "must be a whole number"),
    ],
)
def test_a_mistake_is_named(read, text, words):
    with pytest.raises(InputError, match=words):
        read(text)
