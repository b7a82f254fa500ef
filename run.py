#!/usr/bin/env python3
"""Run optreward from a checkout, setting up .venv first if need be.

python3 run.py search hungry-thirsty    any optreward command
python3 run.py test [PYTEST ARGUMENTS]  the tests
python3 run.py lint                     ruff, mypy and import-linter
python3 run.py benchmark [NAME...]      the benchmarks
python3 run.py card                     the GPU's tests at full size and its benchmark, on a GPU
python3 run.py arm [PYTEST ARGUMENTS]   the stored results, on an emulated Arm processor
"""

import hashlib
import os
import platform
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PROGRAMS = HOME / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(PROGRAMS / "python")

EXTRAS = dict.fromkeys(["test", "arm", "lint"], "[dev]")
EXTRAS |= {"benchmark": "[benchmarks]", "card": "[card-checks]"}
LINTERS = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"])


def install(extras: str) -> None:
    """Install the tested versions, unless they are there already."""
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = HOME / f"installed{extras}-{hashlib.sha256(recipe + bytes(ROOT)).hexdigest()[:12]}"
    if stamp.exists():
        return
    print(f"Installing optreward{extras} into {HOME} ...", file=sys.stderr)
    venv.create(HOME, with_pip=True, symlinks=os.name != "nt")
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    intel_mac = (sys.platform, platform.machine()) == ("darwin", "x86_64")
    tested = [] if intel_mac else ["-c", "constraints.txt"]  # Those have no wheels for it.
    if subprocess.call([*pip, *tested, "-e", f".{extras}"], cwd=ROOT, stdout=2):
        sys.exit("The installation failed: see pip's message above.")
    stamp.touch()


def hand_over(words: list[str]) -> None:
    """Have another program take this one's signals, and give its exit status."""
    if os.name != "nt":
        os.execv(words[0], words)
    # On Windows that call would return to the prompt at once, and split arguments at their spaces.
    with subprocess.Popen(words) as program:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The console tells the program too.
    sys.exit(program.returncode)


def main(command: str = "--help", *arguments: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this file is what finds out
        sys.exit(f"optreward needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    install(EXTRAS.get(command, ""))
    if command == "card":
        steps = ["pytest", "tests/card", "--card", *arguments], ["benchmarks", "card"]
        sys.exit(any(subprocess.call([PYTHON, "-m", *words], cwd=ROOT) for words in steps))
    if command == "lint":
        codes = [subprocess.call([PROGRAMS / tool, *flags], cwd=ROOT) for tool, *flags in LINTERS]
        sys.exit(any(codes))
    testers = min((os.cpu_count() or 1) + 1, 4)  # One more than the cores: many tests wait for Ray.
    test = ["pytest", f"--numprocesses={testers}", "--dist=worksteal"]
    modules = {"test": test, "benchmark": ["benchmarks"], "arm": ["tests.arm", ".arm"]}
    if command in modules:
        os.chdir(ROOT)
    hand_over([PYTHON, "-m", *modules.get(command, ["optreward", command]), *arguments])


if __name__ == "__main__":
    main(*sys.argv[1:])
