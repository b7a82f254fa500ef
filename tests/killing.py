"""Every command, stopped at random moments and repeated, must end as an unbroken one does.

python -m tests.killing STOPS SEED [COMMAND...]
"""

import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, suppress
from pathlib import Path

import pandas as pd

from tests.support import OPTREWARD, ROOT, SMALL, command, flags
from tests.trainers import hills

PIPES = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
LONGER = {**SMALL, "lifetime.steps": 100_000}
BRED = {key: value for key, value in LONGER.items() if key != "reward.values"}
BRED |= {"search.method": "genetic", "search.generations": 6}
FEW = {"search.generations": 4, "search.founders": 64, "search.confirm": 48}
STEPPED = {"search.total_lifetimes": 50, "search.confirm": 4}
WORLDS = {"evolution.steps": 12_000, "evolution.replicates": 3}
COMMANDS = {
    "search": ["search", "hungry-thirsty", *flags({**LONGER, "search.method": "race"})],
    "genetic": ["search", "hungry-thirsty", *flags(BRED)],
    "evaluate": ["evaluate", "hungry-thirsty", "--lifetimes", "3000", *flags(LONGER)],
    "sweep": ["sweep", "hungry-thirsty", "--vary", "domain.slip=[0, 0.1]", *flags(LONGER)],
    "simulator": ["search", "mountain-car", *flags(STEPPED)],
    "gymnasium": ["evaluate", "gymnasium:Acrobot-v1", "--lifetimes", "2"],
    "trainer": ["search", "hill.toml"],
    "formula": ["search", str(ROOT / "searches/drive.toml"), *flags(FEW)],
    "program": ["search", "hungry-thirsty", *flags({**BRED, **FEW, "search.method": "program"})],
    "ppo": ["evaluate", "hungry-thirsty", "--lifetimes", "900", "--set", "learner.name=ppo"],
    "rules": ["evolve", *flags({**WORLDS, "domain.rules": str(ROOT / "domains/sharing.py")})],
    "evolve": ["evolve", *flags(WORLDS)],
    "contest": ["contest", "--reward", "meal=1", "--reward", "birth=10", "--worlds", "40"],
    "analyse": ["analyse", "evolve", "--ancestry"],
    "export": ["export", "evolve", "--format", "alife,csv", "--force"],
    "replay": ["replay", "evolve", "--steps", "2000", "--force"],
    "reproduce": ["reproduce", "ackley-littman-1991", "--part", "reinforce"],
}
COMMANDS["reproduce"] += flags({"evolution.steps": 1000, "evolution.replicates": 10})


def results(out):
    """What a user reads. Parts may be cut otherwise, and a trainer's times and logs differ."""
    if out.is_file():
        return out.read_bytes()
    plain = [path for path in out.rglob("*.*") if path.match("summary.json") or path.match("*.csv")]
    found = {path.relative_to(out): path.read_bytes() for path in plain}
    tables = {path.name: pd.read_parquet(path) for path in out.glob("*.parquet")}
    if "trainings.parquet" in tables:
        tables["trainings.parquet"].drop(columns=["seconds", "log"], inplace=True)
    return found | {name: table.to_csv() for name, table in tables.items()}


def stop(words, seconds, number):
    """What was wrong with how it stopped."""
    with subprocess.Popen([*OPTREWARD, *words], **PIPES) as process:
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=seconds)
        process.send_signal(number)
        message = process.communicate()[1]
    clean = process.returncode in (0, -number, 128 + number) and "Traceback" not in message
    return [] if clean else [f"{number.name} at {seconds:.2f} s: {process.returncode}, {message}"]


def main(stops, seed, *names):
    luck, failed = random.Random(int(seed)), False
    hills.write("time.sleep(0.1)\nreturn hill")
    for name in names or COMMANDS:
        words = COMMANDS[name]
        command(*words, "--out", f"{name}-warm", check=True)
        began = time.monotonic()
        command(*words, "--out", name, check=True)
        seconds, faults = time.monotonic() - began, []
        again = [*words, "--out", f"{name}-stopped"]
        for moment in sorted(luck.uniform(0.1, 1) for _ in range(int(stops))):
            number = luck.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
            faults += stop(again, seconds * moment, number)
        if (done := command(*again)).returncode:
            faults.append(done.stderr)
        elif results(Path(name)) != results(Path(again[-1])):
            faults.append("other results")
        print(f"{name}, {seconds:.1f} s:", *faults or ["the same"], flush=True)
        failed |= bool(faults)
    sys.exit(failed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        main(*sys.argv[1:])
