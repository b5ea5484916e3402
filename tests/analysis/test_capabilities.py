from onnx_conformance.analysis import capabilities
from onnx_conformance.analysis.table import compacted, load
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.spec.schemas import history


def mod(type_name, casts="", **statuses):
    suites = {"narrowing": "dtypes"}
    return [
        Row(
            f"{suites.get(name, 'operators')}/Mod/v13/{type_name}/{name}",
            Verdict(Status(status), casts=casts),
            types={"T": type_name},
        )
        for name, status in statuses.items()
    ]


def test_each_type_gets_the_verdict_that_its_cases_show(write_journal):
    refused = {"basic": "unsupported", "wide": "unsupported", "signs": "unsupported"}
    plain = [
        *mod("int32", basic="pass", wide="pass", signs="wrong"),
        *mod("int8", basic="pass"),
        *mod("int16", basic="pass", shapes="wrong", signs="wrong"),
        *mod("uint8", basic="crash", wide="unsupported"),
        *mod("uint16", basic="pass", wide="unsupported"),
        *mod("float32", basic="error"),
        *mod("int64", basic="pass", narrowing="wrong"),
        *mod("float64", basic="imprecise"),
        *mod("float16", basic="wrong"),
        *(row for name in ("uint32", "uint64", "bfloat16") for row in mod(name, **refused)),
    ]
    cast = [
        *mod("uint32", basic="pass", wide="pass", signs="wrong"),
        *mod("uint64", "uint64 to int64", basic="pass", wide="wrong"),
        *mod("bfloat16", **refused),
    ]
    write_journal(plain, "backend")
    support = capabilities.type_support(load([write_journal(cast, "backend:casting", casts_for="backend")]))
    assert {row.type: (row.verdict, row.cast) for row in support.itertuples()} == {
        "int32": ("sometimes wrong", ""),
        "int8": ("native", ""),
        "int16": ("wrong", ""),
        "uint8": ("crashes", ""),
        "uint16": ("in part", ""),
        "float32": ("fails", ""),
        "int64": ("silently narrowed", ""),
        "float64": ("silently narrowed", ""),
        "float16": ("wrong", ""),
        "uint32": ("exact through autocast", ""),
        "uint64": ("lossy through autocast", "uint64 to int64"),
        "bfloat16": ("refused", ""),
    }


def test_a_deprecated_operator_is_refused_or_run_or_got_wrong(write_journal):
    for runner, statuses in {
        "a": ["unsupported"],
        "b": ["pass", "unsupported"],
        "c": ["pass", "wrong"],
    }.items():
        rows = [
            Row(f"operators/Scatter/v11/int8/{status}", Verdict(Status(status)), may_refuse=True)
            for status in statuses
        ]
        run = write_journal(rows, runner)
    assert list(capabilities.refusable(load([run]).table)["behaviour"]) == [
        "refuses",
        "runs it correctly",
        "wrong",
    ]


def test_more_operators_than_a_byte_counts_need_no_runner_that_casts(write_journal):
    rows = [Row(f"operators/{name}/v13/float32/basic", Verdict(Status.PASS)) for name in history()]
    assert len(capabilities.type_support(compacted(load([write_journal(rows)])))) == len(rows) > 127
