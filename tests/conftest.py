import compileall
import gc
import logging
import os
import tempfile

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--infrastructure",
        action="store_true",
        help="Also run the tests that need SLURM, several hosts or a browser.",
    )
    parser.addoption(
        "--card",
        action="store_true",
        help="Run tests/card on this machine's GPU at full size, and not on a simulated one.",
    )


def pytest_configure(config):
    os.environ.setdefault("OPTREWARD_CACHE", str(config.cache.mkdir("kernels")))
    state = tempfile.TemporaryDirectory(prefix="optreward-state-")  # Never the user's own key.
    config.add_cleanup(state.cleanup)
    os.environ["OPTREWARD_STATE"] = state.name
    # Tests start hundreds of processes, and each would otherwise parse the package again where
    # Python is told to keep no bytecode.
    compileall.compile_dir(config.rootpath / "optreward", quiet=2)
    gc.set_threshold(100_000)  # Numba's compiler makes many objects, and few cycles.


def pytest_collection_modifyitems(config, items):
    """Tests that need infrastructure mostly wait. At the end, they would leave the cores idle."""
    waiting = [item for item in items if item.get_closest_marker("infrastructure")]
    others = [item for item in items if not item.get_closest_marker("infrastructure")]
    if config.getoption("infrastructure"):
        items[:] = waiting + others
    else:
        items[:] = others
        config.hook.pytest_deselected(items=waiting)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def drawing_faults():
    """A run only warns of these. They fail any test that does not take them off this list."""
    faults = []
    handler = logging.Handler()
    handler.emit = lambda record: faults.append(record.getMessage())
    logger = logging.getLogger("optreward.reports.faults")
    logger.addHandler(handler)
    yield faults
    logger.removeHandler(handler)
    assert not faults
