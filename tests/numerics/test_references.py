from typing import NamedTuple

import numpy as np

from optreward.numerics.kernels import Kernel, inlined
from optreward.numerics.references import by_reference


class Inner(NamedTuple):
    values: np.ndarray
    step: float


class Outer(NamedTuple):
    times: int
    missing: None
    inner: Inner


@inlined
def advance(inner, missing):
    if missing is None:
        inner.values[1] += inner.step


@Kernel
def advance_often(outer):
    reference = by_reference(outer)
    for _ in range(reference.times):
        advance(reference.inner, reference.missing)


def test_a_step_reads_nested_fields_through_a_reference_and_changes_their_arrays():
    values = np.ones(2)
    advance_often(Outer(3, None, Inner(values, 0.5)))
    assert values.tolist() == [1, 2.5]


class Holder(NamedTuple):
    times: int
    inner: Inner


@Kernel
def advance_through_holder(inner):
    holder = by_reference(Holder(1, by_reference(inner)))
    advance(holder.inner, None)


def test_a_named_tuple_may_hold_a_reference():
    values = np.ones(2)
    advance_through_holder(Inner(values, 0.5))
    assert values.tolist() == [1, 1.5]
