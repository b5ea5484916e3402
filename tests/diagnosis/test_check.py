"""Each test makes its own results, so that none depends on what is published."""

import json
from functools import cache

import numpy as np
import onnx
import pytest

from onnx_conformance.cases.traits import of_real_models
from onnx_conformance.diagnosis.check import Question
from onnx_conformance.diagnosis.loading import load_structure
from onnx_conformance.diagnosis.predicting.evidence import Outcome
from onnx_conformance.diagnosis.predicting.forecast import Forecast
from onnx_conformance.diagnosis.predicting.gathering import gather
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.spec.facts import REVISION, facts_of
from onnx_conformance.suites.zoo import inventory

pytestmark = pytest.mark.slow

STAMPS = "Stamps"
POOL = """g (float[1, 2, 8, 8] x) => (float[1, 2, 8, 8] y) {{
    y = MaxPool<kernel_shape = [2, 2], auto_pad = "SAME_UPPER", dilations = [{0}, {0}]>(x) }}"""
TRANSPOSED = (
    "g (float[4, 3] a, float{} b) => (float{} y) {{ t = Transpose<perm = [1, 0]>(a) y = MatMul(t, b) }}"
)
IN_A_BRANCH = """g (bool c, bfloat16[2] x) => (bfloat16[2] y) { y = If(c) <
    then_branch = t () => (bfloat16[2] p) { [inner] p = Abs(x) },
    else_branch = e () => (bfloat16[2] q) { q = Identity(x) }> }"""
IN_A_FUNCTION = """g (bfloat16[2] x) => (bfloat16[2] y) { y = f.F(x) }
    <domain: "f", opset_import: ["": 18]> F (a) => (b) { b = Abs(a) }"""
SIZE = "g (bfloat16[2] x) => (bfloat16[2] y) { [size] y = Abs(x) }"


@pytest.fixture
def answer(cli, saved):
    """What the results in `out`, which are of one runner, say of a model."""

    @cache
    def forecast():
        [evidence] = gather([cli.cwd / "out"], (), None)
        return Forecast(evidence)

    return lambda graph, **options: Question.about(load_structure(saved(graph, **options))).answer(forecast())


def verdicts(cli, *arguments, status=0):
    runners = json.loads(cli("check", *arguments, "--format", "json", status=status).out)["runners"]
    return {name: answer["verdict"] for name, answer in runners.items()}


def test_a_version_or_a_type_that_never_runs_is_a_no_with_a_way_out(cli, answer):
    queries = [
        "operators/Abs/v13/basic",
        "operators/Relu/float32/basic",
        "operators/Add/float32/basic",
        STAMPS,
    ]
    cli.run(*queries, "--runner", "onnxruntime")
    expectations = [
        ("g (float[2] x) => (float[2] y) { t = Relu(x) y = Add(t, x) }", {}, "yes", ""),
        (SIZE, {}, "no", "works in float32"),
        (IN_A_BRANCH, {}, "no", "'inner'"),
        (IN_A_FUNCTION, {"imports": ', "f": 1'}, "no", "Abs-13 in bfloat16"),
        ("g (float[2] x) => (float[2] y) { y = Add(x, x) }", {"opset": 6}, "no", "at opset 7"),
        ("g (float[2] x) => (float[2] y) { y = Relu(x) }", {"opset": 29}, "no", "works at opset 28"),
        ("g (float[2] x) => (float[2] y) { y = Relu(x) }", {"opset": 99}, "unknown", "newer than the suite"),
        ("g (float[2] x) => (float[2] y) { y = v.Odd(x) }", {"imports": ', "v": 1'}, "unknown", "v.Odd"),
        ("g (float[2] x) => (float[2] y) { y = Neg(x) }", {}, "unknown", "Neg-13 was not tested"),
    ]
    for graph, options, verdict, words in expectations:
        found = answer(graph, **options)
        assert (found.verdict, words in repr(found.reasons)) == (verdict, True), found


