import inspect

import numpy as np

from optreward.numerics import call_graph
from optreward.numerics.kernels import Kernel
from optreward.numerics.vectors import (
    WIDTH,
    cast,
    load,
    put_field,
    store,
    take_field,
    vector_type,
    where,
)


def mix_with_scalars(numbers, out):
    x = load(numbers, 0)
    store(out[0], 0, 1 - x)
    store(out[1], 0, where(x >= 3, x, 0.5))
    store(out[2], 0, where(x >= 3, 1.0, -1.0))
    x += 2 / (x + 1)
    store(out[3], 0, x)


def test_a_scalar_stands_for_itself_in_every_lane_on_either_side():
    x = np.arange(float(WIDTH))
    out = np.zeros((4, WIDTH))
    Kernel(mix_with_scalars)(x, out)
    expected = [1 - x, np.where(x >= 3, x, 0.5), np.where(x >= 3, 1, -1), x + 2 / (x + 1)]
    np.testing.assert_array_equal(out, expected)


def test_fields_of_records_are_read_and_written_by_a_vector_of_indices():
    @Kernel
    def copy_ages(records, indices):
        chosen = load(indices, 0)
        put_field(records, chosen, "energy", cast(take_field(records, chosen, "age"), np.float32))

    records = np.zeros(20, [("flag", "u1"), ("age", "i4"), ("energy", "f4")])
    records["age"] = -np.arange(20)
    indices = np.array([19, 3, 7, 0, 11, 2, 5, 16], np.uint32)
    expected = records.copy()
    expected["energy"][indices] = expected["age"][indices]
    copy_ages(records, indices)
    np.testing.assert_array_equal(records, expected)


def test_the_operators_are_part_of_what_names_a_kernels_cache():
    graph = call_graph._CallGraph()
    graph.visit(mix_with_scalars)
    assert inspect.getsource(vector_type) in graph.facts
