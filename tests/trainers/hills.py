"""Light trainers, written into a test's folder. Each call adds a line to calls.txt there."""

import textwrap
from pathlib import Path

import optreward

HEAD = """
import os, random, signal, subprocess, sys, time
from pathlib import Path

def train(life):
    with open("calls.txt", "a") as calls:
        print(life.seed, life.reward, life.learner, file=calls)
    a, b = life.reward["a"], life.reward["b"]
    hill = 5 - 10 * (a - 0.7) ** 2 - b**2 + random.gauss(0, 0.1)
"""

SPEC = """
[trainer]
function = "train.py:train"
baseline = { a = 0.1 }

[reward]
bounds = { a = [0, 1], b = [-1, 1] }

[search]
total_lifetimes = 44
confirm = 4
explain = 2
"""


def write(body="return hill"):
    Path("train.py").write_text(HEAD + textwrap.indent(textwrap.dedent(body), "    ") + "\n")
    Path("hill.toml").write_text(SPEC)


def calls():
    return Path("calls.txt").read_text().splitlines() if Path("calls.txt").exists() else []


def usual(options):
    """One worker, unless the test is about workers: each takes longer to start than to train."""
    return {"out": "run", "workers": None if "ray" in options else 1, **options}


def search(settings=None, **options):
    return optreward.search("hill.toml", settings=settings, **usual(options))


def evaluate(rewards=None, settings=None, **options):
    options = {"lifetimes": 3, **usual(options)}
    return optreward.evaluate("hill.toml", rewards, settings=settings, **options)
