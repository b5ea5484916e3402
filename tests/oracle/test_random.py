import numpy as np
import onnx
import pytest

from onnx_conformance.cases.catalogue import find
from onnx_conformance.judging.comparison import compare
from onnx_conformance.oracle import evaluate

N = 4096
P = np.resize([0.1, 0.7], N)
X = np.linspace(1, 2, N)

# A node, its inputs, an honest sampler and a plausible wrong one.
SAMPLERS = {
    "variance for deviation": (
        "RandomNormalLike <mean = 1.0, scale = 4.0> (x)",
        {"x": X},
        lambda rng: rng.normal(1, 4, N),
        lambda rng: rng.normal(1, 2, N),
    ),
    "high as a width": (
        "RandomUniformLike <low = 0.1, high = 4.0> (x)",
        {"x": X},
        lambda rng: rng.uniform(0.1, 4, N),
        lambda rng: rng.uniform(0.1, 4.1, N),
    ),
    "one chance for all": (
        "Bernoulli (p)",
        {"p": P},
        lambda rng: 1.0 * (rng.random(N) < P),
        lambda rng: 1.0 * (rng.random(N) < P.mean()),
    ),
    "logits as weights": (
        f"Multinomial <sample_size = {N}> (x)",
        {"x": np.array([[1.0, 3.0]])},
        lambda rng: np.int32(rng.random((1, N)) < 1 / (1 + np.exp(-2))),
        lambda rng: np.int32(rng.random((1, N)) < 0.75),
    ),
    "no scaling": (
        "Dropout (x, ratio, training)",
        {"x": X, "ratio": np.array(0.2), "training": np.array(True)},
        lambda rng: X * 1.25 * (rng.random(N) >= 0.2),
        lambda rng: X * (rng.random(N) >= 0.2),
    ),
}


@pytest.mark.parametrize("fault", SAMPLERS)
def test_honest_samples_pass_and_faulty_ones_do_not(fault):
    node, feeds, honest, faulty = SAMPLERS[fault]
    model = onnx.parser.parse_model(f'<opset_import: ["": 22]> g () => (double y) {{ y = {node} }}')
    [y], rng = evaluate(model, feeds).outputs, np.random.default_rng(1)
    assert not any(y.rejects(honest(rng)).any() for _ in range(50))
    assert y.rejects(faulty(rng)).all()


@pytest.mark.parametrize("version", [6, 22])
def test_dropouts_output_must_follow_its_own_mask(version):
    case = find(f"operators/Dropout/v{version}/float32/training/ratio:0.75/outputs:2").build()
    data, rng = case.feeds[0]["data"], np.random.default_rng(3)
    mask, another = (rng.random(data.shape) >= 0.75 for _ in range(2))
    reported = mask.astype(bool if version >= 10 else np.float32)
    assert compare(case, 0, [data * mask * 4, reported])[0] == "pass"
    assert compare(case, 0, [data * another * 4, reported])[0] == "wrong"
