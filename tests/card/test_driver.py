"""Reaching a real card: the calls of its driver, and what is said where there is none."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import optreward
from optreward.execution import executing
from optreward.execution.dispatcher import Dispatcher, Work
from optreward.execution.gpus import usable_gpus
from tests.card.which_card import WhichCard
from tests.support import ROOT, SMALL, command, flags

REAL = {"NUMBA_ENABLE_CUDASIM": "0"}
SEARCH = ["search", "hungry-thirsty", *flags(SMALL), "--device", "cuda", "--out", "run"]

without_a_card = pytest.mark.skipif(bool(usable_gpus()), reason="this machine has a GPU")


def with_fake_driver(fault, *words):
    pytest.importorskip("cuda.bindings")
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    return subprocess.run(
        [sys.executable, "-m", "tests.card.fake_driver", fault, *words],
        env=os.environ | REAL | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )


def test_a_search_through_nvidias_bindings_gives_the_cpus_summary():
    done = with_fake_driver("none", *SEARCH)
    assert done.returncode == 0, done.stderr
    run = optreward.load("run")
    assert run.summary == optreward.search("hungry-thirsty", settings=SMALL).summary
    assert run.record["attempts"][0]["device_steps"] >= 81 * 24 * 3000


def test_networks_are_refused_that_this_cards_shared_memory_cannot_hold():
    settings = flags({"learner.net_arch": [96, 96]})
    done = with_fake_driver("none", "evaluate", "cart-pole", *settings, "--device", "cuda")
    assert done.returncode == 2 and "need on Fake" in done.stderr


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("no-card", "found no GPU"),
        ("old", "compute capability 7.5 or later, and Fake has 6.6"),
        ("full", "too little free memory"),
    ],
)
def test_a_card_that_cannot_be_used_is_named_before_any_work(fault, words):
    done = with_fake_driver(fault, *SEARCH)
    assert done.returncode and words in done.stderr and "Traceback" not in done.stderr
    assert not Path("run").exists()


@without_a_card
def test_without_a_driver_a_run_is_refused_and_a_plan_has_no_time():
    pytest.importorskip("cuda.bindings")
    done = command(*SEARCH, env=REAL)
    assert done.returncode == 2 and "needs NVIDIA's driver" in done.stderr
    done = command(*SEARCH, "--dry-run", env=REAL)
    assert done.returncode == 0 and "no GPU to try" in done.stdout


def test_without_the_extra_only_the_flag_is_refused(tmp_path):
    Path("sitecustomize.py").write_text("import sys\nsys.modules['cuda'] = None\n")
    hidden = {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}
    done = command(*SEARCH, env=REAL | hidden)
    assert done.returncode == 2 and "pip install 'optreward[cuda]'" in done.stderr
    assert command(*SEARCH, env={"NUMBA_ENABLE_CUDASIM": "1"} | hidden).returncode == 0


def test_an_unknown_device_is_refused():
    with pytest.raises(optreward.InputError, match="'cpu' or 'cuda'"):
        optreward.search("hungry-thirsty", device="gpu")


def test_ray_workers_each_try_their_card_and_count_its_steps():
    done = command(*SEARCH, "--ray", "local", "--workers", "2")
    assert done.returncode == 0, done.stderr
    run = optreward.load("run")
    assert run.summary == optreward.search("hungry-thirsty", settings=SMALL).summary
    assert run.record["attempts"][0]["device_steps"] >= 81 * 24 * 3000


@without_a_card
def test_a_ray_without_a_gpu_is_refused():
    done = command(*SEARCH, "--ray", "local", env=REAL)
    assert done.returncode == 2 and "no GPU on this Ray" in done.stderr


def test_each_gpu_of_a_ray_takes_units(monkeypatch):
    """Ray is told of two GPUs, which need not exist."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    seen = set()
    with executing("local", 4, on_cards=True) as executor:
        assert (executor.cards, executor.workers) == (2, 4)
        works = (
            Work(WhichCard(), None, 1, lambda reply: seen.add(reply.result)) for _ in range(16)
        )
        Dispatcher(executor, lambda: None).run(works)
    assert {card for card, _ in seen} == {"0", "1"}
    assert len({process for _, process in seen}) < 16  # Workers stay, with their kernels.
