"""fitscope's own quantile and test of a trend give what SciPy's do."""

import random

import pytest
from scipy import stats

from fitscope.comparison.student_t import t_quantile
from fitscope.findings.over_time.trend import chance_of_rise


@pytest.mark.parametrize("freedom", [1, 1.01, 1.7, 2, 3.3, 9, 39, 500.5, 10**6])
def test_the_t_quantile(freedom):
    for probability in (0.025, 0.5, 0.6, 0.9, 0.95, 0.975, 0.9995, 0.99999):
        expected = stats.t.ppf(probability, freedom)
        assert t_quantile(freedom, probability) == pytest.approx(expected, rel=1e-4, abs=1e-9)


@pytest.mark.parametrize("count", [5, 6, 17, 40])
@pytest.mark.parametrize("digits", [0, 6], ids=["ties", "no ties"])
def test_kendalls_test(count, digits):
    noise = random.Random(count)
    for slope in (-0.3, 0, 0.05, 0.3, 5):
        values = [round(slope * at + noise.gauss(0, 2), digits) for at in range(count)]
        test = stats.kendalltau(range(count), values, method="asymptotic", alternative="greater")
        assert chance_of_rise(values) == pytest.approx(test.pvalue, abs=1e-12)
