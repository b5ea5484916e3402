"""Execution providers of onnxruntime: the built-in variants, and a user's own."""

import json
import subprocess

import numpy as np
import onnx
import pytest

from onnx_conformance.errors import InputError
from onnx_conformance.workers.disclosure import recorded_options
from onnx_conformance.workers.environments import environment_of, prepare
from onnx_conformance.workers.runners import resolve

RELU = "operators/Relu/v14/float32/basic"
EVERY_PROVIDER = {
    RELU: "pass",
    "operators/Conv/v11/float32/basic/image:2d/placed:no": "pass",
    "operators/Det/v11/float32/batches/batch:none/order:3": "unsupported: fallback to CPU EP",
}
OF_A_CONSTANT = (
    '<ir_version: 8, opset_import: ["": 18]> g () => (float y) <float[2, 2] w = {1, 2, 3, 5}> { y = Det(w) }'
)
IN_A_BRANCH = """
<ir_version: 8, opset_import: ["": 18]> g (float[2, 2] x, bool c) => (float y) {
    y = If <then_branch = a () => (float z) { z = Det(x) }, else_branch = b () => (float z) { z = Det(x) }> (c)
}"""
OWN = """
name = "mine"
base = "onnxruntime"

[options]
provider = "WebGpuExecutionProvider"
plugin = "onnxruntime_ep_webgpu"
device = "0"
provider_options = { enableInt64 = true }
session_options = { graph_optimization_level = "ORT_ENABLE_BASIC", session.disable_prepacking = 1 }

[environment]
ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER = "1"
"""


@pytest.mark.slow
def test_openvino_states_its_limits_and_keeps_float32(expect):
    own = {
        "operators/Resize/v11/int16/repeat/mode:omitted": "unsupported: Input element type must be",
        "graphs/Loop/v17/float32/usual_opset": "error: OpenVINO-EP-subgraph",
        "operators/Sub/v14/int64/wide": "wrong",
        "graphs/MaxPool/v12/float32/empty_batch": "error: Batch size is zero",
    }
    expect("onnxruntime:openvino", EVERY_PROVIDER | own)


@pytest.mark.slow
def test_webgpu_finds_a_device_by_itself_and_names_it(expect, cli):
    own = {"operators/Tile/v13/bfloat16/basic": "unsupported: Provider type for Tile"}
    expect("onnxruntime:webgpu", EVERY_PROVIDER | own)
    summary = json.loads(cli("report", "out", "--format", "json").out)["runners"]["onnxruntime:webgpu"]
    assert summary["versions"]["device"] in cli("report", "out").out

    reproducer = cli(
        "repro",
        "operators/Det/v11/float32/batches/batch:none/order:3",
        "--runner",
        "onnxruntime:webgpu",
        "--out",
        "bug",
    )
    assert "fails in the same way" in reproducer.out
    assert (cli.cwd / "bug/providers.py").exists()


@pytest.mark.slow
def test_webgpu_without_a_driver_does_not_start(cli):
    cli.variables["VK_ICD_FILENAMES"] = str(cli.cwd / "none.json")
    assert "no Vulkan device" in cli("run", RELU, "--runner", "onnxruntime:webgpu", status=1).err


@pytest.mark.slow
@pytest.mark.parametrize("model", [OF_A_CONSTANT, IN_A_BRANCH], ids=["folded", "in a branch"])
def test_the_cpu_computes_nothing_for_a_provider(cli, model):
    folder = cli.cwd / "cases/det/test_data_set_0"
    folder.mkdir(parents=True)
    proto = onnx.parser.parse_model(model)
    onnx.save(proto, folder.parent / "model.onnx")
    inputs = [np.eye(2, dtype=np.float32), np.array(True)][: len(proto.graph.input)]
    for kind, values in {"input": inputs, "output": [np.array(-1 + 2 * bool(inputs), np.float32)]}.items():
        for index, value in enumerate(values):
            onnx.save_tensor(onnx.numpy_helper.from_array(value), folder / f"{kind}_{index}.pb")
    rows = cli.run(
        "--cases", "cases", "--runner", "onnxruntime", "--runner", "onnxruntime:webgpu", "--jobs", 1
    )
    statuses = {runner: row.status for (_, runner), row in rows.items()}
    assert statuses == {"onnxruntime": "pass", "onnxruntime:webgpu": "unsupported"}


@pytest.mark.slow
def test_a_users_plug_in_gets_its_options_from_a_runner_toml_or_the_command_line(cli):
    """WebGPU takes int64 only if it is asked to, and then keeps 32 bits."""
    case, python = "operators/Sub/v14/int64/wide", prepare(resolve("onnxruntime:webgpu")).command[0]
    (cli.cwd / "mine").mkdir()
    (cli.cwd / "mine/runner.toml").write_text(OWN)
    asking = "import onnxruntime_ep_webgpu as plugin; print(plugin.get_library_path(), end='')"
    library = subprocess.check_output([python, "-c", asking], text=True)
    typed = "onnxruntime:webgpu:provider_options.enableInt64=1"
    runners = ["./mine", "./mine:provider_options.enableInt64=0", f"./mine:plugin={library}", typed]
    rows = cli.run(case, *(f"--runner={name}" for name in runners), "--python", python, "--jobs", 1)
    assert {runner: row.status for (_, runner), row in rows.items()} == {
        "mine": "wrong",
        "mine:provider_options.enableInt64=0": "unsupported",
        f"mine:plugin={library}": "wrong",
        typed: "wrong",
    }
    assert (
        "offers no npu" in cli("run", case, "--runner", "./mine:device=npu", "--python", python, status=1).err
    )


