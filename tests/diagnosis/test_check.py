import json

import pytest

from onnx_conformance.diagnosis.check import check
from onnx_conformance.diagnosis.loading import load_structure
from onnx_conformance.locations import shipped

POOL = 'y = MaxPool<kernel_shape = [2, 2], auto_pad = "SAME_UPPER", dilations = [{0}, {0}]>(x)'
IMAGES = "g (float[1, 2, 8, 8] x) => (float[1, 2, 8, 8] y)"
TRANSPOSED = (
    "g (float[4, 3] a, float{} b) => (float{} y) {{ t = Transpose<perm = [1, 0]>(a) y = MatMul(t, b) }}"
)
IN_A_BRANCH = """g (bool c, bfloat16[2] x) => (bfloat16[2] y) { y = If(c) <
    then_branch = t () => (bfloat16[2] p) { [inner] p = Abs(x) },
    else_branch = e () => (bfloat16[2] q) { q = Identity(x) }> }"""
IN_A_FUNCTION = """g (bfloat16[2] x) => (bfloat16[2] y) { y = f.F(x) }
    <domain: "f", opset_import: ["": 18]> F (a) => (b) { b = Abs(a) }"""


@pytest.mark.parametrize(
    ("graph", "options", "verdict", "words"),
    [
        ("g (float[2] x) => (float[2] y) { t = Relu(x) y = Add(t, x) }", {}, "yes", ""),
        ("g (bfloat16[2] x) => (bfloat16[2] y) { y = Abs(x) }", {}, "no", "works in float32"),
        (IN_A_BRANCH, {}, "no", "'inner'"),
        (IN_A_FUNCTION, {"imports": ', "f": 1'}, "no", "Abs-13 in bfloat16"),
        ("g (float[2] x) => (float[2] y) { y = Add(x, x) }", {"opset": 6}, "no", "at opset 7"),
        ("g (float[2] x) => (float[2] y) { y = Relu(x) }", {"opset": 29}, "no", "works at opset 28"),
        ("g (float[2] x) => (float[2] y) { y = Relu(x) }", {"opset": 99}, "unknown", "newer than the suite"),
        ("g (float[2] x) => (float[2] y) { y = v.Odd(x) }", {"imports": ', "v": 1'}, "unknown", "v.Odd"),
        (
            "g (float[2] x) => (float[2] y) { y = com.microsoft.Gelu(x) }",
            {"opset": 20, "imports": ', "com.microsoft": 1'},
            "unknown",
            "com.microsoft.Gelu",
        ),
        (f"{IMAGES} {{ {POOL.format(2)} }}", {}, "risky", "dilation:2"),
        (TRANSPOSED.format("[4]", "[3]"), {}, "risky", "Transpose → MatMul"),
        (TRANSPOSED.format("[4, 5]", "[3, 5]"), {}, "yes", ""),
    ],
)
@pytest.mark.slow
def test_the_published_results_answer_for_onnxruntime(saved, graph, options, verdict, words):
    [answer] = check(load_structure(saved(graph, **options)), [shipped("reports")], ["onnxruntime"]).values()
    assert answer.verdict == verdict, answer
    assert words in repr(answer.reasons)


def verdicts(cli, *arguments, status=0):
    runners = json.loads(cli("check", *arguments, "--format", "json", status=status).out)["runners"]
    return {name: answer["verdict"] for name, answer in runners.items()}


@pytest.mark.slow
def test_what_a_run_did_not_test_is_unknown(cli, saved):
    cli.run("MaxPool/v12/float32/window", "Stamps", "--runner", "onnxruntime")
    plain = saved(
        "g (float[1, 2, 8, 8] x) => (float[1, 2, 7, 7] y) { y = MaxPool<kernel_shape = [2, 2]>(x) }", "a.onnx"
    )
    assert verdicts(cli, plain, "--results", "out") == {"onnxruntime": "yes"}
    assert verdicts(cli, saved(f"{IMAGES} {{ {POOL.format(1)} }}"), "--results", "out") == {
        "onnxruntime": "unknown"
    }
    assert verdicts(cli, plain, "--results", "out", "--runner", "tract") == {"tract": "unknown"}
    assert "Did you mean 'tract'" in cli("check", plain, "--runner", "trakt", status=2).err


@pytest.mark.slow
def test_among_several_runners_an_unknown_one_gives_one_reason_and_the_way_to_the_rest(cli, saved):
    cli.run("Abs/v13/float32/basic")
    path = saved("g (float[2] x) => (float[2] y) { t = Relu(x) y = Neg(t) }")
    together = cli("check", path, "--results", "out").out
    alone = cli("check", path, "--results", "out", "--runner", "reference").out
    assert together.count("  unknown: ") == 2
    assert "--runner reference shows every reason" in together
    assert "Relu-14" in alone
    assert "Neg-13" in alone


@pytest.mark.slow
def test_a_named_runner_that_will_not_run_it_fails_the_gate_with_its_evidence(cli, saved):
    path = saved("g (bfloat16[2] x) => (bfloat16[2] y) { [size] y = Abs(x) }")
    out = cli("check", path, "--runner", "onnxruntime", status=1).out
    assert all(
        part in out for part in ("onnxruntime 1.", "'size'", "operators/Abs/v13/bfloat16/", "(full, 20")
    )
    assert verdicts(cli, path)["reference"] == "yes"


@pytest.mark.slow
def test_a_case_that_is_about_two_operators_is_found_in_a_model(cli, saved, faulty):
    """Other cases only surround their pattern with Neg, and there it does not count."""
    runner = faulty("outputs[0] += 1", when="b'Neg' in model and b'ArgMax' in model")
    queries = [
        "Pairs/v13/float32/use:alone",
        "operators/ArgMax/v13/float32",
        "operators/Neg/v13/float32",
        "Stamps",
    ]
    cli.run(*queries, "--runner", runner)
    graph = "g (float[4, 5] x) => (int64[4, 1] y) {{ t = {}(x) y = ArgMax<axis = 1>(t) }}"
    out = cli("check", saved(graph.format("Neg"), opset=13), "--results", "out").out
    assert "Neg → ArgMax gives wrong answers" in out
    assert verdicts(cli, saved(graph.format("Relu"), opset=13), "--results", "out") == {"faulty": "yes"}


@pytest.mark.slow
def test_live_runs_the_model(cli, saved):
    path = saved(
        "g (float[2, 3] x) => (bfloat16[2, 3] y) { s = Softmax<axis = 0>(x) t = Cast<to = 16>(s) y = Abs(t) }"
    )
    assert verdicts(cli, path, "--live") == {"onnxruntime": "no", "reference": "yes"}
    old = saved("g (float[2, 3] x) => (float[2, 3] y) { y = Softmax<axis = 0>(x) }", opset=11)
    assert verdicts(cli, old, "--live") == {"onnxruntime": "yes", "reference": "risky"}
