import pytest

from optreward.execution.scheduler import UNIT_OVERHEAD, UNITS_A_ROUND, units_in


@pytest.mark.parametrize("steps", [0, 10**6, 10**12])
def test_one_worker_gets_a_round_whole(steps):
    assert units_in(steps, 1) == 1


@pytest.mark.parametrize("workers", [2, 64, 10_000])
def test_a_round_is_cut_no_finer_than_pays_and_evenly(workers):
    for steps in (10**power for power in range(6, 19)):
        units = units_in(steps, workers)
        assert (units - 1) * UNIT_OVERHEAD <= steps / units
        assert units < workers or units % workers == 0
    assert units == UNITS_A_ROUND * workers
