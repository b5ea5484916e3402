import pytest

from onnx_conformance.analysis.faults import find_faults
from onnx_conformance.analysis.fixes import fixes
from onnx_conformance.analysis.scores import blamed
from onnx_conformance.analysis.table import compacted, load
from onnx_conformance.analysis.wording import gravity, sentence
from onnx_conformance.publishing.publish import publish
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict


def row(case, status="pass", reason="why", special="ordinary", **details):
    case = case if case[0].islower() else f"operators/{case}"
    verdict = Verdict(Status(status), reason * (status != "pass"), details=details)
    return Row(case, verdict, types={"T": case.split("/")[3]}, special=special)


@pytest.fixture(params=[lambda results: results, compacted], ids=["texts", "categories"])
def table_of(write_journal, request):
    return lambda *rows: request.param(load([write_journal(rows)])).table


def said(table):
    return [sentence(fault) for fault in find_faults(table).gravest_first]


def test_a_trigger_is_what_the_failures_share_and_no_pass_has(table_of):
    rows = [
        row(f"MaxPool/v12/{name}/window/ceil_mode:{mode}/rank:{rank}", status)
        for name, statuses in {"float32": ("pass", "wrong"), "int8": ["unsupported"] * 2}.items()
        for mode, status in enumerate(statuses)
        for rank in (1, 2)
    ]
    assert set(said(table_of(*rows))) == {"Gives a wrong answer when ceil_mode is 1.", "Refuses int8."}


def test_a_type_that_gets_an_answer_is_not_called_refused(table_of):
    statuses = {"float32/a": "pass", "float32/b": "pass", "int8/a": "unsupported", "int8/b": "wrong"}
    table = table_of(*(row(f"MaxPool/v12/{rest}", status) for rest, status in statuses.items()))
    assert "Refuses it in int8 in the scenario “a”." in said(table)


def test_versions_are_said_as_opsets_and_a_passing_graph_does_not_hide_a_refusal(table_of):
    old = [row(f"Relu/v{version}/float32/basic", "unsupported") for version in (1, 6)]
    lacking = [row("Gelu/v20/float32/basic", "unsupported"), row("graphs/Gelu/v18/float32/spelled_out")]
    found = said(table_of(*old, row("Relu/v13/float32/basic"), *lacking))
    assert set(found) == {"Refuses it at opsets 1–12.", "Refuses every case."}


def test_special_data_and_each_exception_are_faults_of_their_own_and_every_failure_has_one(table_of):
    table = table_of(
        row("Exp/v13/float32/basic"),
        row("Exp/v13/float32/nonfinite", "wrong", special="nan"),
        row("Exp/v13/float32/limits", "wrong", special="nan negative-zero"),
        row("Exp/v13/float32/shapes/n:1", "error", "no rank 1"),
        row("Exp/v13/float32/shapes/n:2", "error", "no rank 2"),
        row("Exp/v13/float32/large", "error", "out of stack"),
        row("Exp/v13/float16/basic", "harness_error"),
    )
    faults = find_faults(table)
    assert sorted(fault.count for fault in faults.all) == [1, 1, 2, 2]
    assert ((faults.of_row >= 0) == (table["status"] != "pass")).all()
    [wrong] = [fault for fault in faults.all if fault.status == "wrong"]
    assert (sentence(wrong), gravity(wrong)) == (
        "Gives a wrong answer on data with NaN.",
        "Only on special data",
    )


def test_a_model_is_put_down_to_a_fault_only_if_its_trigger_holds_and_fixes_are_tasks(table_of):
    half = [row(f"{name}/v13/float16/basic", "unsupported") for name in ("Relu", "Exp")]
    table = table_of(
        *half,
        *(row(f"{name}/v13/float32/basic") for name in ("Relu", "Exp")),
        *(row(f"Abs/v13/{name}/basic", "unsupported") for name in ("float32", "int8", "int16")),
        row("zoo/A/v13/float16/half", "unsupported", missing=["Exp", "Relu"]),
        row("zoo/B/v13/float16/half", "unsupported", missing=["Exp"]),
        row("zoo/C/v13/float32/exported", "unsupported", missing=["Exp"]),
    )
    found = fixes(table, find_faults(table), blamed(table), 9)["backend"]
    assert [(fix.task, fix.unlocks, fix.gain > 0) for fix in found] == [
        ("Support float16", 2, True),
        ("Support Exp as real models have it", 1, False),
        ("Support Abs", 0, True),
    ]


def test_publishing_keeps_the_whole_message_of_each_faults_example(write_journal, tmp_path):
    rows = [row("MaxPool/v12/float32/window/a:0/b:0")]
    rows += [row(f"MaxPool/v12/float32/window/a:1/b:0/n:{n}", "wrong", f"got {n}") for n in range(4)]
    rows += [row("MaxPool/v12/int8/window/a:0/b:0/n:9", "wrong", "got 9")]
    publish([write_journal(rows)], tmp_path / "published")
    table = load([tmp_path / "published"]).table
    examples = [table["message"].iloc[fault.example] for fault in find_faults(table).all]
    assert (sorted(examples), (table["message"] != "").sum()) == (["got 0", "got 9"], 3)
