"""What a command is told, and which of its lines is its result."""

import argparse
import random
import struct
from contextlib import closing
from pathlib import Path

import pytest

import optreward
from optreward.execution.worker_process import WorkerProcess
from optreward.problems.interface import Job, Needs
from optreward.trainers.command import Command
from optreward.trainers.life import Bar
from tests.support import unix

pytestmark = unix

POINT = """echo '{"step": 5, "fitness": 2}'"""
NO_BAR = Bar()


@pytest.fixture(scope="module")
def worker():
    with closing(WorkerProcess(Needs(timeout=60))) as started:
        yield started


def outcome_of(worker, script, steps=10, bar=NO_BAR):
    command = Command(["sh", "-c", script, "{seed}", "{folder}"], [], [], Path.cwd(), [])
    life = optreward.Life.planned({"reward": {}, "learner": {}}, 0, steps)
    life.bar = bar
    (folder := Path("life").absolute()).mkdir()
    return worker.run(command, Job(life, folder), 0).result


@pytest.mark.parametrize(
    "ending",
    [
        "echo 7 > /dev/stdout",
        "echo 7 >> /dev/stdout",
        "printf 7; exec >&-",
        "rm -r $1; echo 7",
        "trap '' TERM; kill 0; echo 7",
        "sleep 600 & echo 7",
        "(sleep 0.1; echo 7) &",
    ],
)
def test_the_result_is_the_last_line_that_a_pipe_would_get(worker, ending):
    outcome = outcome_of(worker, f"{POINT}; {ending}")
    assert (outcome.fitness, outcome.curve) == (7, [(5, 2)])
    assert Path("life/output.log").read_text().splitlines() == ['{"step": 5, "fitness": 2}', "7"]


@pytest.mark.parametrize(("steps", "fitness"), [(10, None), (5, 2)])
def test_a_point_of_the_curve_is_the_result_only_at_the_end_of_the_life(worker, steps, fitness):
    outcome = outcome_of(worker, POINT, steps)
    assert outcome.fitness == fitness
    assert outcome.failure == ("" if fitness else "it gave no result after step 5 of 10")


def test_a_hopeless_command_is_stopped(worker):
    outcome = outcome_of(worker, f"{POINT}; sleep 600", bar=Bar([1], [3]))
    assert (outcome.stopped, outcome.failure, outcome.curve) == (True, "", [(5, 2)])


def test_argparse_reads_back_every_number_exactly():
    parser = argparse.ArgumentParser()
    parser.add_argument("--x", type=float)
    command = Command(["sh", "{seed}", "--x", "{x}"], ["x"], [], Path.cwd(), [])
    generator = random.Random(0)
    drawn = [struct.unpack("d", generator.randbytes(8))[0] for _ in range(300)]
    for value in [-3e-05, -1e16, 2.0, *(each for each in drawn if each == each)]:
        life = optreward.Life.planned({"reward": {"x": value}, "learner": {}}, 0, 1)
        assert parser.parse_args(command._filled(life)[2:]).x == value
