"""Do worlds founded with the champion's reward outlast those of random founders?

python analysis/champion.py EVOLVE_RUN
"""

import sys

import optreward

TRIAL = {"evolution.strategies": "L", "evolution.replicates": 40, "evolution.steps": 5000}


def main(folder: str) -> None:
    found = optreward.analyse(folder)
    champion = found.summary["champions"][0]
    line = optreward.Lineage(folder).descent(champion["id"], log=champion["log"])
    print(f"The champion had {champion['offspring']} offspring and {len(line) - 1} ancestors.")

    spec = optreward.load(folder).record["spec"]
    settings = {**TRIAL, "seed": spec["seed"] + 1, "evolution.lineage": False}
    weights = {"domain.founder_weights": [champion[name] for name in found.channels.index]}
    heirs = optreward.evolve(spec, settings=settings | weights, progress=True)
    random = optreward.evolve(spec, settings=settings, progress=True)
    survival = optreward.analyse([heirs, random])
    print(survival.table("survival").assign(group=["champion", "random"]).to_string(index=False))
    print(survival.table("comparisons").filter(regex="outlives|_p$").to_string(index=False))
    print("Watch:", optreward.replay(heirs))


if __name__ == "__main__":
    main(sys.argv[1])
