"""The bitwise operators in place, on values that each of them changes."""

import operator

import pytest

import mantissa as mt


@pytest.mark.parametrize(("apply", "expected"), [(operator.iand, 2), (operator.ior, 7), (operator.ixor, 5)])
def test_a_view_sees_a_bitwise_update(apply, expected):
    x = mt.tensor([6])
    view = x[:]
    apply(x, 3)
    assert view.tolist() == [expected]
