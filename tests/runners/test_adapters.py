"""Each built-in adapter, on its real backend."""

import pytest


def statuses(cli, runner, cases):
    rows = cli.run(*cases, "--runner", runner)
    return {
        case: {row.status for (name, _), row in rows.items() if name.startswith(f"operators/{case}")}
        for case in cases
    }


PACKED = ("bfloat16", "float8e4m3fn", "float8e5m2fnuz", "int4", "uint4", "int2", "uint2", "string")


@pytest.mark.parametrize("runner", ["onnxruntime", "onnxruntime:unoptimized", "oracle"])
def test_every_storage_type_goes_in_and_comes_out(cli, runner):
    cases = [f"Cast/v25/{name}/source" for name in PACKED] + [
        f"Cast/v25/float32/target/to:{name}" for name in PACKED
    ]
    assert statuses(cli, runner, cases) == {case: {"pass"} for case in cases}


def test_onnxruntime_reads_bfloat16_that_it_made_from_strings(cli):
    assert [
        row.status for row in cli.run("Cast/v21/string/pair/to:bfloat16", "--runner", "onnxruntime").values()
    ] == ["pass"]


@pytest.mark.slow
def test_onnx_tf_builds_its_environment_and_tells_refusals_from_errors(cli):
    expected = {
        "Relu/v13/float32/basic": {"pass"},
        "Add/v13/bfloat16/basic": {"pass"},
        "Mish/v18/float32/basic": {"unsupported"},
        "Mod/v13/uint64/basic": {"unsupported"},
        "Sum/v13/float32/broadcast/shapes:suffix": {"error"},
    }
    assert statuses(cli, "onnx-tf", list(expected)) == expected


@pytest.mark.slow
def test_another_release_is_built_and_named(cli):
    cli(
        "run",
        "Relu/v13/float32/basic",
        "Cast/v21/int4/source",
        "--runner",
        "onnxruntime==1.23.2",
        "--out",
        "out",
    )
    assert {(runner, row.status) for (_, runner), row in cli.rows().items()} == {
        ("onnxruntime==1.23.2", "pass")
    }
    assert '"onnxruntime": "1.23.2"' in cli("report", "out", "--format", "json").out