def test_a_wrong_answer_counts_only_for_a_model_that_has_its_cause(cli, answer):
    queries = [
        "operators/MaxPool/v12/float32",
        "operators/Slice/v13/float32",
        "graphs/MatMul/float32/transposed",
    ]
    cli.run(*queries, STAMPS, "--runner", "onnxruntime")
    assert "dilation:2" in repr(answer(POOL.format(2)).reasons)
    assert [answer(POOL.format(dilation)).verdict for dilation in (2, 1)] == ["risky", "yes"]
    assert "Transpose → MatMul" in repr(answer(TRANSPOSED.format("[4]", "[3]")).reasons)
    assert answer(TRANSPOSED.format("[4, 5]", "[3, 5]")).verdict == "yes"
    forward = """g (float[4, 6] x) => (float[4, 3] y) <int64[1] s = {1}, int64[1] e = {4}, int64[1] one = {1}> {
        y = Slice(x, s, e, one, one) }"""
    assert answer(forward).verdict == "yes"


def test_a_shape_that_folds_is_not_a_fed_one(cli, answer, faulty):
    is_fed = "len(__import__('onnx').load_from_string(model).graph.input) > 1"
    runner = faulty("raise NotImplementedError", when=is_fed)
    queries = ["Reshape/v14/float32", "operators/Shape/v15/float32", STAMPS]
    cli.run(*queries, "--runner", runner)
    fed = answer("g (float[2, 3] x, int64[2] s) => (float[a, b] y) { y = Reshape(x, s) }")
    assert (fed.verdict, fed.reasons[0].way_out) == ("no", "works with a constant shape")
    folded = "g (float[2, 3] x) => (float[2, 3] y) { s = Shape(x) y = Reshape(x, s) }"
    assert answer(folded).verdict == "yes"


NARROWS = (
    "outputs[0] = outputs[0].astype('int32').astype('int64') if outputs[0].dtype == 'int64' else outputs[0]"
)


def test_huge_integers_are_a_caveat_unless_the_model_has_them_or_cannot(cli, answer, faulty):
    queries = ["operators/Add/v14/int64", "operators/Shape/v15/float32/basic", STAMPS]
    cli.run(*queries, "--runner", faulty(NARROWS, when="b'Add' in model"))
    fed = answer("g (int64[2] x) => (int64[2] y) { y = Add(x, x) }")
    assert (fed.verdict, fed.caveats[0].words) == ("yes", "Add can go wrong on data with huge integers")
    dimensions = answer("g (float[n, 3] x) => (int64[2] y) { s = Shape(x) y = Add(s, s) }")
    assert (dimensions.verdict, dimensions.caveats) == ("yes", [])
    held = answer("g (int64[1] x) => (int64[1] y) <int64[1] c = {1099511627776}> { y = Add(x, c) }")
    assert (held.verdict, "which its constants hold" in held.reasons[0].words) == ("risky", True)


def test_an_ordinary_failure_in_float64_does_not_make_one_of_huge_integers(cli, answer, faulty):
    narrows_both = f"{NARROWS}; outputs[0] = outputs[0] * 2 if outputs[0].dtype == 'float64' else outputs[0]"
    cli.run("operators/Gather/v13/basic", STAMPS, "--runner", faulty(narrows_both, when="b'Gather' in model"))
    found = answer("g (int64[4] x, int64[2] i) => (int64[2] y) { y = Gather(x, i) }")
    assert (found.verdict, "huge integers" in found.caveats[0].words) == ("yes", True)


def test_no_opset_is_advised_in_which_the_case_is_wrong(cli, answer, faulty):
    refuses = "__import__('onnx').load_from_string(model).opset_import[0].version == 11"
    runner = faulty(f"assert not {refuses}; {NARROWS}", when="b'Gather' in model")
    cli.run("operators/Gather/int64", "operators/Gather/float32/basic", STAMPS, "--runner", runner)
    graph = "g ({0}[4] x, int64[2] i) => ({0}[2] y) {{ y = Gather(x, i) }}"
    assert answer(graph.format("float"), opset=11).reasons[0].way_out == "works at opset 13"
    [reason] = answer(graph.format("int64"), opset=11).reasons
    assert (reason.verdict, reason.way_out) == ("no", "")


def test_a_case_that_was_stamped_with_a_later_opset_says_nothing_of_its_own(cli, answer):
    cli.run("operators/Conv/v11/float32/basic", "--runner", "onnxruntime", "--opsets", "13-21")
    graph = "g (float[1, 1, 4, 4] x, float[1, 1, 2, 2] w) => (float[1, 1, 3, 3] y) { y = Conv(x, w) }"
    assert "tested only from opset 13" in repr(answer(graph, opset=11).reasons)
    assert "tested only from" not in repr(answer(graph, opset=13).reasons)


