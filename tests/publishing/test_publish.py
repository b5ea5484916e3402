"""Publishing never loses a verdict that it does not replace with a newer one of the same release."""

import itertools
import lzma
from pathlib import Path

import pytest

from onnx_conformance.analysis.faults import find_faults
from onnx_conformance.analysis.table import load
from onnx_conformance.publishing.publish import publish
from onnx_conformance.results.history import read_history
from onnx_conformance.results.rows import Row
from onnx_conformance.results.snapshot import NAME, read_snapshot, write_snapshot
from onnx_conformance.results.verdicts import Stage, Status, Verdict
from onnx_conformance.spec.facts import REVISION

CASES = {name: f"operators/{name}/v13/float32/basic" for name in ("Abs", "Neg", "Relu", "Sign", "Gone")}
WHOLE = {"Abs": "pass", "Neg": "pass", "Relu": "wrong"}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "published"


@pytest.fixture
def run(write_journal):
    """Each run is a day newer than the last, unless it names its day. A status of None is not reached."""
    numbers = itertools.count(10)

    def run(statuses, release="1.0", day=None, cpu="", **header):
        number = next(numbers)
        rows = [
            Row(
                CASES[name],
                Verdict(Status(status or "not_run"), cpu=cpu),
                digest="1",
                inapplicable=status == "",
            )
            for name, status in statuses.items()
            if status is not None
        ]
        header |= {"started": f"2026-01-{day or number:02}T00:00:00+00:00", "versions": {"backend": release}}
        header |= {"machine": {"architecture": cpu}, "cases": [CASES[name] for name in statuses]}
        return [write_journal(rows, folder=f"run-{number}", **header)]

    return run


def statuses(path):
    return dict(load([path]).table[["operator", "status"]].to_numpy())


def kinds(publication):
    return [kind for comparison in publication.comparisons for kind in comparison.rows["kind"]]


@pytest.mark.parametrize(
    ("later", "header", "changed"),
    [
        ({"Neg": "wrong"}, {"queries": ["Neg"], "profile": "full"}, {"Neg": "wrong"}),
        ({"Neg": "wrong"}, {"profile": "smoke"}, {"Neg": "wrong"}),
        ({"Abs": "wrong", "Neg": None, "Relu": None}, {}, {"Abs": "wrong"}),
        ({"Abs": "pass", "Neg": None, "Sign": None}, {"profile": "full"}, {}),
        ({"Abs": "pass", "Neg": "harness_error", "Relu": "wrong"}, {}, {}),
        ({"Abs": "wrong", "Sign": "pass"}, {"day": 1}, {"Sign": "pass"}),
    ],
    ids=["selection", "smaller profile", "interrupted", "wider and interrupted", "environment", "older"],
)
def test_a_run_replaces_only_the_verdicts_that_it_has_newer_ones_for(run, folder, later, header, changed):
    publish(run(WHOLE), folder)
    assert "removed" not in kinds(publish(run(later, **header), folder))
    assert statuses(folder) == WHOLE | changed
    [column] = load([folder]).columns
    assert (column.profile, column.is_ranked) == ("core", True)
    next_night = publish(run(WHOLE | changed | {"Neg": "crash"}), folder)
    assert kinds(next_night) == ["shifted" if "Neg" in changed else "regressions"]


def test_a_whole_run_of_a_newer_release_takes_the_column_and_the_old_one_is_kept(run, folder):
    publish(run(WHOLE), folder)
    newer = WHOLE | {"Abs": "wrong", "Neg": "harness_error"}
    assert kinds(publish(run(newer, "1.10"), folder)) == ["regressions", "not_run"]
    assert (statuses(folder), statuses(folder / "releases")) == (newer, WHOLE)
    assert kinds(publish(run(newer | {"Neg": "wrong"}, "1.10"), folder)) == ["regressions"]


@pytest.mark.parametrize(
    ("release", "other", "header", "words"),
    [
        ("0.9", WHOLE | {"Abs": "wrong"}, {"day": 1}, "1.0 is newer"),
        ("0.9", WHOLE | {"Abs": "wrong"}, {}, "1.0 is newer"),
        ("2.0", {"Abs": "wrong"}, {"queries": ["Abs"]}, "lacks cases"),
        ("2.0", {"Abs": "wrong", "Neg": None, "Relu": None}, {}, "incomplete"),
    ],
)
def test_an_older_release_or_part_of_a_newer_one_is_kept_aside(run, folder, release, other, header, words):
    publish(run(WHOLE), folder)
    publication = publish(run(other, release, **header), folder)
    assert words in publication.notes[0]
    assert ("regressions" in kinds(publication)) == (release == "2.0")
    assert (statuses(folder), statuses(folder / "releases")["Abs"]) == (WHOLE, "wrong")
    assert len(read_history(folder).points["backend"]) == 1


