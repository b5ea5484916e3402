import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

from onnx_conformance.oracle import evaluate


def expected(nodes, opset=20, **feeds):
    model = onnx.parser.parse_model(f'<opset_import: ["": {opset}]> g () => (double y) {{ {nodes} }}')
    return evaluate(model, {name: np.asarray(x) for name, x in feeds.items()}).outputs[0]


@pytest.mark.parametrize("length", [6, 7])
def test_a_one_sided_inverse_restores_the_signal(length):
    x = np.random.default_rng(0).normal(size=(2, length, 1))
    y = expected("s = DFT <onesided = 1> (x) y = DFT <onesided = 1, inverse = 1> (s, n)", x=x, n=length)
    assert_allclose(y.value, x, atol=1e-14)


def test_a_short_one_sided_spectrum_is_padded_with_zeros():
    y = expected("y = DFT <onesided = 1, inverse = 1> (s, n)", s=[[[0.0, 0], [4, 0]]], n=8)
    assert_allclose(y.value.ravel(), np.cos(np.arange(8) * np.pi / 4), atol=1e-15)


@pytest.mark.parametrize(("opset", "first"), [(17, 4 / 46), (29, 0.08)])
def test_the_hamming_coefficients_change_in_opset_29(opset, first):
    assert_allclose(expected("y = HammingWindow (n)", opset, n=2).value, [first, 1], rtol=1e-6)


def test_mel_bands_must_be_triangles_on_the_mel_scale():
    y = expected("y = MelWeightMatrix (m, n, r, low, high)", m=8, n=256, r=16000, low=0.0, high=8000.0)

    def bank(hertz):
        corners = np.rint(hertz * 256 / 16000)
        return np.float32([np.interp(np.arange(129), corners[i : i + 3], [0, 1, 0]) for i in range(8)]).T

    by_mels = bank(700 * (np.geomspace(1, 1 + 8000 / 700, 10) - 1))
    assert not y.rejects(by_mels).any()
    assert y.rejects(by_mels / 2).all()
    assert y.rejects(bank(np.linspace(0, 8000, 10))).all()
