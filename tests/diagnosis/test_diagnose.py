import subprocess
import sys

import numpy as np
import onnx
import pytest


def buried(nodes, shape="[6, 10]", result="[6, 10]"):
    """Fifty nodes. The given ones lead from `a` to `b`, in the middle."""
    steps = ["Tanh", "Sin", "Neg", "Softsign"] * 6
    before = " ".join(f"p{i + 1} = {step}(p{i})" for i, step in enumerate(steps))
    after = " ".join(f"q{i + 1} = {step}(q{i})" for i, step in enumerate(steps))
    body = f"{before} a = Sin(p24) {nodes} q0 = Sin(b) {after}"
    return f"g (float{shape} p0) => (float{result} q24) {{ {body} }}"


def script_fails(folder):
    """With this package out of reach."""
    program = "import sys, runpy; sys.modules['onnx_conformance'] = None; runpy.run_path('repro.py')"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=folder, capture_output=True, text=True, check=False
    )
    assert "ModuleNotFoundError" not in done.stderr
    return done.returncode != 0 and done.stderr


def test_a_healthy_model_has_no_finding(cli, saved):
    assert (
        "Nothing goes wrong"
        in cli("diagnose", saved(buried("b = Softmax(a)")), "--runner", "onnxruntime").out
    )


def test_one_wrong_node_is_found_shrunk_and_reproduced(cli, saved):
    path = saved(buried("[culprit] b = Softmax<axis = 0>(a)"), opset=11)
    out = cli("diagnose", path, "--runner", "reference", "--out", "bug", status=1).out
    assert "at one node\n  Softmax 'culprit'" in out
    model = onnx.load(cli.cwd / "bug/model.onnx")
    assert [node.name for node in model.graph.node] == ["culprit"]
    assert [dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim] == [2, 2]
    assert "Mismatch" in script_fails(cli.cwd / "bug")


def test_a_bug_that_only_a_fusion_has_is_found(cli, saved):
    # onnxruntime fuses the pair, and with a vector on the right it forgets the transposition.
    nodes = """v = Constant<value = float[3] {1, -2, 3}>()
        [turn] t = Transpose<perm = [1, 0]>(a) [times] b = MatMul(t, v)"""
    path = saved(buried(nodes, "[3, 3]", "[3]"))
    assert (
        "2 nodes together\n  Transpose 'turn'\n  MatMul 'times'"
        in cli("diagnose", path, "--runner", "onnxruntime", status=1).out
    )
    cli("diagnose", path, "--runner", "onnxruntime:unoptimized")


@pytest.mark.parametrize(
    ("fault", "status"),
    [("os.abort()", "crash"), ("raise ValueError('no')", "error")],
    ids=["crash", "error"],
)
def test_a_failure_to_run_is_located_too(cli, saved, faulty, fault, status):
    runner = faulty(fault, when="b'Erf' in model")
    out = cli(
        "diagnose", saved(buried("[culprit] b = Erf(a)")), "--runner", runner, "--out", "bug", status=1
    ).out
    assert out.startswith(f"{status}  on faulty 1.0, at one node\n  Erf 'culprit'")
    assert "fails in the same way" in out


def test_a_bug_that_takes_distant_nodes_is_found(cli, saved, faulty):
    runner = faulty("outputs[0] += 1", when="b'Erf' in model and b'Cos' in model")
    far = " ".join(f"t{i + 1} = Sin(t{i})" for i in range(12))
    out = cli("diagnose", saved(buried(f"t0 = Erf(a) {far} b = Cos(t12)")), "--runner", runner, status=1).out
    assert "2 nodes together\n  Erf 't0'\n  Cos 'b'" in out


def test_a_lost_sign_of_zero_is_found_on_the_given_inputs(cli, saved):
    path = saved("g (float[2] x, bool[2] c) => (float[2] y) { a = Neg(x) b = Where(c, a, x) y = Tanh(b) }")
    np.savez(cli.cwd / "inputs.npz", x=np.float32([0, 1]), c=np.array([True, True]))
    assert (
        "Where 'b'"
        in cli("diagnose", path, "--runner", "onnxruntime", "--inputs", "inputs.npz", status=1).out
    )


def test_a_vendors_operator_is_judged_if_the_oracle_knows_it(cli, saved):
    path = saved(buried("b = com.microsoft.FastGelu(a)"), imports=', "com.microsoft": 1')
    out = cli("diagnose", path, "--runner", "onnxruntime").out
    assert "Nothing goes wrong" in out
    assert "Not judged" not in out


def test_any_other_is_passed_through_unjudged(cli, saved):
    path = saved(buried("b = com.microsoft.Trilu(a)"), imports=', "com.microsoft": 1')
    assert "Not judged: Trilu" in cli("diagnose", path, "--runner", "onnxruntime").out


@pytest.mark.parametrize(
    ("case", "runner", "words"),
    [
        ("operators/Pow/v12/int64/wide", "onnxruntime", "Mismatch"),
        ("dtypes/Cast/v19/float8e4m3fn/truth/to:bool", "onnxruntime", "Mismatch"),
        ("operators/Gather/v1/string/basic", "onnxruntime", "Mismatch"),
        ("operators/Abs/v13/bfloat16/basic", "onnxruntime", "NOT_IMPLEMENTED"),
        ("operators/SplitToSequence/v11/float32/keepdims_ignored/split:scalar", "onnxruntime", "Mismatch"),
    ],
)
def test_a_reproducer_fails_without_this_package(cli, case, runner, words):
    cli("repro", case, "--runner", runner, "--out", "bug")
    assert words in script_fails(cli.cwd / "bug")
    report = (cli.cwd / "bug/README.md").read_text()
    assert all(part in report for part in (case, "onnxruntime 1.", "## The rule", "Expected"))


def test_the_script_of_a_case_that_passes_passes_and_no_folder_is_overwritten(cli):
    arguments = (
        "repro",
        "operators/Exp/v13/float32/basic",
        "--backend",
        "onnxruntime.backend",
        "--out",
        "bug",
    )
    assert "does not fail" in cli(*arguments).out
    assert not script_fails(cli.cwd / "bug")
    assert "not empty" in cli(*arguments, status=2).err


def test_inputs_that_an_interface_cannot_express_are_bad_input(cli, saved):
    path = saved("g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }")
    np.savez(cli.cwd / "inputs.npz", x=np.ones(2, np.float32), w=np.ones(2, np.float32))
    err = cli("diagnose", path, "--inputs", "inputs.npz", "--backend", "onnxruntime.backend", status=2).err
    assert "overrides an initializer" in err
