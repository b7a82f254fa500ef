"""A trained agent's greedy policy, in plain arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from optreward.core.arrays import Floats
from optreward.core.errors import InputError
from optreward.simulators.tiling import Tiling


class Policy:
    """Call it with an observation to get the action that its agent took in tests.

    Args:
        arrays: such as `numpy.load("policy.npz")`. A network has `weights_0` [output, input],
            `biases_0` and so on for each layer, and its `activation`. A tile coding has
            `tile_weights` [tile, action]. A table has `greedy_actions` [observation]. Continuous
            actions have their `limits`. An agent that normalised its observations has their
            `running_mean` and `running_deviation`.
    """

    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.arrays = dict(arrays)

    def __call__(self, observation: ArrayLike) -> Any:
        """Flat observations may also come as the rows of an array, and so then do the actions."""
        given = np.asarray(observation, np.float32)
        size = int(self.arrays.get("observation_size", 1))
        is_single = given.shape == (size,) or (size == 1 and given.ndim == 0)
        is_batch = given.shape[1:] == (size,) or (size == 1 and given.ndim == 1)
        if not (is_single or is_batch):
            raise InputError(
                f"This policy's observations are flat, with {size} number(s), but it was given the "
                f"shape {given.shape}. gymnasium.spaces.flatten makes one flat."
            )
        actions = self._actions(self.outputs(given.reshape(-1, size).astype(float)))
        if not is_single:
            return actions
        if "limits" in self.arrays or "parts" in self.arrays:
            return actions[0, ...]
        return int(actions[0])

    def outputs(self, observations: Floats) -> Floats:
        """For observations [sample, number]: each action's value, logit or mean.

        A table keeps no values. It gives 1 for its greedy action, and 0 for the others.
        """
        arrays = self.arrays
        if "greedy_actions" in arrays:
            return self._table_outputs(observations)
        if "categories" in arrays:
            _check_categories(
                observations, int(arrays["first_category"]), int(arrays["categories"])
            )
        if "running_mean" in arrays:
            standardised = (observations - arrays["running_mean"]) / arrays["running_deviation"]
            observations = standardised.clip(-arrays["clip_obs"], arrays["clip_obs"])
        if "tile_weights" in arrays:
            tiling = Tiling(*(arrays[name] for name in Tiling._fields))  # type: ignore[arg-type]
            return np.asarray(arrays["tile_weights"][tiling.rows(observations)].sum(axis=1))
        return self._network_outputs(observations)

    def _table_outputs(self, observations: Floats) -> Floats:
        greedy_actions = np.asarray(self.arrays["greedy_actions"], np.int64)
        _check_categories(observations, 0, len(greedy_actions))
        chosen = greedy_actions[observations.astype(int)]
        return np.asarray(chosen == np.arange(greedy_actions.max() + 1), float)

    def _network_outputs(self, observations: Floats) -> Floats:
        arrays = self.arrays
        layers = sum(name.startswith("weights_") for name in arrays)
        values = observations
        for layer in range(layers):
            weights = arrays[f"weights_{layer}"].astype(float)
            if layer == 0 and arrays["one_hot"]:
                values = weights.T[values[:, 0].astype(int) - arrays.get("first_category", 0)]
            else:
                values = np.einsum("si,oi->so", values, weights)
            values = values + arrays[f"biases_{layer}"]
            if layer < layers - 1:
                values = np.tanh(values) if arrays["activation"] == "tanh" else values.clip(0)
        return values

    def _actions(self, outputs: Floats) -> NDArray[Any]:
        """The action for each row of outputs, as the environment takes it."""
        arrays = self.arrays
        first_choices = arrays.get("first_choices", 0)
        if "limits" in arrays:
            actions = outputs.clip(*arrays["limits"].T).astype(np.float32)
        elif "parts" in arrays:
            logits = np.split(outputs, np.cumsum(arrays["parts"])[:-1], axis=1)
            actions = np.column_stack([part.argmax(axis=1) for part in logits]) + first_choices
        else:
            return np.asarray(outputs.argmax(axis=1) + first_choices)
        shape = arrays.get("action_shape", actions.shape[1:])
        return np.asarray(actions.reshape(len(actions), *shape))


def _check_categories(observations: Floats, first: int, count: int) -> None:
    last = first + count - 1
    known = observations.round().clip(first, last) == observations
    if not known.all():
        raise InputError(
            f"This policy's observations are whole numbers from {first} to {last}, but it was "
            f"given {observations[~known][0]:g}."
        )
