"""A stop in the middle of a lifetime."""

import subprocess
from pathlib import Path

import pytest

import optreward
from optreward.execution import scheduler
from optreward.runs.parts import Parts
from tests.cli.in_process import summary_of
from tests.cli.slow_motion import paused_at
from tests.support import OPTREWARD, PUBLISHED, unix

LONG = {"lifetime.steps": 20_000, "search.lifetimes": 8}
OFFICE = {**LONG, "reward.machines": "mail", "domain.tasks": "coffee", "learner.name": "crm"}
CASES = {
    "q-learning": ("hungry-thirsty", [PUBLISHED] * 2, LONG),
    "ppo": ("hungry-thirsty", None, {**LONG, "learner.name": "ppo"}),
    "other machines": ("office", None, OFFICE),
    "a history": ("hungry-thirsty", PUBLISHED, {**LONG, "fitness.history": len}),
    "the ecology": ("ecology", None, {"evolution.steps": 300, "search.lifetimes": 1}),
}


@pytest.mark.parametrize("case", CASES)
def test_it_goes_on_from_where_it_was_with_any_workers(case, monkeypatch):
    spec, rewards, settings = CASES[case]
    whole = optreward.evaluate(spec, rewards, settings=settings).summary
    monkeypatch.setattr(scheduler, "UNIT_STEPS", 20_000)

    def stop_halfway(meter, simulated=0, skipped=0):
        meter.simulated += simulated
        if meter.simulated > whole["steps"] / 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(scheduler.Meter, "advance", stop_halfway)
        optreward.evaluate(spec, rewards, settings=settings, out="run", workers=1)
    assert list(Path("run/parts").rglob("*.npz"))
    resumed = optreward.evaluate(spec, rewards, settings=settings, out="run", workers=3)
    assert resumed.summary == whole
    assert 0 < resumed.record["attempts"][-1]["simulated"] < whole["steps"] / 2
    assert not list(Path("run/parts").rglob("*.npz"))


@unix
def test_a_kill_keeps_the_part_of_a_lifetime_that_was_lived():
    optreward.evaluate("hungry-thirsty", settings=LONG)  # So no kernel is compiled in slow motion.
    words = ["evaluate", "hungry-thirsty", "--set", "lifetime.steps=60000000", "--lifetimes", "8"]
    with subprocess.Popen(
        [*OPTREWARD, *words, "--out", "run", "--workers", "1"], stderr=subprocess.DEVNULL
    ) as process:
        paused_at(process, "run/parts/*.npz")
        process.kill()
    assert not list(Path("run/parts").glob("*.parquet"))
    steps = summary_of(*words, "--out", "run")["steps"]
    assert 0 < optreward.load("run").record["attempts"][-1]["simulated"] < steps == 8 * 60_000_000


def test_a_damaged_checkpoint_is_set_aside(caplog):
    Path("parts").mkdir()
    Path("parts", "0" * 20 + ".npz").write_bytes(b"cut off")
    Parts(Path("parts"))
    assert "is damaged" in caplog.text
