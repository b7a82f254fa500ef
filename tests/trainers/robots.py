"""A made-up robot whose best reward is known. Each call adds a line to calls.txt."""

import math
from pathlib import Path

import optreward

BASELINE = {"track": 1.0, "torques": -1e-5, "air": 0.125}

TRAINER = """
import math, random

def result(reward, seed):
    luck = random.Random(repr((seed, reward["track"], reward["torques"])))
    track = math.log10(reward["track"])
    torques = math.log10(reward["torques"] / -1e-5)
    fitness = 0.9 - 0.3 * (track - 0.5) ** 2 - 0.1 * (torques + 0.5) ** 2
    energy = 150 * math.exp(0.4 * (track - torques))
    return {"fitness": fitness + luck.gauss(0, 0.01), "energy": energy + luck.gauss(0, 2)}

def train(life):
    with open("calls.txt", "a") as calls:
        print(life.seed, dict(life.reward), file=calls)
    return result(life.reward, life.seed)
"""

_names = {}
exec(TRAINER, _names)
result = _names["result"]


def true_fitness(reward):
    track = math.log10(reward["track"])
    torques = math.log10(reward["torques"] / -1e-5)
    return 0.9 - 0.3 * (track - 0.5) ** 2 - 0.1 * (torques + 0.5) ** 2


def true_energy(reward):
    return 150 * (reward["track"] / (reward["torques"] / -1e-5)) ** (0.4 / math.log(10))


def write(program='function = "robot.py:train"', total=50):
    Path("robot.py").write_text(TRAINER)
    Path("robot.toml").write_text(
        f"[trainer]\n{program}\nbaseline = {{ track = 1.0, torques = -1e-5, air = 0.125 }}\n"
        f"[search]\ntotal_lifetimes = {total}\n"
    )


def search(settings=None, out="run", workers=1):
    return optreward.search("robot.toml", settings=settings, out=out, workers=workers)
