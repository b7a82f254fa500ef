"""A table's policy. Those of networks and tiles are tested with the agents that learn them."""

import numpy as np
import pytest

from optreward import InputError, Policy

TABLE = Policy({"greedy_actions": np.array([2, 0, 255, 1], np.uint8)})


def test_a_table_maps_the_number_of_an_observation_to_its_action():
    assert [TABLE(observation) for observation in (0, np.int64(1), [2])] == [2, 0, 255]
    assert type(TABLE(3)) is int
    assert TABLE([3, 0, 3]).tolist() == TABLE([[3], [0], [3]]).tolist() == [1, 2, 1]


@pytest.mark.parametrize("observation", [-1, 4, 0.5, np.nan, [0, 9]])
def test_a_table_refuses_what_is_none_of_its_observations(observation):
    with pytest.raises(InputError, match="whole numbers from 0 to 3"):
        TABLE(observation)


def test_a_table_refuses_an_observation_of_several_numbers():
    with pytest.raises(InputError, match="flat, with 1 number"):
        TABLE([[0, 1]])


def test_a_table_is_saved_and_loaded_as_plain_arrays(tmp_path):
    np.savez(tmp_path / "policy.npz", **TABLE.arrays)
    with np.load(tmp_path / "policy.npz", allow_pickle=False) as arrays:
        loaded = Policy(arrays)
    assert loaded(range(4)).tolist() == [2, 0, 255, 1]
