"""What does GAE's lambda trade? The advantage's bias and variance, against its exact value.

A fixed policy walks FrozenLake, and its critic is the exact value plus a fixed error.

python analysis/bias_and_variance.py [FIGURE.svg]
"""

import sys
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import optreward

SPEC = {"domain": {"name": "gymnasium:FrozenLake-v1"}}
GAMMA, EPSILON, ERROR = 0.99, 0.1, 0.1  # the last is the sd of the critic's error
SAMPLES, STEPS = 400, 400  # episodes from each state and action, and the longest


def main(path: str) -> None:
    env = optreward.as_gymnasium(SPEC)
    generator = np.random.default_rng(0)
    states, actions = len(env.P), len(env.actions)
    # [state, action, outcome]. An outcome is a chance, the state reached, a reward and an ending.
    table = np.zeros((states, actions, 3, 4))
    for state, action in np.ndindex(states, actions):
        table[state, action, : len(env.P[state][action])] = env.P[state][action]
    chance, paid, ends = (table[..., part] for part in (0, 2, 3))
    reached = table[..., 1].astype(int)

    best = optreward.solve(SPEC).set_index("state")["actions"]
    policy = np.full((states, actions), EPSILON / actions)
    for state, seen in enumerate(env.observations):
        policy[state, env.actions.index(best[seen][0])] += 1 - EPSILON
    onward = np.einsum("sao,saot->sat", chance * (1 - ends), np.eye(states)[reached])
    expected = (chance * paid).sum(axis=2)
    chain = np.einsum("sa,sat->st", policy, onward)
    values = np.linalg.solve(np.eye(states) - GAMMA * chain, (policy * expected).sum(axis=1))
    exact = expected + GAMMA * onward @ values - values[:, None]

    def drawn(chances: Any) -> Any:
        """An outcome for each row of chances."""
        uniform = generator.random((*chances.shape[:-1], 1))
        return (chances.cumsum(axis=-1)[..., :-1] <= uniform).sum(axis=-1)

    critic = values + generator.normal(0, ERROR, states)
    steps = []
    now, taken, _ = np.indices((states, actions, SAMPLES))
    for _ in range(STEPS):
        outcome = now, taken, drawn(chance[now, taken])
        following = reached[outcome]
        step = [paid[outcome], critic[now], critic[following], ends[outcome]]
        steps.append(np.array(step, np.float32))
        now = following
        taken = drawn(policy[now])
    *arrays, terminated = np.stack(steps, axis=-1)

    rows = {}
    for lam in (0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 1):
        first = optreward.gae(*arrays, gamma=GAMMA, lam=lam, terminated=terminated)[..., 0]
        # An error that a state's actions share is only a baseline, and misleads no update.
        errors = first.mean(axis=2) - exact
        variance = first.var(axis=2, ddof=1).mean()
        bias = errors.var(axis=1, ddof=1).mean() - variance / SAMPLES  # Noise may leave it below 0.
        rows[lam] = {"bias squared": bias, "variance": variance}
    found = pd.DataFrame(rows).T.rename_axis("lambda")
    print(found.round(5).to_string())
    figure = Figure(figsize=(8, 3), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2), found, strict=True):
        axes.plot(found[name], marker="o")
        axes.set(xlabel="lambda", ylabel=f"{name} of the advantage")
    figure.savefig(path)
    print(f"Figure: {path}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "bias-and-variance.svg")
