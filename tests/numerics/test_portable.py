import hashlib
import math
from decimal import Decimal, localcontext

import numpy as np
import pytest

from optreward.numerics import portable, portable32, streams
from optreward.numerics.kernels import Kernel
from optreward.numerics.vectors import WIDTH, load, store

GENERATOR = np.random.default_rng(0)
SPREAD = GENERATOR.normal(size=20_000) * 10.0 ** GENERATOR.uniform(-8, 2, 20_000)


def of_scalars(function, numbers):
    def fill(numbers, out):
        for at in range(len(numbers)):
            out[at] = function(numbers[at])

    out = np.empty_like(numbers)
    Kernel(fill)(numbers, out)
    return out


def of_vectors(function, numbers):
    def fill(numbers, out):
        for at in range(0, len(numbers), WIDTH):
            store(out, at, function(load(numbers, at)))

    assert len(numbers) % WIDTH == 0
    out = np.empty_like(numbers)
    Kernel(fill)(numbers, out)
    return out


@pytest.mark.parametrize("name", ["sin", "cos", "tan", "tanh", "exp", "log"])
def test_a_function_is_right_to_its_last_few_bits(name):
    numbers = abs(np.append(SPREAD, [1e-310, 1e300])) if name == "log" else SPREAD
    ends = np.array([0, math.inf, -math.inf, math.nan, -1, 800, -800, 1e7, 709.7, -744])
    found = of_scalars(getattr(portable, name), np.append(numbers, ends))
    exact = getattr(np, name)
    assert np.allclose(found[: len(numbers)], exact(numbers), rtol=1e-15, atol=0)
    with np.errstate(all="ignore"):
        assert np.allclose(found[len(numbers) :], exact(ends), equal_nan=True)


def test_exp_and_log_agree_with_decimal_arithmetic_over_the_whole_range():
    exponents = np.linspace(-745, 709.78, 400)
    powers = of_scalars(portable.exp, exponents)
    logs = of_scalars(portable.log, powers)
    with localcontext(prec=40):
        for exponent, power, log in zip(exponents, powers, logs, strict=True):
            assert abs(Decimal(power) - Decimal(exponent).exp()) <= Decimal(math.ulp(power))
            assert abs(Decimal(log) - Decimal(power).ln()) <= Decimal(math.ulp(log))


@pytest.mark.parametrize("name", ["tanh", "exp", "log"])
def test_each_lane_gets_the_bits_that_a_scalar_does(name):
    numbers = np.append(SPREAD, [0, math.inf, -math.inf, math.nan, 1e-310, 800, -800, -744])
    function = getattr(portable, name)
    np.testing.assert_array_equal(of_vectors(function, numbers), of_scalars(function, numbers))


@pytest.mark.parametrize(
    ("name", "relative", "absolute"), [("tanh", 0, 1.5e-6), ("exp", 3e-7, 0), ("log", 3e-7, 0)]
)
def test_a_function_of_float32_is_as_exact_as_it_says(name, relative, absolute):
    numbers = SPREAD.clip(-80, 80).astype(np.float32)
    if name == "log":
        numbers = np.append(abs(numbers), 1 + numbers**2)
    else:
        numbers[0] = np.nan
    function = getattr(portable32, name)
    found = of_vectors(function, numbers)
    exact = getattr(np, name)(numbers.astype(float))
    assert np.allclose(found, exact, rtol=relative, atol=absolute, equal_nan=True)
    np.testing.assert_array_equal(found, of_scalars(function, numbers))
    if name == "tanh":
        assert np.nanmax(abs(found)) <= 1


def test_normals_are_those_of_box_and_muller_with_the_same_bits_everywhere():
    draws = streams.keys(0, "normals", np.arange(10_000)).reshape(100, 100)
    radius = np.sqrt(-2 * np.log(((draws & streams.LOW_HALF) + 0.5) / 2**32))
    exact = radius * np.cos(2 * np.pi * (draws >> streams.HALF) / 2**32)
    found = portable.normals(draws)
    assert np.allclose(found, exact, rtol=0, atol=1e-14)
    assert hashlib.sha256(found.astype("<f8").tobytes()).hexdigest()[:12] == "ba2493342f67"
