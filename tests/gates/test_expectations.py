import random

import pytest

from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.errors import InputError
from onnx_conformance.gates.expectations import ExpectationsFile
from onnx_conformance.gates.updating import update
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict

CASE = "operators/Abs/v13/int8/basic"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "known.toml").write_bytes(text.encode())
        return ExpectationsFile.read(tmp_path / "known.toml")

    return read


def updated(file, status_of, *queries, profile=None):
    selection = Selection.of(queries, profile)
    update(file, "r", {ref.id: status_of(ref.id) for ref in selection.refs()}, selection)
    file.save()
    return ExpectationsFile.read(file.path)


def entries(file):
    return file.document.unwrap()["r"]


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
        ('[r]\nAbs = "wrong"', "harness_error", None),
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
    assert [entry.query for entry in file.of("r").stale(Selection.of(["Abs"], "smoke"))] == [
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
        ("format = 2", "format 2"),
        ('format = "1"', "must be a whole number"),
    ],
)
def test_a_mistake_is_named(read, text, words):
    with pytest.raises(InputError, match=words):
        read(text)


def test_failures_collapse_into_few_queries(read):
    def status_of(case):
        return Status.UNSUPPORTED if "/Neg/" in case else Status.WRONG if "/int8/" in case else Status.PASS

    assert entries(updated(read(""), status_of, "Abs", "Neg")) == {"Abs/int8": "wrong", "Neg": "unsupported"}


def test_refusing_everything_takes_a_line_for_each_suite(read):
    suites = {ref.id.partition("/")[0] for ref in Selection().refs()}
    assert entries(updated(read(""), lambda _: Status.UNSUPPORTED)) == dict.fromkeys(suites, "unsupported")


def test_an_update_keeps_what_people_wrote_and_what_it_did_not_run(read):
    text = """
[r]
# Ours to fix.
Abs = { status = "wrong", reason = "ticket 7" }
Neg = "error"  # not selected
Sign = ["pass", "imprecise"]
Relu = "crash"  # on some days
Gone = "error"
"""
    file = updated(
        read(text),
        lambda c: Status.WRONG if "/int8/" in c and "Sign" not in c else Status.PASS,
        "Abs",
        "Sign",
        "Relu",
    )
    assert entries(file) == {
        "Neg": "error",
        "Sign": ["pass", "imprecise"],
        "Abs/int8": {"status": "wrong", "reason": "ticket 7"},
        "Relu/int8": {"status": "wrong", "reason": "on some days"},
    }
    assert "# Ours to fix." in file.path.read_text()


@pytest.mark.parametrize("seed", range(5))
def test_after_any_updates_each_case_is_expected_as_it_was_last_seen(read, seed):
    rng, file, last = random.Random(seed), read(""), {}
    for query in ("Neg", "Abs", "Abs/v13", "Neg/int8", "Abs/shapes"):
        by_segment = {}

        def status_of(case, by_segment=by_segment):
            key = rng.choice(case.split("/")[2:4]) if seed else case.split("/")[3]
            last[case] = by_segment.setdefault(key, rng.choice([Status.PASS, Status.WRONG, Status.ERROR]))
            return last[case]

        file = updated(file, status_of, query)
        expectations = file.of("r")
        assert not [
            case for case, status in last.items() if expectations.complaint(Row(case, Verdict(status)), "r")
        ]