def test_a_session_option_reaches_the_session(cli):
    """The optimizer gets this case's shape wrong."""
    case = "graphs/Div/v13/float32/reciprocal_then_mul/side:left/one:adds-rank/use:alone"
    by_attribute = "onnxruntime:session_options.graph_optimization_level=ORT_DISABLE_ALL"
    by_entry = "onnxruntime:session_options.optimization.disable_specified_optimizers=DivMulFusion"
    rows = cli.run(
        case, *(f"--runner={name}" for name in ("onnxruntime", by_attribute, by_entry)), "--jobs", 1
    )
    assert [rows[case, name].status for name in ("onnxruntime", by_attribute, by_entry)] == [
        "wrong",
        "pass",
        "pass",
    ]


def test_a_bad_option_stops_the_runner_and_says_what_is_allowed(cli):
    complaints = {
        "session_options.threads=2": "intra_op_num_threads",
        "session_options.execution_mode=fast": "ORT_SEQUENTIAL",
        "session_options.session.disable_cpu_ep_fallback=0": "never a pass",
        "plugin=some_module": "needs `provider` too",
        "provider=Mine:plugin=./libmine.so": "an absolute path",
        "cuda": "has no CUDAExecutionProvider",
    }
    said = cli(
        "run", RELU, *(f"--runner=onnxruntime:{each}" for each in complaints), "--no-site", status=1
    ).err
    for option, words in complaints.items():
        [line] = [
            line for line in said.splitlines() if line.startswith(f"onnxruntime:{option} did not start")
        ]
        assert words in line


def test_cuda_has_tf32_off_or_declares_it():
    plain, reduced = resolve("onnxruntime:cuda"), resolve("onnxruntime:cuda:tf32")
    assert (plain.options["provider_options"], plain.claim.precision) == ({"use_tf32": "0"}, None)
    assert (reduced.options["provider_options"], reduced.claim.precision) == ({"use_tf32": "1"}, "tf32")
    pinned = resolve("onnxruntime:cuda==1.32.0")
    assert (pinned.is_locked, "onnxruntime-gpu==1.32.0" in pinned.requirements) == (True, True)


SPOILS_CUDA = f"""
import sys, types
sys.path.append({str(resolve("onnxruntime").folder)!r})
import cuda_devices, providers
cuda_devices._runtime = lambda: types.SimpleNamespace(
    cudaGetLastError=lambda: 0,
    cudaDeviceSynchronize=lambda: 700 * bool(hoard),
    cudaGetErrorString=lambda code: b"an illegal memory access was encountered",
)
with providers.isolated(providers.CUDA):
    hoard.extend([1] * (b"Neg" in model))
    if hoard:
        raise RuntimeError("CUDA failure 700")
"""


def test_an_error_that_cuda_keeps_is_held_against_one_case(cli, faulty):
    cases = [f"operators/{name}/v13/float32/basic" for name in ("Abs", "Neg", "Relu")]
    rows = cli.run(*cases, "--runner", faulty(SPOILS_CUDA, when="True"), "--jobs", 1)
    assert [rows[case, "faulty"].status for case in cases] == ["pass", "crash", "pass"]
    assert "an illegal memory access" in rows[cases[1], "faulty"].message


def test_prune_keeps_a_variants_environment(cli, monkeypatch):
    monkeypatch.setenv("ONNX_CONFORMANCE_CACHE", str(cli.cwd / "cache"))
    cli.variables["ONNX_CONFORMANCE_CACHE"] = str(cli.cwd / "cache")
    environment_of(resolve("onnxruntime:webgpu")).mkdir(parents=True)
    assert "Nothing to remove" in cli("runners", "prune").out


def test_a_credential_among_a_providers_options_is_withheld():
    runner = resolve("onnxruntime:provider_options.auth_key=hunter2hunter2")
    assert "hunter2" not in runner.name + str(recorded_options(runner))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('base = "ort"', "`base` must be one of .*onnxruntime"),
        ('base = "onnxruntime"\n[options]\nprovidr = "X"', "no option 'providr'. It has: optimize, provider"),
        ('base = "onnxruntime"\nrequirements = "absent.txt"', "`requirements` names"),
        ('base = "onnxruntime"\n[variants.v.settings]\nrole = "importer"', "variants.v.settings"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, words):
    (tmp_path / "runner.toml").write_text(f'name = "mine"\n{text}')
    with pytest.raises(InputError, match=words):
        resolve(str(tmp_path))
