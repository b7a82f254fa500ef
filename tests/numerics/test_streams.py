import numpy as np
from scipy import stats

from optreward.numerics import streams


def test_mix_is_splitmix64():
    assert streams.mix.py_func(np.array([streams.GOLDEN])) == [0xE220A8397B1DCDAF]


def test_draws_are_uniform_and_unrelated_across_seeds_purposes_lifetimes_and_steps():
    numbers = np.arange(20_000)
    keys = streams.keys(0, "a", numbers)
    others = [streams.keys(1, "a", numbers), streams.keys(0, "b", numbers), np.roll(keys, 1)]
    draws = np.array([streams.mix.py_func(k) for k in (keys, keys + streams.GOLDEN, *others)])
    assert stats.kstest(draws.ravel()[:80_000] / 2.0**64, "uniform").pvalue > 0.001
    assert abs(np.corrcoef(draws / 2.0**64)[0, 1:]).max() < 4 / np.sqrt(len(numbers))
