import random

import pytest

from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.gates.files import ExpectationsFile
from onnx_conformance.gates.updating import Seen, update
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.workers.runners import resolve

RUNNER = resolve("onnxruntime")
TABLE = "[onnxruntime]\n"
FLOOR = "operators/Floor/v13/float32/basic"
PRODUCT = "operators/MatMulInteger/v10/uint8"


def ids(*queries, profile=None):
    return [ref.id for ref in Selection.of(queries, profile).refs([RUNNER])]


def updated(file, status_of, *queries, profile=None, cpu=""):
    seen = {case: Seen(status_of(case), cpu) for case in ids(*queries, profile=profile)}
    return saved(file, seen, Selection.of(queries, profile))


def saved(file, seen, selection):
    update(file, RUNNER, seen, selection)
    file.save()
    return ExpectationsFile.read(file.path)


def entries(file, name="onnxruntime"):
    return file.document.unwrap()[name]


def accepts(file, case, status, cpu=""):
    return file.of("onnxruntime").complaint(Row(case, Verdict(Status(status), cpu=cpu)), "r") is None


def expected(file, cases):
    general = file.of("onnxruntime").general
    found = {case: general.governing(case) for case in cases}
    return {case: (entry.words, entry.reason) if entry else ("pass", "") for case, entry in found.items()}


def test_failures_collapse_into_few_queries(read):
    def status_of(case):
        return "unsupported" if "/Neg/" in case else "wrong" if "/int8/" in case else "pass"

    assert entries(updated(read(""), status_of, "Abs", "Neg")) == {"Abs/int8": "wrong", "Neg": "unsupported"}


@pytest.mark.slow
def test_refusing_everything_takes_about_a_line_for_each_suite(read):
    found = entries(updated(read(""), lambda _: "unsupported"))
    assert found["operators"] == {"status": "unsupported", "profile": "smoke"}
    assert len(found) < 15


def test_one_failing_case_is_no_claim_about_those_that_did_not_run(read):
    file = updated(read(""), lambda case: "wrong" if case == FLOOR else "pass", "Floor", profile="smoke")
    claims = expected(file, ids("Floor"))
    assert [case for case, (status, _) in claims.items() if status != "pass"] == [FLOOR]


def test_a_whole_profile_that_fails_is_one_entry_for_that_profile(read):
    file = updated(read(""), lambda _: "unsupported", "Conv", profile="core")
    assert entries(file) == {"Conv": {"status": "unsupported", "profile": "core"}}
    beyond = set(ids("Conv")) - set(ids("Conv", profile="core"))
    assert set(expected(file, beyond).values()) == {("pass", "")}
    assert entries(updated(file, lambda _: "pass", "Conv", profile="core")) == {}


def test_a_smaller_profile_keeps_the_entries_and_reasons_of_a_larger_one(read):
    file = read(TABLE + 'Floor = { status = "wrong", reason = "ticket 7" }\n')
    file = updated(file, lambda _: "pass", "Floor", profile="smoke")
    smoke = ids("Floor", profile="smoke")
    assert expected(file, ids("Floor")) == {
        case: ("pass", "") if case in smoke else ("wrong", "ticket 7") for case in ids("Floor")
    }
    assert entries(updated(file, lambda _: "pass", "Floor")) == {}


@pytest.mark.slow
def test_a_wide_entry_stays_and_gains_an_exception(read):
    file = read(TABLE + '"*" = ["pass", "unsupported"]\n')
    file = updated(
        file, lambda case: "wrong" if case == FLOOR else "pass" if "/Add/" in case else "unsupported"
    )
    assert list(entries(file).values()) == [["pass", "unsupported"], "wrong"]
    assert accepts(file, FLOOR, "wrong")


def test_one_folder_of_cases_keeps_the_entries_of_another(read, tmp_path):
    file = read(TABLE + '"cases/a" = "wrong"\n"cases/b" = "error"\n')
    seen = {"cases/b": "pass", "cases/c": "wrong", "cases/c/inner": "pass", "cases/d": "wrong"}
    file = saved(
        file, {case: Seen(status) for case, status in seen.items()}, Selection.of([], None, tmp_path)
    )
    assert entries(file) == {
        "cases/a": "wrong",
        "cases/c": "wrong",
        "cases/c/inner": "pass",
        "cases/d": "wrong",
    }
    assert file.of("onnxruntime").stale_complaints(Selection.of([], None, tmp_path)) == []


