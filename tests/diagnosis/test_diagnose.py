import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

from onnx_conformance.workers.templates import write_runner

ROUNDING = Path(__file__).parents[1] / "scope/rounding"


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
    assert [node.op_type for node in model.graph.node] == ["Softmax"]
    assert [dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim] == [2, 2]
    assert "Mismatch" in script_fails(cli.cwd / "bug")


@pytest.mark.slow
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
@pytest.mark.slow
def test_a_failure_to_run_is_located_too(cli, saved, faulty, fault, status):
    runner = faulty(fault, when="b'Erf' in model")
    out = cli(
        "diagnose", saved(buried("[culprit] b = Erf(a)")), "--runner", runner, "--out", "bug", status=1
    ).out
    assert out.startswith(f"{status}  on faulty 1.0, at one node\n  Erf 'culprit'")
    assert "fails in the same way" in out


def test_no_node_is_blamed_for_a_type_that_only_a_piece_takes_or_gives(cli, saved, faulty):
    fault = """if any(x.dtype == np.float16 for x in feeds.values()):
    raise NotImplementedError('an input of float16')
if b'Erf' in model:
    raise NotImplementedError('Erf')
outputs = [x.astype(np.float32) for x in outputs]"""
    nodes = "h = Cast<to = 10>(a) n = Sin(h) f = Cast<to = 1>(n) [culprit] b = Erf(f)"
    path = saved(buried(nodes))
    out = cli("diagnose", path, "--runner", faulty(fault, when="True"), status=1).out
    assert out.startswith("unsupported  on faulty 1.0, at one node\n  Erf 'culprit'")
    assert out.count("on faulty 1.0, at") == 1


def test_no_node_is_blamed_for_the_opset(cli, saved, faulty):
    is_new = "__import__('onnx').load_from_string(model).opset_import[0].version > 17"
    runner, path = faulty("raise NotImplementedError('so new')", when=is_new), saved(buried("b = Neg(a)"))
    out = cli("diagnose", path, "--runner", runner, "--out", "bug", status=1).out
    assert out.startswith("unsupported  on faulty 1.0, even for a model that only copies these inputs\n")
    assert "one node" not in out
    assert len(onnx.load(cli.cwd / "bug/model.onnx").graph.node) == 0
    assert "only copies" in cli("check", path, "--runner", runner, "--live", status=1).out
    old = saved(buried("b = Neg(a)"), "old.onnx", opset=17)
    assert "does not run" in cli("compare", old, path, "--runner", runner, status=2).err


@pytest.mark.parametrize(
    "also", ["b'Identity' in model", "not __import__('onnx').load_from_string(model).graph.node"]
)
def test_a_runner_with_one_message_for_all_that_it_lacks_still_has_the_node_named(cli, saved, faulty, also):
    runner = faulty("raise NotImplementedError('no')", when=f"b'Erf' in model or {also}")
    out = cli("diagnose", saved(buried("[culprit] b = Erf(a)")), "--runner", runner, status=1).out
    assert out.startswith("unsupported  on faulty 1.0, at one node\n  Erf 'culprit'")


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


def test_any_other_is_passed_through_unjudged_and_the_headline_says_so(cli, saved):
    path = saved(buried("b = com.microsoft.Trilu(a)"), imports=', "com.microsoft": 1')
    out = cli("diagnose", path, "--runner", "onnxruntime").out
    assert out.startswith("1 of 51 nodes could not be judged")
    assert "Not judged: Trilu" in out
    assert "Nothing goes wrong" not in out


def layers():
    """Two products, and behind them a Conv with uneven pads."""
    return """g (float[1, 2, 8, 8] x, float[8, 8] m, float[2, 2, 3, 3] w) => (float[1, 2, 7, 7] y) {
        [first] a = MatMul(x, m) t = Tanh(a) [second] b = MatMul(t, m)
        [broken] c = Conv<pads = [1, 1, 0, 0]>(b, w) y = Tanh(c) }"""


@pytest.mark.slow
def test_a_wrong_node_behind_imprecise_ones_comes_first(cli, saved):
    runner = f"{ROUNDING}:arithmetic=tf32:fault=swaps-pads"
    out = cli("diagnose", saved(layers()), "--runner", runner, "--out", "bug", status=1).out
    wrong, imprecise, *_ = out.split("\n\n")
    assert wrong.startswith("wrong")
    assert "Conv 'broken'" in wrong
    assert imprecise.startswith("imprecise")
    assert all(f"'{name}'" in imprecise for name in ("first", "second"))
    for folder, operator in [("bug", "Conv"), ("bug/fault-2", "MatMul")]:
        assert [node.op_type for node in onnx.load(cli.cwd / folder / "model.onnx").graph.node] == [operator]


@pytest.mark.slow
def test_a_declared_precision_excuses_its_rounding_and_nothing_else(cli, saved):
    shutil.copytree(ROUNDING, cli.cwd / "tf32")
    settings = cli.cwd / "tf32/runner.toml"
    settings.write_text('precision = "tf32"\n' + settings.read_text().replace('"float32"', '"tf32"'))
    assert "Nothing goes wrong" in cli("diagnose", saved(layers()), "--runner", "./tf32").out
    out = cli("diagnose", saved(layers()), "--runner", "./tf32:fault=swaps-pads", status=1).out
    assert "Conv 'broken'" in out
    assert "MatMul" not in out


