"""This machine's GPUs, and which of them each worker sees."""

import itertools
import math
import os
import re
import shutil
import subprocess

VISIBLE = "CUDA_VISIBLE_DEVICES"
NO_GPUS = "-1" if os.name == "nt" else ""  # On Windows an empty variable is an unset one.

_DEVICE = re.compile(r"[0-9]+|(GPU|MIG)-.+")


def usable_gpus() -> list[str]:
    """As `VISIBLE` names them. For CUDA that list ends at any other word, such as NoDevFiles."""
    if VISIBLE in os.environ:
        names = (name.strip() for name in os.environ[VISIBLE].split(","))
        return list(itertools.takewhile(_DEVICE.fullmatch, names))
    if not shutil.which("nvidia-smi"):
        return []
    lines = subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout.splitlines()
    return [str(number) for number in range(sum(line.startswith(b"GPU ") for line in lines))]


def shares(gpus: list[str], each: float) -> list[str]:
    """The GPUs of each worker. Workers that need a fraction of one share it."""
    if each < 1:
        return gpus * math.floor(1 / each + 1e-9)
    size = int(each)
    return [",".join(gpus[at : at + size]) for at in range(0, len(gpus) - size + 1, size)]
