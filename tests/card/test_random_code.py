"""Random snippets of a user's code give on a card what they give on the CPU, or the same stop.

`python -m tests.card.test_random_code PROGRAMS SEED` tries many.
"""

import os
import random
import sys
import tempfile
from typing import NamedTuple

import numpy as np

from optreward.card import heap, ptx
from optreward.card.jobs import Grid, holding
from optreward.card.kernels import CardKernel
from optreward.card.threads import block_number, each_thread
from optreward.numerics.addresses import call
from optreward.simulators.dynamics import FAILED, FUNCTION, STEP
from tests.card.test_compiling import assembled
from tests.compiler.bench import Bench, random_fields
from tests.compiler.programs import snippet

SNIPPETS = 25
TRIES = 20


class Steps(NamedTuple):
    rows: np.ndarray
    scratch: np.ndarray
    statuses: np.ndarray


@CardKernel
def take_steps(steps, _):
    for _ in each_thread():
        number = block_number()
        scratch = np.int64(steps.scratch[number].ctypes.data)
        row = np.int64(steps.rows[number].ctypes.data)
        nothing = np.int64(0)
        arguments = np.int64(STEP), nothing, np.uint64(0), nothing, nothing, scratch, row
        steps.statuses[number] = call(row, arguments)  # On a card, any address is the callback's.


def assert_alike(seed):
    generator = random.Random(seed)
    bench = Bench(snippet(generator) for _ in range(SNIPPETS))
    rows = np.zeros(SNIPPETS * TRIES, bench.program.row)
    for number in range(len(rows)):
        bench.start(number % SNIPPETS, random_fields(generator))
        rows[number] = bench.rows[0]
    expected = rows.copy()
    on_cpu = FUNCTION(bench.program.address)
    statuses = [on_cpu(STEP, 0, 0, 0, 0, 0, expected[n:].ctypes.data) for n in range(len(rows))]

    steps = Steps(
        rows=rows.view(np.uint8).reshape(len(rows), -1),
        scratch=np.zeros((len(rows), heap.SCRATCH), np.uint8),
        statuses=np.zeros(len(rows), np.int64),
    )
    program = take_steps.program(steps, bench.program.for_a_card())
    assert not ptx.sites_of_what_is_lacking(program.callback)
    with holding(program, Grid(len(rows), 1, 0), [steps], [steps.scratch]) as held:
        held.launch(0)
        held.fetch([steps.rows, steps.statuses])
    assert steps.statuses.tolist() == statuses and 0 < statuses.count(FAILED) < len(statuses)
    assert np.array_equal(rows["state"]["stream"], expected["state"]["stream"])  # why, and where
    for name in rows["state"]["now"].dtype.names:
        found, wanted = (each["state"]["now"][name] for each in (rows, expected))
        assert np.allclose(found, wanted, rtol=1e-12, atol=0, equal_nan=True), name
    assert "Used" in assembled(ptx.ptx_of(program), "sm_90")


def test_random_snippets_run_and_stop_as_on_the_cpu():
    assert_alike(0)


if __name__ == "__main__":
    programs, first = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for seed in range(first, first + programs):
            assert_alike(seed)
            print(f"Seed {seed} is alike.", flush=True)