def test_the_parts_of_a_newer_release_add_up(run, folder):
    publish(run(WHOLE), folder)
    publish(run({"Abs": "wrong", "Neg": None, "Relu": None}, "2.0"), folder)
    publish(run({"Abs": None, "Neg": "pass", "Relu": "pass"}, "2.0"), folder)
    assert statuses(folder) == {"Abs": "wrong", "Neg": "pass", "Relu": "pass"}
    assert [path.name for path in (folder / "releases").iterdir()] == ["backend-1.0.json.xz"]


def test_a_case_goes_when_it_does_not_apply_or_the_suite_has_it_no_more(run, folder):
    publish(run(WHOLE | {"Gone": "wrong"}), folder)
    publish(run({"Abs": "pass"}, queries=["Abs"]), folder)
    assert "Gone" in statuses(folder)
    publish(run(WHOLE | {"Relu": ""}), folder)
    assert statuses(folder) == {"Abs": "pass", "Neg": "pass"}


def test_each_class_of_cpu_is_compared_with_itself_and_a_failure_on_any_is_shown(run, folder):
    publish(run({"Abs": "pass"}, cpu="new"), folder)
    assert kinds(publish(run({"Abs": "wrong"}, cpu="old"), folder)) == ["other_cpu"]
    assert kinds(publish(run({"Abs": "pass"}, cpu="new"), folder)) == []
    assert load([folder]).table[["status", "cpu"]].to_numpy().tolist() == [["wrong", "old"]]
    assert kinds(publish(run({"Abs": "wrong"}, cpu="new"), folder)) == ["regressions"]
    assert kinds(publish(run({"Abs": "pass"}, cpu="old"), folder)) == ["fixes"]


def test_nights_do_not_pile_up(run, folder):
    for _ in range(3):
        publish(run(WHOLE), folder)
    assert len(load([folder]).columns[0].headers) == 1


@pytest.mark.parametrize("writes", range(5))
def test_a_stop_at_any_write_loses_nothing(run, folder, monkeypatch, writes):
    publish(run(WHOLE), folder)
    publish(run({"Abs": "wrong", "Neg": None, "Relu": None}, "2.0"), folder)
    rest, left, rename = (
        run({"Abs": None, "Neg": "crash", "Relu": "pass"}, "2.0"),
        iter(range(writes)),
        Path.replace,
    )

    def stopping(draft, path):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return rename(draft, path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", stopping)
        try:
            publish(rest, folder)
        except KeyboardInterrupt:
            patch.undo()
            publish(rest, folder)
    assert statuses(folder) == {"Abs": "wrong", "Neg": "crash", "Relu": "pass"}
    assert statuses(folder / "releases/backend-1.0.json.xz") == WHOLE
    history = read_history(folder)
    assert [point.release for point in history.points["backend"]] == ["1.0", "2.0"]
    assert [CASES["Neg"], "pass", "crash"] in history.changes["backend"]["regressions"].examples


@pytest.mark.parametrize(
    "verdict",
    [
        Verdict(Status.WRONG, "Field 'type' of 'value_info' is required but missing.", Stage.VALIDITY),
        Verdict(Status.ERROR, "It failed. " + "Node 'a' can't take 'b' in Abs (code 3). " * 9),
        Verdict(Status.ERROR, "In layer_1_2 of node3_4_5, 1-2 of x-3 failed"),
    ],
    ids=["invalid", "long", "numbered"],
)
def test_cutting_the_messages_makes_no_new_faults(write_journal, folder, verdict):
    types = ["float32", "float64", "float16", "int8", "int16", "int32", "int64"]
    rows = [Row(f"operators/Abs/v13/{name}/basic", verdict, digest="1") for name in types]
    publish([write_journal(rows)], folder)
    table = load([folder]).table
    assert len({each.reason for each in table["verdict"]}) == 2
    assert [fault.count for fault in find_faults(table).all] == [len(types)]


def test_the_options_in_a_journal_of_format_1_are_not_published(run, folder):
    [old] = run(WHOLE, options={"key": "hunter2-hunter2"})
    [path] = old.iterdir()
    path.write_text(path.read_text().replace('"format": 2', '"format": 1'))
    publish([old], folder)
    assert b"hunter2" not in lzma.decompress((folder / "snapshot.json.xz").read_bytes())


def test_outdated_facts_are_renewed_in_every_column_if_the_case_has_the_same_nodes(
    run, folder, write_journal
):
    """The digests are of no case of today's, as after a change to the data or the bounds."""
    publish(run({"Abs": "pass", "Neg": "pass"}), folder)
    outdated = {CASES["Abs"]: "Abs|13|T=float32|X:computed|", CASES["Neg"]: "Neg|6|T=float32|X:computed|"}
    [sheet] = read_snapshot(folder / NAME)
    sheet.fields["traits"][:] = [outdated[case] for case in sheet.fields["case"]]
    write_snapshot([sheet], folder / NAME)
    other = write_journal([Row(CASES["Sign"], Verdict(Status.PASS), digest="2")], "another", "other-run")
    publish([other], folder)
    traits = dict(load([folder]).table[["case", "traits"]].to_numpy())
    assert REVISION in traits[CASES["Abs"]]
    assert (traits[CASES["Neg"]], traits[CASES["Sign"]]) == (outdated[CASES["Neg"]], "")
