"""Each built-in adapter, on its real backend."""

import sys

import pytest


def statuses(cli, runner, cases):
    rows = cli.run(*cases, "--runner", runner)
    return {
        case: {row.status for (name, _), row in rows.items() if name.startswith(f"operators/{case}")}
        for case in cases
    }


PACKED = ("bfloat16", "float8e4m3fn", "float8e5m2fnuz", "int4", "uint4", "int2", "uint2", "string")


@pytest.mark.parametrize("runner", ["onnxruntime", "onnxruntime:unoptimized", "oracle"])
@pytest.mark.slow
def test_every_storage_type_goes_in_and_comes_out(cli, runner):
    cases = [f"Cast/v25/{name}/source" for name in PACKED] + [
        f"Cast/v25/float32/target/to:{name}" for name in PACKED
    ]
    assert statuses(cli, runner, cases) == {case: {"pass"} for case in cases}


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_release_whose_binding_has_no_bfloat16_is_still_given_it(expect):
    cases = ["operators/Identity/v21/bfloat16/basic", "operators/Cast/v21/float8e5m2/source/to:float32"]
    expect("onnxruntime==1.19.2", dict.fromkeys(cases, "pass"))


@pytest.mark.slow
def test_an_old_release_refuses_what_a_vendor_operator_gained_later(expect):
    expect(
        "onnxruntime==1.19.2",
        {
            "vendor/FastGelu/v1/float64/basic": "unsupported: earlier form",
            "vendor/GroupQueryAttention/v1/float32/both_ways/causal:0": "unsupported: earlier form",
            "vendor/GroupQueryAttention/v1/float32/sinks/sink:per-head": "unsupported: earlier form",
            # Its optimizer makes this node.
            "quantization/Add/v21/float8e4m3fn/qdq_types/sides:equal": "error: QLinearAdd",
        },
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runner", "case"),
    [
        ("onnxruntime==1.17.3", "graphs/OptionalGetElement/v17/optional-seq-uint8/usual_opset"),
        ("reference==1.18.0", "operators/Abs/v13/bfloat16/basic"),
    ],
)
def test_an_old_release_is_not_blamed_for_values_that_its_binding_does_not_take(expect, runner, case):
    expect(runner, {case: "harness_error"})


DEFAULTS = "graphs/Initializers/v13/float32/default/operator:Add"
BY_POSITION = """
import sys
import onnx, onnxruntime
from onnx import numpy_helper

if sys.argv[1] != "--version":
    session = onnxruntime.InferenceSession(f"{sys.argv[1]}/model.onnx")
    data = f"{sys.argv[1]}/test_data_set_0"
    names = [value.name for value in session.get_inputs()]
    feeds = {name: numpy_helper.to_array(onnx.load_tensor(f"{data}/input_{i}.pb")) for i, name in enumerate(names)}
    onnx.save_tensor(numpy_helper.from_array(session.run(None, feeds)[0]), f"{data}/output_0.pb")
"""


@pytest.mark.parametrize("interface", ["backend", "command"])
def test_an_interface_that_cannot_override_an_initializer_gets_no_result_there(cli, interface):
    (cli.cwd / "run.py").write_text(BY_POSITION)
    (cli.cwd / "runner.toml").write_text(
        f'name = "c"\nrole = "runtime"\ncommand = ["{sys.executable}", "{{runner}}/run.py"]'
    )
    runner = ["--backend", "onnxruntime.backend"] if interface == "backend" else ["--runner", "."]
    rows = cli.run(DEFAULTS, *runner, "--jobs", 1)
    assert {case: row.status for (case, _), row in rows.items()} == {f"{DEFAULTS}/order:left": "pass"}


WITHOUT_LIBRARIES = """
import onnxruntime

# As in onnxruntime-gpu without cuDNN: it is listed, and a session that asks for it gets the CPU.
onnxruntime.get_available_providers = lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"]
"""


def test_a_provider_that_is_listed_but_does_not_load_stops_the_runner(cli):
    (cli.cwd / "sitecustomize.py").write_text(WITHOUT_LIBRARIES)
    cli.variables |= {"PYTHONPATH": str(cli.cwd), "ORT_DISABLE_TELEMETRY": "1"}
    runner = "onnxruntime:provider=CUDAExecutionProvider"
    err = cli("run", "operators/Relu/v14/float32/basic", "--runner", runner, "--no-site", status=1).err
    assert "did not start" in err
    assert "CUDAExecutionProvider is in this build of onnxruntime, but could not be loaded" in err
