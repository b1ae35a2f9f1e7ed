import pytest

from benchmarks.consistency import CASES, monte_carlo


@pytest.mark.parametrize("case", ["fixes", "correlated prior", "correlated prior and fixes"])
def test_nees_and_nis_lie_inside_the_99_percent_band(case):
    results = monte_carlo(CASES[case])
    assert results.keys() == {"NEES", "position NEES", "NIS"}
    for name, (mean, low, high) in results.items():
        assert low < mean < high, name


@pytest.mark.parametrize(
    ("case", "statistic", "overconfident"),
    [
        ("fixes, IMU noise set 5× too low", "NEES", True),
        ("fixes, IMU noise set 5× too high", "NEES", False),
        ("fixes, their sigma set 2× too low", "NIS", True),
        ("correlated prior taken as white", "position NEES", True),
    ],
)
def test_a_mistuned_filter_fails_the_same_test(case, statistic, overconfident):
    mean, low, high = monte_carlo(CASES[case])[statistic]
    assert mean > high if overconfident else mean < low
