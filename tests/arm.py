"""Run tests on an emulated Arm processor: by default those that compare with the stored results.

python -m tests.arm FOLDER [PYTEST ARGUMENTS]

FOLDER gets Debian's Python for Arm, Arm wheels of the libraries in use here, and the kernels'
cache. This needs Debian's packages mmdebstrap and qemu-user-static.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.support import ROOT

QEMU = "qemu-aarch64-static"
DEBIAN, PYTHON = "bookworm", "3.11"
PLATFORMS = ["manylinux_2_28_aarch64", "manylinux2014_aarch64"]
BITS = ["tests/release/test_results.py", "tests/numerics/test_portable.py"]


def unpack_python(root):
    packages = f"python{PYTHON},libstdc++6,libgomp1"
    words = ["--variant=extract", "--architectures=arm64", f"--include={packages}"]
    subprocess.run(["mmdebstrap", "--quiet", *words, DEBIAN, root], check=True)


def install_libraries(site):
    """Ray is left out, as on the platforms for which it has no wheel."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    names = {re.match(r"[\w-]+", own)[0] for own in project["dependencies"]} - {"ray"}
    words = ["--only-binary=:all:", f"--python-version={PYTHON}", f"--target={site}"]
    words += [f"--platform={platform}" for platform in PLATFORMS]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "-c", ROOT / "constraints.txt"]
    subprocess.run([*pip, *words, *names, "pytest", "hypothesis"], check=True)


def main(folder, *arguments):
    if missing := [name for name in (QEMU, "mmdebstrap") if not shutil.which(name)]:
        sys.exit(f"There is no {missing[0]}. Install mmdebstrap and qemu-user-static.")
    folder = Path(folder).resolve()
    folder.mkdir(exist_ok=True)
    root, site, launcher = folder / "debian", folder / "libraries", folder / "python"
    python = root / f"usr/bin/python{PYTHON}"
    if not python.exists():
        unpack_python(root)
    if not (site / "numba").exists():
        install_libraries(site)
    # Worker processes are started by the name of the interpreter, so that must bring the emulator.
    launcher.write_text(f'#!/bin/sh\nexec {QEMU} -cpu neoverse-n1 -0 "$0" "$ARM_PYTHON" "$@"\n')
    launcher.chmod(0o755)
    env = os.environ | {
        "ARM_PYTHON": str(python),
        "QEMU_LD_PREFIX": str(root),
        "PYTHONHOME": str(root / "usr"),
        "PYTHONPATH": os.pathsep.join([str(ROOT), str(site)]),
        "OPTREWARD_CACHE": str(folder / "kernels"),
    }
    check = "import platform; assert platform.machine() == 'aarch64'"
    subprocess.run([launcher, "-c", check], env=env, check=True)
    chosen = [] if any(word.startswith("tests") for word in arguments) else BITS
    sys.exit(subprocess.call([launcher, "-m", "pytest", *chosen, *arguments], env=env, cwd=ROOT))


if __name__ == "__main__":
    main(*sys.argv[1:])
