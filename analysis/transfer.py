"""Does the best reward depend on who learns from it? Each learner's, scored with every other.

python analysis/transfer.py [LEARNER...]
"""

import sys

import pandas as pd

import optreward

SPEC = "boxes-constant"
SEARCH = {
    "reward.values": [-1, -0.1, 0, 0.1, 1],
    "reward.tie": [["fed_1_open", "fed_2_open"]],
    "search.confirm": 240,
    "search.explain": 0,
}


def main(learners: list[str]) -> None:
    found = {
        name: optreward.search(SPEC, settings={**SEARCH, "learner.name": name}).summary
        for name in learners
    }
    rewards = {f"best for {name}": summary["best"]["reward"] for name, summary in found.items()}
    rewards["fitness-based"] = found[learners[0]]["baseline"]["reward"]
    table = pd.DataFrame(rewards).T
    matrix = {}
    for name in learners:
        run = optreward.evaluate(SPEC, table, lifetimes=240, settings={"learner.name": name})
        rows = run.candidates.to_dict("records")
        matrix[name] = [f"{r['mean']:.0f} ({r['low']:.0f} to {r['high']:.0f})" for r in rows]
    print(table.to_string(), "\n\nMean fitness on fresh lifetimes, with its 95% interval:")
    print(pd.DataFrame(matrix, table.index).to_string())


if __name__ == "__main__":
    main(sys.argv[1:] or ["q-learning", "sarsa", "reinforce", "actor-critic", "ppo"])
