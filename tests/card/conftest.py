"""These tests run on the simulated card at a tiny size, or with --card on a real one."""

import pytest


@pytest.fixture(autouse=True)
def scale(request, monkeypatch):
    """How many times larger than tiny a test is to be."""
    is_real = request.config.getoption("card")
    monkeypatch.setenv("NUMBA_ENABLE_CUDASIM", "0" if is_real else "1")
    if is_real:  # Tests of what is left to the CPU set this themselves.
        monkeypatch.setattr("optreward.engine.cuda.tables.FEWEST_JOBS", 1)
    return 100 if is_real else 1


@pytest.fixture
def backwards(monkeypatch):
    """A function that has the simulated card take its threads in the other order from then on."""
    from optreward.card.jobs import the_card

    return lambda: monkeypatch.setattr(the_card(), "is_backwards", True, raising=False)
