"""With no card, every kernel compiles for an A100 and for an H100, within its means."""

import re
import subprocess
from pathlib import Path

import pytest

from optreward.card.ptx import ptx_of
from optreward.kinds.registry import resolve
from optreward.problems.interface import Unit
from tests.card.test_own_code import BUSY, written

MOST_REGISTERS = 168
"""With more, three blocks of PPO would not fit a multiprocessor."""
MOST_STACK = 512
"""Bytes of a thread's memory off the chip, with all that it spills."""


def ptx_for(spec):
    experiment = resolve(spec, {"device": "cuda"})
    unit = Unit(experiment.usual_candidate()[None], "", range(1))
    backend, batch = experiment.problem.batch(unit)
    return ptx_of(backend.program_for(batch))


def assembled(text, card):
    """What NVIDIA's assembler says of the kernel."""
    ptxas = pytest.importorskip("cuda.pathfinder").find_nvidia_binary_utility("ptxas")
    if not ptxas:
        pytest.skip("ptxas is not installed")
    Path("kernel.ptx").write_text(text)
    done = subprocess.run(
        [ptxas, "-v", f"-arch={card}", "kernel.ptx"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.parametrize("card", ["sm_80", "sm_90"])
@pytest.mark.parametrize("preset", ["hungry-thirsty", "craft", "cart-pole", "pendulum"])
def test_a_kernel_keeps_to_its_registers_and_spills_little(preset, card):
    """Those of the first two have their tables in shared memory and in global memory."""
    report = assembled(ptx_for(preset), card)
    assert 0 < int(re.search(r"Used (\d+) registers", report)[1]) <= MOST_REGISTERS
    assert max(map(int, re.findall(r"(\d+) bytes (?:cumulative )?stack", report))) <= MOST_STACK
    assert sum(map(int, re.findall(r"(\d+) bytes spill stores", report))) <= MOST_STACK


def test_no_product_is_fused_or_may_be_and_a_table_is_read_where_it_lies():
    """The assembler fuses only those operations that name no rounding."""
    text = ptx_for("hungry-thirsty")
    assert "mul.rn.f32" in text and "ld.shared" in text
    assert not re.search(r"\b(fma\.|(mul|add|sub)\.f(32|64))", text)
    assert not re.search(r"\b(mul|add|sub)\.f(32|64)", ptx_for("cart-pole"))


def test_a_users_simulator_links_with_nvidias_mathematics():
    pytest.importorskip("cuda.pathfinder")
    text = ptx_for(written(BUSY))
    assert ".extern .func" not in text
    assert "Used" in assembled(text, "sm_90")
