import numba
import numpy as np

from optreward.engine.cpu.tables import softmax
from optreward.numerics.vectors import WIDTH, load, store


@numba.njit
def exponentials(exponents):
    found = np.empty_like(exponents)
    for at in range(0, len(exponents), WIDTH):
        store(found, at, softmax.exp(load(exponents, at)))
    return found


def test_the_exponential_is_that_of_float64_rounded():
    luck = np.random.default_rng(0)
    sizes = [[0, 30] * 4, luck.uniform(0, 30, 2**20), 10 ** luck.uniform(-12, 1, 2**20)]
    exponents = -np.concatenate(sizes).astype(np.float32)
    assert np.array_equal(exponentials(exponents), np.exp(exponents, dtype=float).astype("f4"))
