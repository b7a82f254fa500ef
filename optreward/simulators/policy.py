"""A trained agent's greedy policy, in plain arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from optreward.core.errors import InputError
from optreward.simulators.tiling import Tiling


class Policy:
    """Call it with an observation to get the action that its agent took in tests.

    Args:
        arrays: such as `numpy.load("policy.npz")`. A network has `weights_0` [output, input],
            `biases_0` and so on for each layer, and its `activation`. A tile coding has
            `tile_weights` [tile, action]. Continuous actions have their `limits`. An agent that
            normalised its observations has their `running_mean` and `running_deviation`.
    """

    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.arrays = dict(arrays)

    def __call__(self, observation: ArrayLike) -> Any:
        """Flat observations may also come as the rows of an array, and so then do the actions."""
        given, size = np.asarray(observation, np.float32), int(self.arrays["observation_size"])
        single = given.ndim == 0 or given.shape == (size,)
        if given.size != size if single else given.shape[1:] not in [(size,), *[()] * (size == 1)]:
            raise InputError(
                f"This policy's observations are flat, with {size} number(s), but it was given the "
                f"shape {given.shape}. gymnasium.spaces.flatten makes one flat."
            )
        actions = self._actions(self.outputs(given.reshape(-1, size).astype(float)))
        if not single:
            return actions
        is_one_choice = "limits" not in self.arrays and "parts" not in self.arrays
        return int(actions[0]) if is_one_choice else actions[0, ...]

    def _actions(self, outputs: NDArray[np.float64]) -> NDArray[Any]:
        """One for each row of outputs, as the environment takes it."""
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

    def _check_categories(self, observations: NDArray[np.float64]) -> None:
        first = int(self.arrays["first_category"])
        last = first + int(self.arrays["categories"]) - 1
        known = observations.round().clip(first, last) == observations
        if not known.all():
            raise InputError(
                f"This policy's observations are whole numbers from {first} to {last}, but it was "
                f"given {observations[~known][0]:g}."
            )

    def outputs(self, observations: NDArray[np.float64]) -> NDArray[np.float64]:
        """For observations [sample, number]: each action's value, logit or mean."""
        arrays, values = self.arrays, observations
        if "categories" in arrays:
            self._check_categories(values)
        if "running_mean" in arrays:
            values = (values - arrays["running_mean"]) / arrays["running_deviation"]
            values = values.clip(-arrays["clip_obs"], arrays["clip_obs"])
        if "tile_weights" in arrays:
            tiling = Tiling(*(arrays[name] for name in Tiling._fields))  # type: ignore[arg-type]
            return np.asarray(arrays["tile_weights"][tiling.rows(values)].sum(axis=1))
        for layer in range(sum(name.startswith("weights_") for name in arrays)):
            weights = arrays[f"weights_{layer}"].astype(float)
            if layer == 0 and arrays["one_hot"]:
                values = weights.T[values[:, 0].astype(int) - arrays.get("first_category", 0)]
            else:
                if layer > 0:
                    values = np.tanh(values) if arrays["activation"] == "tanh" else values.clip(0)
                values = np.einsum("si,oi->so", values, weights)
            values = values + arrays[f"biases_{layer}"]
        return values
