"""Kanagawa and Doya's (2024) questions, asked on our grid. This is not a reproduction.

Agents are paid only for meals and moves, by rewards that evolve, and are born and die by hazard.
Does the reward for food turn positive? Does that for a move split between worlds? Are those for a
poor food and for a poison unstable?

python analysis/foods_and_moves.py [WORLDS [STEPS [FOLDER]]]
"""

import sys
from pathlib import Path

import pandas as pd

import optreward

WORLD = {
    "rules": Path(__file__).parent.parent / "domains" / "hazard.py",
    "evaluation": False,
    "mutation_df": 1,
    "mutation_sd": 0.02,
    "carnivores": 0,
    "carnivore_every": 0,
    "agent_damage": 0,
    "corpse_energy": 0,
    "walls": 0,
    "wall_damage": 0,
    "trees": 0,
    "tree_least": 0,
    "tree_growth": 0,
    "plants": 1000,
    "plant_growth": 0.002,
}
FOODS = {
    "plant only": {},
    "with a poor food": {"poor": {"energy": 0.2 * 3, "growth": 0.002}},
    "with a poison": {"poison": {"energy": -0.6 * 3, "growth": 0.0005}},
}


def main(worlds: int = 32, steps: int = 20_000, folder: str = "runs/foods-and-moves") -> None:
    rows = []
    for name, foods in FOODS.items():
        events = ["plant", "move", *foods]
        domain = {"name": "ecology", **WORLD, "foods": foods, "evolved_rewards": events}
        spec = {"domain": domain, "evolution": {"replicates": int(worlds), "steps": int(steps)}}
        home = Path(folder, name.replace(" ", "-"))
        run = optreward.evolve(spec, out=home / "worlds", progress=True)
        tested = optreward.analyse(run, out=home / "analysis", progress=True).summary["selection"]
        # Mutations have heavy tails, so a world is described by its median survivor.
        medians = run.survivors.groupby("replicate").median(numeric_only=True)
        if not tested:  # Every world died out.
            continue
        for gene in [*(f"{event}_reward" for event in events), "bias"]:
            by_world = medians[gene]
            spread = {f"{share:.0%}": by_world.quantile(share) for share in (0.1, 0.5, 0.9)}
            facts = {key: tested[gene][key] for key in ("worlds", "shift", "p_holm")}
            rows.append(
                {"foods": name, "gene": gene, **facts, "positive": (by_world > 0).mean(), **spread}
            )
    print(pd.DataFrame(rows).round(3).to_string(index=False))


if __name__ == "__main__":
    main(*sys.argv[1:])  # type: ignore[arg-type]