def test_every_operator_that_a_runner_refuses_is_named_once(cli, saved, faulty):
    fault = "raise NotImplementedError('no Erf' if b'Erf' in model else 'no Cosh')"
    runner = faulty(fault, when="b'Erf' in model or b'Cosh' in model")
    done = cli("diagnose", saved(buried("e = Erf(a) f = Erf(e) b = Cosh(f)")), "--runner", runner, status=1)
    assert "The whole model: unsupported" in done.err
    assert (done.out.count("unsupported  on"), done.out.count("The same at 1 more place: 'f'")) == (2, 1)


def test_a_failure_that_takes_an_open_dimension_is_located(cli, saved, faulty):
    runner = faulty("raise ValueError('no')", when="b'batch' in model and b'Erf' in model")
    path = saved(buried("[culprit] b = Erf(a)", "[batch, 10]", "[batch, 10]"))
    assert "at one node\n  Erf 'culprit'" in cli("diagnose", path, "--runner", runner, status=1).out


@pytest.mark.slow
def test_an_overflow_of_float16_is_the_models_and_not_the_runners(cli, saved):
    path = saved("""g (float[4] x) => (float[4] y) <float k = {3000}> {
        large = Mul(x, k) h = Cast<to = 10>(large) [square] s = Mul(h, h) r = Sqrt(s) y = Cast<to = 1>(r) }""")
    assert cli("diagnose", path, "--runner", "onnxruntime").out.startswith(
        "The model overflows float16 at Mul 'square'"
    )
    assert cli("check", path, "--live", "--runner", "onnxruntime").out.startswith("risky")


@pytest.mark.slow
def test_the_nodes_that_a_transformer_breaks_are_found(cli, saved):
    write_runner(cli.cwd / "optimizer", "transformer")
    adapter = cli.cwd / "optimizer/adapter.py"
    path, runner = (
        saved(buried("[culprit] b = Erf(a)")),
        ("--runner", "./optimizer", "--python", sys.executable),
    )
    assert "Nothing goes wrong" in cli("diagnose", path, *runner).out
    adapter.write_text(
        adapter.read_text().replace(".SerializeToString()", ".SerializeToString().replace(b'Erf', b'Cos')")
    )
    out = cli("diagnose", path, *runner, "--out", "bug", status=1).out
    assert "at one node\n  Erf 'culprit'\n  values:" in out
    assert "fails in the same way" in out


def test_an_interruption_prints_what_is_known(cli, saved, faulty):
    stall = cli.cwd / "stalled"
    fault = f"""
if b'Erf' in model:
    outputs[0] += 1
elif b'q24' in model:
    open({str(stall)!r}, 'w').close()
    time.sleep(60)"""
    far = " ".join(f"t{i + 1} = Sin(t{i})" for i in range(20))
    path = saved(buried(f"[culprit] t0 = Erf(a) {far} b = Cos(t20)"))
    process = cli.start("diagnose", path, "--runner", faulty(fault, when="True"))
    while not stall.exists() and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    out, _ = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "Erf 'culprit'" in out
    assert "Interrupted, with" in out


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
@pytest.mark.slow
def test_a_reproducer_fails_without_this_package(cli, case, runner, words):
    cli("repro", case, "--runner", runner, "--out", "bug")
    assert words in script_fails(cli.cwd / "bug")
    report = (cli.cwd / "bug/README.md").read_text()
    assert all(part in report for part in (case, "onnxruntime 1.", "## The rule", "Expected"))


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_layer_normalization_before_its_opset_is_the_fault_only_of_a_transformer_that_writes_it(cli, saved):
    write_runner(cli.cwd / "optimizer", "transformer")
    adapter, runner = (
        cli.cwd / "optimizer/adapter.py",
        ("--runner", "./optimizer", "--python", sys.executable),
    )
    graph = "g (float[2, 3] x, float[3] s) => (float[2, 3] y) {{ t = Tanh(x) y = {}(t, s) }}"
    given = saved(graph.format("LayerNormalization"), opset=14)
    for arguments in (("--runner", "onnxruntime"), runner):
        assert "onnxruntime's own operator" in cli("diagnose", given, *arguments).out
    fuse = """
_keep = transform

def transform(model):
    import onnx
    fused = onnx.load_from_string(_keep(model))
    for node in fused.graph.node:
        node.op_type = node.op_type.replace("Mul", "LayerNormalization")
    return fused.SerializeToString()
"""
    adapter.write_text(adapter.read_text() + fuse)
    assert "validity:" in cli("diagnose", saved(graph.format("Mul"), opset=14), *runner, status=1).out


def test_outputs_of_another_shape_are_not_said_to_be_off_by_a_share(cli, saved, faulty):
    path = saved("g (float[4] x) => (float[4] y) { y = Neg(x) }")
    out = cli("diagnose", path, "--runner", faulty("outputs[0] = outputs[0][:2]"), status=1).out
    assert "The outputs have other shapes" in out
