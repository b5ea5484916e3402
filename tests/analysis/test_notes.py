import pandas as pd

from onnx_conformance.analysis.notes import Note, notes


def notes_on(statuses):
    cases = [f"operators/MaxPool/v12/{rest}" for rest in statuses]
    rows = pd.DataFrame({"runner": "backend", "case": cases, "status": list(statuses.values())})
    return notes(rows)["backend"]


def test_a_note_names_what_the_failures_share_and_no_pass_has():
    assert notes_on(
        {
            "float32/window/ceil_mode:0/rank:1": "pass",
            "float32/window/ceil_mode:0/rank:2": "pass",
            "float32/window/ceil_mode:1/rank:1": "wrong",
            "float32/window/ceil_mode:1/rank:2": "wrong",
            "int8/window/ceil_mode:0/rank:1": "unsupported",
            "int8/window/ceil_mode:1/rank:2": "unsupported",
        }
    ) == [Note("refuses", [("int8",)], False), Note("is wrong on", [("ceil_mode:1",)], False)]


def test_a_type_that_gets_an_answer_is_not_called_refused():
    found = notes_on({"float32/a": "pass", "float32/b": "pass", "int8/a": "unsupported", "int8/b": "wrong"})
    assert found[0] == Note("refuses", [("a", "int8")], False)


def test_a_runner_that_refuses_every_case_has_no_subjects():
    assert notes_on({"float32/a": "unsupported", "int8/b": "unsupported"}) == [Note("refuses", [], False)]
