import math

import numba
import numpy as np
import pytest

from optreward.engine.cpu.networks import matrices
from optreward.numerics import portable, vectors

DICE = np.random.default_rng(0)
SPREAD = DICE.normal(size=20_000) * 10.0 ** DICE.uniform(-8, 2, 20_000)


@pytest.mark.parametrize("name", ["sin", "cos", "tan", "tanh", "exp", "log"])
def test_a_function_is_right_to_its_last_few_bits(name):
    own, expected = numba.vectorize(getattr(portable, name).py_func), getattr(np, name)
    numbers = abs(np.append(SPREAD, [1e-310, 1e300])) if name == "log" else SPREAD
    assert np.allclose(own(numbers), expected(numbers), rtol=1e-15, atol=0)
    with np.errstate(all="ignore"):
        ends = np.array([0, math.inf, -math.inf, math.nan, -1, 800, -800, 1e7])
        assert np.allclose(own(ends), expected(ends), equal_nan=True)


def test_the_functions_of_vectors_are_right_to_float32():
    @numba.njit
    def apply(x, above_one, out):
        for at in range(0, len(x), matrices.LANES):
            vectors.store(out[0], at, matrices.tanh(matrices.vector(x, at)))
            vectors.store(out[1], at, matrices.exp(matrices.vector(x, at)))
            vectors.store(out[2], at, matrices.log(matrices.vector(above_one, at)))

    x = SPREAD.clip(-80, 80).astype(np.float32)
    x[0] = np.nan
    apply(x, above_one := 1 + x**2, out := np.zeros((3, len(x)), np.float32))
    assert np.allclose(out[0], np.tanh(x), rtol=0, atol=1.5e-6, equal_nan=True)
    assert np.nanmax(abs(out[0])) <= 1
    assert np.allclose(out[1], np.exp(x), rtol=5e-7, atol=0, equal_nan=True)
    assert np.allclose(out[2, 1:], np.log(above_one[1:]), rtol=5e-7, atol=0)
