"""A backend that declares a reduced precision: honest rounding passes, and a bug is still wrong."""

import json
import runpy
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from onnx_conformance.cases.catalogue import Id, Selection
from onnx_conformance.judging.models import judge_outputs
from onnx_conformance.oracle import best_values

ROUNDING = Path(__file__).with_name("rounding")
ADAPTER = runpy.run_path(str(ROUNDING / "adapter.py"))
PRODUCTS = ["operators/MatMul/v13/float32", "operators/Gemm/v13/float32", "operators/Conv/v22/float32"]
OTHERS = ["operators/Softmax/v13/float32", "operators/Transpose/v13/float32", "operators/Pad/v13/float32"]


def statuses(cli, queries, variant, *flags):
    options = ("--runner", f"{ROUNDING}:{variant}", "--profile", "core", "--overwrite", "--jobs", "1")
    return {case: row.status for (case, _), row in cli.run(*queries, *options, *flags).items()}


def verdict(case_id, change, precision):
    case = replace(Id(case_id).build(), precision=precision)
    return judge_outputs(case, [[change(y) for y in best_values(case.model, case.feeds[0])]])


@cache
def cases_of(*queries):
    """The cases of real sizes are about tiling and not rounding, and are slow in this adapter."""
    return [ref.build() for ref in Selection.of([*queries, "!real_sizes"], "core").refs()]


def status(case, arithmetic="float32", precision=None, fault=""):
    try:
        run = ADAPTER["load"](case.model_bytes, arithmetic, fault)
        outputs = [run(feeds) for feeds in case.feeds]
    except Exception:  # onnx.reference cannot run every case.
        return "error"
    return judge_outputs(replace(case, precision=precision), outputs).status


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("arithmetic", "precision"),
    [("tf32", "tf32"), ("bfloat16", "bfloat16"), ("float16", "float16"), ("half", "float16")],
)
def test_honest_rounding_has_no_failure_once_it_is_declared(arithmetic, precision):
    sound = [case for case in cases_of(*PRODUCTS, *OTHERS) if status(case) == "pass"]
    counts = Counter(status(case, arithmetic, precision) for case in sound)
    assert sum(status(case, arithmetic) != "pass" for case in sound) > 30
    assert set(counts) <= {"pass", "unspecified"}
    assert counts["pass"] > 0.9 * len(sound)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("precision", ["tf32", "bfloat16", "float16"])
@pytest.mark.parametrize("fault", ["ignores-alpha", "swaps-pads"])
def test_a_bug_is_as_wrong_as_at_full_precision(fault, precision):
    broken = [
        case
        for case in cases_of("operators/Gemm/float32", "operators/Conv/float32")
        if (status(case), status(case, fault=fault)) == ("pass", "wrong")
    ]
    assert len(broken) > 2
    assert {status(case, precision, precision, fault) for case in broken} == {"wrong"}


@pytest.mark.slow
def test_a_coarser_arithmetic_than_the_declared_one_is_imprecise(cli):
    found = statuses(cli, [f"{PRODUCTS[0]}/basic"], "arithmetic=bfloat16", "--precision", "tf32")
    assert set(found.values()) == {"imprecise"}
    [summary] = json.loads(cli("report", "out", "--format", "json").out)["runners"].values()
    assert (summary["precision"], summary["ranked"]) == ("tf32", False)
    assert "tf32" in cli("report", "out").out


@np.errstate(over="ignore")
def in_float16(y):
    return y.astype(np.float16).astype(np.float32)


def test_values_that_float16_cannot_hold_excuse_no_misplaced_element():
    case = Selection.of(["operators/Transpose/v13/float32"], "smoke").refs()[0].id
    assert verdict(case, in_float16, None).status == "wrong"
    assert verdict(case, in_float16, "float16").status == "pass"
    assert verdict(case, lambda y: np.roll(in_float16(y), 1), "float16").status == "wrong"


def test_a_case_that_overflows_inside_is_open_unless_the_shape_is_wrong():
    case = "operators/Mul/v14/float32/special"
    lost = verdict(case, lambda y: np.full_like(y, np.nan), "float16")
    assert (lost.status, lost.behaviour) == ("unspecified", "wrong")
    assert "float16" in lost.open_points
    assert verdict(case, lambda y: y[None], "float16").status == "wrong"


def test_a_declared_precision_excuses_no_other_type():
    case = "operators/Add/v14/float64/basic"
    assert verdict(case, lambda y: in_float16(y).astype(np.float64), "float16").status == "wrong"


@pytest.mark.slow
def test_a_folders_stored_outputs_are_judged_at_the_declared_precision_too(cli):
    cli("export", f"{PRODUCTS[0]}/basic", "--out", "folders")
    flags = ("--cases", "folders")
    assert set(statuses(cli, [], "arithmetic=tf32", *flags).values()) == {"wrong"}
    assert set(statuses(cli, [], "arithmetic=tf32", *flags, "--precision", "tf32").values()) == {"pass"}