@pytest.mark.parametrize("greatest", [127, 63])
def test_the_range_of_8_bit_weights_is_known_though_they_are_not_kept(tmp_path, greatest):
    model = onnx.parser.parse_model("""<ir_version: 7, opset_import: ["": 13]>
        g (uint8[2, 256] a) => (int32[2, 256] y) { y = MatMulInteger(a, b) }""")
    weights = np.random.default_rng(0).integers(-greatest, greatest, (256, 256), np.int8)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "b"))
    onnx.save(model, tmp_path / "model.onnx")
    [use] = Question.about(load_structure(tmp_path / "model.onnx")).model.uses
    assert ("B:beyond-7-bits" in facts_of(use)) == (greatest == 127)


def test_a_case_that_is_about_two_operators_is_found_in_a_model(cli, answer, faulty):
    """Other cases only surround their pattern with Neg, and there it does not count."""
    runner = faulty("outputs[0] += 1", when="b'Neg' in model and b'ArgMax' in model")
    queries = ["Pairs/v13/float32/use:alone", "operators/ArgMax/v13/float32", "operators/Neg/v13/float32"]
    cli.run(*queries, "operators/Relu/v13/float32", STAMPS, "--runner", runner)
    graph = "g (float[4, 5] x) => (int64[4, 1] y) {{ t = {}(x) y = ArgMax<axis = 1>(t) }}"
    assert "Neg → ArgMax" in answer(graph.format("Neg"), opset=13).reasons[0].words
    assert answer(graph.format("Relu"), opset=13).verdict == "yes"


def test_a_transformers_bug_is_found_by_its_cause_at_other_shapes(cli, saved):
    cli.run("graphs/Reshape/float32", "operators/Reshape/v14/float32", STAMPS, "--runner", "onnxoptimizer")
    graph = """g (float[5, 7, 4] x) => (float[35, 2, 2] y) <int64[2] a = {{35, 4}}, int64[3] b = {{{}, 2, 2}}> {{
        t = Reshape(x, a) y = Reshape(t, b) }}"""
    asked = "--results", "out", "--runner", "onnxoptimizer"
    assert "Reshape → Reshape" in cli("check", saved(graph.format(0)), *asked).out
    assert verdicts(cli, saved(graph.format(35)), *asked) == {"onnxoptimizer": "yes"}
    assert "no runtime and no importer" in cli("check", saved(graph.format(0)), *asked[:2], status=2).err


def test_the_table_has_a_line_for_each_runner_and_the_hints_fit(cli, saved):
    cli.run("operators/Abs/v13/basic", STAMPS)
    path = saved("g (float[2] x) => (float[2] y) { t = Tanh(x) y = Neg(t) }")
    together = cli("check", path, "--results", "out").out
    assert [line.split()[:2] for line in together.split("\n\n")[0].splitlines()] == [
        ["unknown", "onnxruntime"],
        ["unknown", "reference"],
    ]
    assert "--runner onnxruntime shows every reason" in together
    assert "--live --runner onnxruntime" in together
    named = cli("check", path, "--results", "out", "--runner", "reference", "--runner", "onnxruntime").out
    assert "shows every reason" not in named
    assert all(part in named for part in ("Tanh-13", "Neg-13", "--live --runner"))

    refused = cli("check", saved(SIZE), "--results", "out", "--runner", "onnxruntime", status=1).out
    assert all(part in refused for part in ("onnxruntime 1.", "'size'", "operators/Abs/v13/bfloat16/basic"))
    assert "--live" not in refused
    assert verdicts(cli, path, "--results", "out", "--runner", "tract") == {"tract": "unknown"}
    assert "Did you mean 'tract'" in cli("check", path, "--results", "out", "--runner", "trakt", status=2).err


def test_the_published_results_answer_for_those_that_run_models(cli, saved):
    found = verdicts(cli, saved(SIZE))
    assert (found["onnxruntime"], found["reference"]) == ("no", "yes")
    assert "onnxruntime-training" in found  # It is published on every suite, and onnx-ad on training alone.
    assert not found.keys() & {"onnxsim", "torch", "onnx-ad"}


