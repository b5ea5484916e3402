"""What fails `diff`."""

import pytest

from onnx_conformance.analysis import changes, diffs
from onnx_conformance.analysis.table import load
from onnx_conformance.gates.regressions import objections
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict

PASS, WRONG = Verdict(Status.PASS), Verdict(Status.WRONG)
DIED = {"flaky": Status.CRASH, "flaky_reason": "The worker died"}
VNNI = {"architecture": "x86_64", "features": ["AVX512VNNI"]}
NO_VNNI = {"architecture": "x86_64", "features": ["AVX2"]}


@pytest.fixture
def compare(write_journal):
    def compare(old, new, old_machine=NO_VNNI, **header):
        folders = [
            write_journal(
                [Row(f"cases/{n}", verdict) for n, verdict in enumerate(verdicts)], folder=name, **own
            )
            for name, verdicts, own in (
                ("old", old, {"machine": old_machine}),
                ("new", new, {"machine": NO_VNNI} | header),
            )
        ]
        comparisons = changes.compare(*(load([folder]) for folder in folders))
        return list(comparisons[0].rows["kind"]), " ".join(objections(comparisons)), diffs.text(comparisons)

    return compare


@pytest.mark.parametrize(
    ("old", "new", "kinds", "words"),
    [
        ([PASS], [Verdict(Status.WRONG, **DIED)], ["regressions"], "regressed"),
        ([PASS], [Verdict(Status.ERROR, "Failed.\nFlaky: the network")], ["regressions"], "regressed"),
        ([PASS], [Verdict(Status.ERROR, flaky=Status.WRONG)], ["regressions"], "regressed"),
        ([PASS], [Verdict(Status.PASS, **DIED)], ["crashes"], "killed its worker"),
        ([PASS], [Verdict(Status.HARNESS_ERROR)], ["not_run"], "no verdict"),
        ([PASS], [Verdict(Status.PASS, flaky=Status.WRONG)], ["flaky"], None),
        ([Verdict(Status.PASS, **DIED), PASS], [PASS, Verdict(Status.PASS, **DIED)], ["flaky"], None),
        ([Verdict(Status.HARNESS_ERROR), WRONG], [Verdict(Status.HARNESS_ERROR), PASS], ["fixes"], None),
    ],
)
def test_only_a_run_that_is_no_worse_passes(compare, old, new, kinds, words):
    found, said, _ = compare(old, new)
    assert found == kinds
    assert words in said if words else not said


def test_a_run_that_did_not_start_fails(compare):
    assert (
        "did not start" in compare([WRONG], [Verdict(Status.HARNESS_ERROR)], problem="It did not start.")[1]
    )


def test_an_interrupted_run_fails_even_if_what_it_missed_is_new(compare):
    assert "did not finish" in compare([PASS], [PASS], cases=["cases/0", "cases/1"])[1]


@pytest.mark.parametrize(
    ("old_cpu", "new", "kind"),
    [
        ("x86_64-vnni", Verdict(Status.WRONG, cpu="x86_64"), "other_cpu"),
        ("x86_64", Verdict(Status.WRONG, cpu="x86_64"), "regressions"),
        ("x86_64-vnni", Verdict(Status.CRASH, cpu="x86_64"), "regressions"),
        ("", WRONG, "regressions"),
    ],
)
def test_only_an_answer_that_the_cpu_may_explain_is_excused_by_it(compare, old_cpu, new, kind):
    kinds, said, text = compare([Verdict(Status.PASS, cpu=old_cpu)], [new], VNNI)
    assert (kinds, bool(said)) == ([kind], kind == "regressions")
    assert "on x86_64-vnni → x86_64" in text
