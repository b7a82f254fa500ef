import os
import shutil
import subprocess
import sys
from collections import namedtuple

import numpy as np

from optreward.numerics.kernels import Kernel, aligned_zeros

KERNEL = """
from optreward.numerics.kernels import Kernel
from toy.callee import answer

def _ask():
    return answer()

kernel = Kernel(_ask)
"""
CALLEE = """
from optreward.numerics.kernels import inlined

ANSWER = {}

@inlined
def answer():
    return ANSWER
"""
ASK = (
    "from toy.kernel import kernel; "
    "print(kernel(), sum(len(k.stats.cache_hits) for k in kernel._compiled.values()))"
)


def test_a_cached_kernel_is_reused_until_a_callee_changes_or_the_cache_is_damaged(tmp_path):
    cache, toy = tmp_path / "cache", tmp_path / "toy"
    toy.mkdir()
    (toy / "kernel.py").write_text(KERNEL)

    def ask():
        """What the kernel answers, and whether it came from the cache."""
        env = {**os.environ, "OPTREWARD_CACHE": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output([sys.executable, "-c", ASK], env=env, text=True).split()

    (toy / "callee.py").write_text(CALLEE.format(1))
    assert (ask(), ask()) == (["1", "0"], ["1", "1"])
    (toy / "callee.py").write_text("# A comment\nUNUSED = 3" + CALLEE.format(1))
    (toy / "kernel.py").write_text("\n\n" + KERNEL)
    assert ask() == ["1", "1"]
    (toy / "callee.py").write_text(CALLEE.format(2))
    assert ask() == ["2", "0"]
    for path in cache.rglob("*.nb?"):
        path.write_bytes(path.read_bytes()[:50])
        (path.parent / "notes.txt").touch()
    files = set(cache.rglob("*"))
    assert (ask(), ask()) == (["2", "0"], ["2", "1"])
    assert files <= set(cache.rglob("*"))
    shutil.rmtree(cache, ignore_errors=True)
    cache.write_text("a file, where no folder can be made")
    assert ask() == ["2", "0"]


def test_aligned_zeros_start_on_a_cache_line():
    assert {aligned_zeros(size, np.float32).ctypes.data % 64 for size in range(1, 20)} == {0}


def _first(values, pair):
    return values[1] + pair[0]


def test_arguments_of_another_type_or_layout_get_their_own_code(tmp_path, monkeypatch):
    monkeypatch.setenv("OPTREWARD_CACHE", str(tmp_path))
    kernel, numbers = Kernel(_first), np.arange(4)
    assert kernel(numbers, (1,)) == 2
    assert kernel(numbers[::2], (1,)) == 3
    assert kernel(numbers / 2, (1,)) == 1.5
    assert kernel(numbers, (0.25,)) == 1.25


def _first_field(pair, records):
    return pair.left + records[0].left


def test_a_change_in_the_order_of_fields_is_not_answered_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OPTREWARD_CACHE", str(tmp_path))
    answers = []
    for fields in (["left", "right"], ["right", "left"]):
        pair = namedtuple("Pair", fields)(1, 2)
        records = np.array([(10, 20)], [(name, "i8") for name in fields])
        answers.append(Kernel(_first_field)(pair, records))
    assert answers == [11, 22]
