import numpy as np
import pytest

from graphcheck.verify.difference import Tolerance

NAN, INF = float("nan"), float("inf")


@pytest.mark.parametrize(
    ("expected", "actual", "equal"),
    [
        ([3.0, 0.0], [3.00003, 3e-5], True),
        ([3.0, 0.0], [3.0, 1e-3], False),
        ([5e-11, 1e-11], [5e-11, 2e-11], False),
        ([1e9, 1e3], [1.0001e9, 1e3], True),
        ([-1e9, 1.0], [-1e9, 1.1], False),  # a mask does not loosen the rest
        ([-INF, NAN, 1.0], [-INF, NAN, 1.0], True),
        ([1.0, 2.0], [1.0, NAN], False),
        ([INF, 2.0], [1e30, 2.0], False),
        ([1.0, 1.0], [[1.0, 1.0]], False),
        ([1.0], [1], False),
        ([100000, 5], [100001, 5], False),
        ([2**62], [2**62 + 1], False),
    ],
)
def test_the_default_tolerance(expected, actual, equal):
    assert Tolerance().difference(np.array(expected), np.array(actual)).equal is equal


def test_given_tolerances_replace_the_defaults():
    expected, actual = np.array([1.0, 2.0]), np.array([1.00001, 2.0])
    assert not Tolerance(rtol=0, atol=0).difference(expected, actual).equal
    assert Tolerance(atol=0.6).difference(expected, actual + 0.5).equal
    assert Tolerance(rtol=0.2).difference(expected, actual * 1.1).equal
