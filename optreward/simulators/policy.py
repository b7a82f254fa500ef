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
            `tile_weights` [tile, action]. Continuous actions have their `limits`.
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
        outputs = self.outputs(given.reshape(-1, size).astype(float))
        if "limits" in self.arrays:
            actions = outputs.clip(*self.arrays["limits"].T).astype(np.float32)
            return actions[0] if single else actions
        return int(outputs[0].argmax()) if single else outputs.argmax(axis=1)

    def outputs(self, observations: NDArray[np.float64]) -> NDArray[np.float64]:
        """For observations [sample, number]: each action's value, logit or mean."""
        arrays, values = self.arrays, observations
        if "tile_weights" in arrays:
            tiling = Tiling(*(arrays[name] for name in Tiling._fields))  # type: ignore[arg-type]
            return np.asarray(arrays["tile_weights"][tiling.rows(values)].sum(axis=1))
        for layer in range(sum(name.startswith("weights_") for name in arrays)):
            weights = arrays[f"weights_{layer}"].astype(float)
            if layer == 0 and arrays["one_hot"]:
                values = weights.T[values[:, 0].astype(int)]
            else:
                if layer > 0:
                    values = np.tanh(values) if arrays["activation"] == "tanh" else values.clip(0)
                values = np.einsum("si,oi->so", values, weights)
            values = values + arrays[f"biases_{layer}"]
        return values
