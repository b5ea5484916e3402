import mpmath
import numpy as np
import pytest

from onnx_conformance.oracle.special_functions import erf, normal_cdf, normal_quantile


def quantile(p):
    return mpmath.sqrt(2) * mpmath.erfinv(2 * mpmath.mpf(p) - 1)


@pytest.mark.parametrize(
    ("ours", "exact", "points", "tolerance"),
    [
        (erf, mpmath.erf, [-6, -0.9, -1e-300, 1e-9, 0.5, 1, 3.3], 3e-16),
        (normal_cdf, mpmath.ncdf, [-10, -1, 0, 0.3, 8], 3e-14),
        (normal_quantile, quantile, [1e-40, 1e-9, 0.07, 0.3, 0.5 + 1e-9, 0.93, 1 - 1e-15], 1e-15),
    ],
)
def test_values_are_right_to_the_last_digits(ours, exact, points, tolerance):
    with mpmath.workdps(80):
        expected = [float(exact(point)) for point in points]
    np.testing.assert_allclose(ours(np.array(points)), expected, rtol=tolerance)


def test_the_quantile_of_what_is_no_probability_does_not_raise():
    quantiles = normal_quantile(np.array([[0, 1, -0.1, 1.1, np.nan]]))
    np.testing.assert_array_equal(quantiles, [[-np.inf, np.inf, np.nan, np.nan, np.nan]])
