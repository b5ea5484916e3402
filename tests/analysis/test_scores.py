import pytest

from onnx_conformance.analysis import scores
from onnx_conformance.analysis.summary import summarize
from onnx_conformance.analysis.table import load
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.spec.schemas import history


def gather(data, index, status, scenario="basic"):
    case = f"operators/Gather/v13/{data}/{scenario}/index:{index}"
    return Row(case, Verdict(Status(status)), types={"T": data, "Tind": index})


def states(write_journal, rows):
    cells = scores.cells(load([write_journal(rows)]).table).droplevel([0, 1, 2])
    return {cell: [name for name, holds in row.items() if holds] for cell, row in cells.iterrows()}


def test_a_missing_index_type_does_not_sink_the_data_types(write_journal):
    rows = [gather(data, "int64", "pass") for data in ("float32", "int8")]
    rows += [gather(data, "int32", "wrong") for data in ("float32", "int8")]
    assert states(write_journal, rows) == {
        "T=float32": ["supported"],
        "T=int8": ["supported"],
        "Tind=int64": ["supported"],
        "Tind=int32": ["flagged"],
    }


def test_a_type_that_fails_one_scenario_is_partial_alone(write_journal):
    rows = [gather(data, "int64", "pass") for data in ("float32", "int8")]
    rows += [gather("float32", "int64", "pass", "empty"), gather("int8", "int64", "error", "empty")]
    assert states(write_journal, rows) == {
        "T=float32": ["supported"],
        "T=int8": ["partial"],
        "Tind=int64": ["supported"],
    }


def test_a_failure_that_no_type_explains_counts_against_them_all(write_journal):
    rows = [gather("float32", "int64", "pass"), gather("float32", "int64", "crash", "empty")]
    assert states(write_journal, rows) == {
        cell: ["partial", "flagged"] for cell in ("T=float32", "Tind=int64")
    }


def test_the_score_is_the_mean_over_all_operators_of_the_share_of_all_cells(write_journal):
    # Not has one cell, and BitwiseNot eight. The rows that are not scored must change nothing.
    rows = [
        Row("operators/Not/v1/bool/basic", Verdict(Status.PASS), types={"T": "bool"}),
        Row("operators/Not/v1/bool/open", Verdict(Status.UNSPECIFIED), types={"T": "bool"}),
        Row("operators/Not/v1/bool/ours", Verdict(Status.HARNESS_ERROR), types={"T": "bool"}),
        Row("operators/BitwiseNot/v18/int8/basic", Verdict(Status.PASS), types={"T": "int8"}),
        Row("operators/BitwiseNot/v18/int16/basic", Verdict(Status.UNSUPPORTED), types={"T": "int16"}),
        Row("operators/Scatter/v11/int8/basic", Verdict(Status.PASS), types={"T": "int8"}, may_refuse=True),
    ]
    [summary] = summarize(load([write_journal(rows)]))
    assert summary.score == pytest.approx((1 + 1 / 8) / len(history()))
    assert (summary.supported, summary.tested, summary.standing) == (2, 3, "")


@pytest.mark.parametrize(
    ("changes", "standing"),
    [
        ({"profile": "smoke"}, "unranked"),
        ({"queries": ["Gather"]}, "unranked"),
        ({"shard": "1/2"}, "unranked"),
        ({"ranked": False}, "unranked"),
        ({"cases": ["operators/Not/v1/bool/basic"]}, "incomplete"),
    ],
)
def test_only_a_whole_core_or_full_run_is_ranked(write_journal, changes, standing):
    [summary] = summarize(load([write_journal([gather("int8", "int64", "pass")], **changes)]))
    assert summary.standing == standing


def test_two_releases_of_a_runner_are_two_columns(write_journal):
    runs = [write_journal([], folder=release, versions={"backend": release}) for release in ("1", "2")]
    assert [column.name for column in load(runs).columns] == ["backend 1", "backend 2"]


def test_unwitnessed_scenarios_are_those_that_no_backend_gets_right(write_journal):
    write_journal([gather("int8", "int64", "wrong"), gather("int8", "int64", "wrong", "empty")], "first")
    write_journal([gather("float32", "int32", "pass"), gather("int8", "int64", "error", "empty")], "second")
    run = write_journal([gather("int8", "int64", "pass", "empty")], "oracle", witness=False)
    assert list(scores.unwitnessed(load([run]).table)["case"]) == [
        "operators/Gather/v13/int8/empty/index:int64"
    ]


def test_what_the_harness_could_not_run_costs_nothing_and_a_crash_where_the_text_is_open_is_only_counted(
    write_journal,
):
    def summary(*rows):
        int8 = Row(
            "operators/BitwiseNot/v18/int8/basic", Verdict(Status.PASS), digest="1", types={"T": "int8"}
        )
        return summarize(load([write_journal([int8, *rows])]))[0]

    def row(case, verdict):
        return Row(f"operators/{case}", verdict, digest="1", types={"T": case.split("/")[2]})

    operators = len(scores.cell_totals())
    assert summary().score == pytest.approx(1 / 8 / operators)
    excused = summary(row("BitwiseNot/v18/int16/basic", Verdict(Status.HARNESS_ERROR)))
    assert (excused.score, excused.standing) == (pytest.approx(1 / 7 / operators), "")
    many = [row(f"BitwiseNot/v18/int16/basic/n:{n}", Verdict(Status.HARNESS_ERROR)) for n in range(20)]
    assert summary(*many).standing == "unranked"
    assert summary(row("Not/v1/bool/basic", Verdict(Status.HARNESS_ERROR))).score == pytest.approx(
        1 / 8 / (operators - 1)
    )
    crashed = summary(row("BitwiseNot/v18/int8/open", Verdict(Status.CRASH, open_points="ties")))
    assert (crashed.score, crashed.counts["crash"]) == (summary().score, 1)