def test_a_no_of_a_provider_says_that_the_cpu_was_not_to_help(cli, saved):
    runners = ["--runner", "onnxruntime", "--runner", "onnxruntime:webgpu"]
    out = cli("check", saved(SIZE), *runners, status=1).out
    assert "onnxruntime:webgpu: Here no node may fall back to the CPU" in out
    found = json.loads(cli("check", saved(SIZE), *runners, "--format", "json", status=1).out)["runners"]
    assert {name for name, answer in found.items() if answer["understated"]} == {"onnxruntime:webgpu"}


def test_every_model_of_the_zoo_is_described_by_todays_facts():
    """Rebuild them with `python -m onnx_conformance.suites.zoo.census`."""
    assert set(map(inventory.short, of_real_models())) >= inventory.listed().keys()
    assert all(REVISION in text for text in of_real_models().values())


def test_live_runs_the_model(cli, saved):
    path = saved(
        "g (float[2, 3] x) => (bfloat16[2, 3] y) { s = Softmax<axis = 0>(x) t = Cast<to = 16>(s) y = Abs(t) }"
    )
    assert verdicts(cli, path, "--live") == {"onnxruntime": "no", "reference": "yes"}
    old = saved("g (float[2, 3] x) => (float[2, 3] y) { y = Softmax<axis = 0>(x) }", opset=11)
    assert verdicts(cli, old, "--live") == {"onnxruntime": "yes", "reference": "risky"}


def test_a_model_of_real_size_is_no_yes_until_real_models_have_worked(cli, answer):
    cli.run("operators/Relu/v14/float32", STAMPS, "--runner", "onnxruntime")

    def chain(count):
        nodes = " ".join(f"t{i + 1} = Relu(t{i})" for i in range(count))
        return answer(f"g (float[2] t0) => (float[2] t{count}) {{ {nodes} }}")

    assert chain(3).verdict == "yes"
    [reason] = chain(50).reasons
    assert (reason.verdict, "Too few real models" in reason.words) == ("unknown", True)


def test_a_rank_that_only_the_run_decides_is_in_doubt_where_cases_like_it_fail(cli, answer, faulty):
    has_no_rank = (
        "not __import__('onnx').load_from_string(model).graph.input[0].type.tensor_type.HasField('shape')"
    )
    queries = ["Squeeze/v13/float32", "operators/Relu/v14/float32", "graphs/Cos/unknown_rank", STAMPS]
    cli.run(*queries, "--runner", faulty("raise NotImplementedError", when=has_no_rank))
    graph = "g (float[{}, 3] x) => (float[a, b] y) {{ t = Squeeze(x) u = Relu(t) y = Relu(u) }}"
    assert "only the run decides" in repr(answer(graph.format("n")).reasons)
    assert "only the run decides" not in repr(answer(graph.format(2)).reasons)


def test_a_pass_on_one_cpu_does_not_speak_against_a_like_failure_on_another(write_journal):
    results = {
        "full_range/right:int8/zero_point:least": (Status.WRONG, "old"),
        "full_range/right:int8/zero_point:zero": (Status.PASS, "new"),
        "full_range/right:uint8/zero_point:zero": (Status.PASS, "old"),
        "basic": (Status.PASS, "new"),
    }
    rows = [
        Row(f"operators/MatMulInteger/v10/uint8/{case}", Verdict(status, cpu=cpu), digest="1")
        for case, (status, cpu) in results.items()
    ]
    [evidence] = gather([write_journal(rows)], (), None)
    assert evidence.outcomes.tolist() == [Outcome.WRONG, Outcome.NONE, Outcome.RIGHT, Outcome.RIGHT]


def test_onnxruntimes_early_layer_normalization_is_named_as_such(cli, answer):
    cli.run(STAMPS, "--runner", "onnxruntime")
    graph = "g (float[2, 3] x, float[3] s) => (float[2, 3] y) { y = LayerNormalization(x, s) }"
    [reason] = answer(graph, opset=14).reasons
    assert reason.verdict == "unknown"
    assert all(part in reason.words for part in ("only from opset 17", "onnxruntime's own"))