def test_comments_go_where_their_entries_go(read):
    text = """# The heading.
[onnxruntime]
# Ours to fix.
Abs = { status = "wrong", reason = "ticket 7" }
# Was never right.
Ceil = "wrong"
# About Neg.
Neg = "error"  # not selected
Sign = ["pass", "imprecise"]
Relu = "crash"  # on some days
Gone = "error"

# About the other runner.
[other]
Abs = "wrong"
"""

    def status_of(case):
        return "wrong" if "/int8/" in case and "Sign" not in case else "pass"

    file = updated(read(text), status_of, "Abs", "Ceil", "Sign", "Relu")
    assert (
        file.path.read_text()
        == """# The heading.
[onnxruntime]
# About Neg.
Neg = "error"  # not selected
Sign = ["pass", "imprecise"]
"Abs/int8" = {status = "wrong", reason = "ticket 7 Ours to fix."}
"Relu/int8" = {status = "wrong", reason = "on some days"}

# About the other runner.
[other]
Abs = "wrong"
"""
    )


def test_a_note_that_goes_with_a_fixed_entry_is_shown(read):
    file = read(TABLE + '# Was never right.\nFloor = "wrong"\n')
    lines = update(file, RUNNER, dict.fromkeys(ids("Floor"), Seen("pass")), Selection.of(["Floor"], None))
    assert lines[-1] == "  Removed 'Floor', with its note: Was never right."


def test_a_link_stays_a_link(read, tmp_path):
    target = read("").path
    target.chmod(0o640)
    (link := tmp_path / "link.toml").symlink_to(target)
    updated(ExpectationsFile.read(link), lambda _: "wrong", "Floor")
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o640)
    assert entries(ExpectationsFile.read(target)) == {"Floor": "wrong"}


def test_a_broken_environment_erases_nothing_that_is_known(read):
    file = updated(
        read(TABLE + 'Floor = { status = "wrong", reason = "why" }\n'), lambda _: "harness_error", "Floor"
    )
    assert set(expected(file, ids("Floor")).values()) == {("wrong or harness_error", "why")}


@pytest.mark.slow
def test_answers_that_depend_on_the_cpu_are_held_to_those_of_the_same_class(read):
    [case, *_] = ids(PRODUCT)
    file = updated(read(""), lambda _: "pass", "MatMulInteger", cpu="x86_64-vnni")
    assert not accepts(file, case, "wrong", "x86_64-vnni")
    assert accepts(file, case, "wrong", "x86_64")
    assert not accepts(file, case, "error", "x86_64")

    file = updated(file, lambda _: "wrong", "MatMulInteger", cpu="x86_64")
    assert entries(file, "onnxruntime@x86_64") == {"MatMulInteger": "wrong"}
    accepted = {
        (s, cpu)
        for s in ("pass", "wrong")
        for cpu in ("x86_64", "x86_64-vnni")
        if accepts(file, case, s, cpu)
    }
    assert accepted == {("pass", "x86_64-vnni"), ("wrong", "x86_64")}


@pytest.mark.parametrize("seed", range(6))
def test_an_update_changes_what_is_expected_of_the_cases_that_ran_and_of_no_other(read, seed):
    rng, everything = random.Random(seed), ids("Abs", "Neg")
    file = read(TABLE + rng.choice(["", 'Abs = "error"\n"Neg/int*" = "wrong"\n']))
    for query in ("Neg", "Abs", "Abs/v13", "Neg/int8", "Abs/float32", "Neg", "Abs"):
        profile, position = rng.choice(["core", "full"]), rng.choice([2, 3, 4])
        cases, by_segment = ids(query, profile=profile), {}
        last = {
            c: by_segment.setdefault(c.split("/")[position], rng.choice(["pass", "wrong", "error"]))
            for c in cases
        }
        before = expected(file, everything)
        file = updated(file, last.get, query, profile=profile)
        assert expected(file, everything) == before | {case: (status, "") for case, status in last.items()}
        text = file.path.read_text()
        assert updated(file, last.get, query, profile=profile).path.read_text() == text
