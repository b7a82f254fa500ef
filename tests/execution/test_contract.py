"""What every executor must do."""

import json
import os
import random
import shutil
import signal
import socket
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import optreward
from optreward.execution import connected, executing, scheduler
from optreward.execution.private_ray import LOOPBACK, QUIET
from optreward.kinds.registry import resolve
from optreward.problems.interface import Job, Needs, Unit
from optreward.searches.interface import methods
from tests.ecology.worlds import SMALL_RUN
from tests.searches.toy import draw_no_more_reports
from tests.support import KEY_AND_DOOR, PUBLISHED, ROOT, study, wait_for
from tests.trainers import hills

HOME = os.environ.get("HOME")
TMPDIR = os.environ.get("TMPDIR")
ON_ONE_THREAD = {}
"""The summary of each method's search, which all executors are compared with."""


@pytest.fixture(scope="module", params=[None, "local"])
def ray(request):
    def state():
        variables = [os.environ.get(key) for key in ("HOME", "RAY_AUTH_TOKEN", *LOOPBACK, *QUIET)]
        return signal.getsignal(signal.SIGTERM), random.getstate(), variables

    before = state()
    usual = signal.signal(signal.SIGINT, signal.SIG_IGN)  # As in a shell's background job.
    with connected(request.param, 2):
        signal.signal(signal.SIGINT, usual)
        assert state()[:2] == before[:2]
        yield request.param
    assert state()[::2] == before[::2]


@pytest.mark.parametrize("needs", [None, Needs()])
def test_each_reply_comes_once_with_its_ticket(ray, needs):
    made = study("hungry-thirsty", {"domain.size": 4, "lifetime.steps": 2000})
    candidates = made.space.with_settings(np.array([PUBLISHED]))
    units = [Unit(candidates, "contract", range(n, n + 9)) for n in range(12)]
    with executing(ray, 2, needs) as executor:
        assert (executor.workers, executor.collect(0.01)) == (2, [])
        for ticket, unit in enumerate(units):
            executor.submit(made.problem, unit, 10**9, ticket)
        replies = [reply for _ in units for reply in executor.collect(120)]
        assert executor.collect(0.1) == []
    assert sorted(ticket for ticket, _ in replies) == list(range(12))
    for ticket, reply in replies:
        expected = made.problem.run(units[ticket], 10**9).arrays["fitness"]
        assert np.array_equal(reply.arrays["fitness"], expected)


@pytest.mark.parametrize("method", methods())
def test_summaries_equal_those_of_one_thread(ray, method, monkeypatch):
    settings = {"lifetime.steps": 1000, "search.lifetimes": 12, "search.confirm": 24}
    settings |= {"search.method": method, "domain.environments": [0, 2], "search.budget": 1.5e6}
    settings |= {"reward.values": [-0.1, 0, 1]} if methods()[method].reads == "values" else {}
    settings |= {"search.trials": 24} if method == "bayes" else {}
    if methods()[method].needs_formulas or methods()[method].needs_machines:
        settings |= {"search.founders": 32, "search.population": 12, "search.generations": 2}
    spec = KEY_AND_DOOR
    if methods()[method].needs_machines:
        spec = {"domain": {"name": "office", "generated": 3, "tasks": "coffee"}}
        settings |= {"learner.name": "hrm", "search.budget": 7e5}
    if method not in ON_ONE_THREAD:
        ON_ONE_THREAD[method] = optreward.search(spec, settings=settings, workers=1).summary
    draw_no_more_reports(monkeypatch)
    monkeypatch.setattr(scheduler, "UNIT_STEPS", 10_000)  # so that continuations travel too
    before = random.getstate()
    assert optreward.search(spec, settings=settings, ray=ray).summary == ON_ONE_THREAD[method]
    assert random.getstate() == before


@pytest.mark.parametrize("kind", ["counts", "history"])
def test_workers_need_none_of_a_users_files(ray, kind):
    Path(f"beside_{kind}_{ray}.py").write_text("def twice(x):\n    return 2 * x\n")
    Path("mine.py").write_text(
        (ROOT / "domains/key_and_door.py").read_text()
        + f"import beside_{kind}_{ray} as beside\n"
        + "def counts(own):\n    return beside.twice(own['fall'].sum(axis=1))\n"
        + "def history(own):\n    return beside.twice(sum(s.has_key for s in own['state']))\n"
    )
    spec = {"domain": {"name": "mine.py:KeyAndDoor"}, "fitness": {kind: f"mine.py:{kind}"}}
    options = {"lifetimes": 20, "settings": {"lifetime.steps": 500}}
    summary = optreward.evaluate(spec, ray=ray, **options).summary
    assert summary == optreward.evaluate(spec, workers=1, **options).summary
    assert summary["candidates"][0]["fitness"]["mean"] > 1


@pytest.mark.parametrize("name", ["far.py:Drift", "gymnasium:far:Far-v0"])
def test_a_stepped_domain_travels_to_workers_that_lack_its_files(ray, name):
    Path("far_helper.py").write_text("def lift(x):\n    return x + 1\n")
    Path("far.py").write_text(
        (ROOT / "tests/simulators/drift.py").read_text().replace("math.cos(", "lift(")
        + "from far_helper import lift\nimport gymnasium.envs.classic_control as classic\n"
        + "class Far(classic.CartPoleEnv):\n    def step(self, action):\n"
        + "        seen, own, *rest = super().step(action)\n        return seen, lift(own), *rest\n"
        + "import gymnasium\ngymnasium.register('Far-v0', 'far:Far', max_episode_steps=30)\n"
    )
    made = study({"domain": {"name": name}, "learner": {"name": "dqn"}}, {"lifetime.steps": 300})
    for path in Path().glob("far*.py"):
        path.unlink()
    unit = Unit(made.space.with_settings(made.baseline[None]), "contract", range(2))
    with executing(ray, 2, made.needs) as executor:
        executor.submit(made.problem, unit, 10**12, None)
        ((_, reply),) = executor.collect(120)
    expected = made.problem.run(unit, 10**12).arrays["fitness"]
    assert np.array_equal(reply.arrays["fitness"], expected)
    assert expected.all()


def test_the_ecology_gives_what_it_does_on_one_thread(ray, monkeypatch):
    def results(**options):
        run = optreward.evolve(settings={**SMALL_RUN, "evolution.frames": 9}, **options)
        scores = optreward.evaluate("ecology", run, lifetimes=3, settings=SMALL_RUN, **options)
        tables = (run.table(name).to_csv() for name in ("lineage", "series", "frames"))
        return run.summary, scores.summary, *tables

    expected = results(workers=1)
    monkeypatch.setattr(scheduler, "UNIT_STEPS", 20_000)
    assert results(ray=ray) == expected


def test_a_trainers_results_failures_logs_and_files_are_those_of_one_process(ray):
    hills.write("""
        print("trained", a)
        (life.folder / "model").mkdir()
        (life.folder / "model/weights").write_text(str(b))
        return os.abort() if a > 0.93 else hill
    """)
    run = hills.search(ray=ray)
    assert run.summary == hills.search(workers=1, out="alone").summary
    assert run.summary["failed"]
    for row in run.trainings.itertuples():
        assert (run.folder / row.log / "output.log").read_text().startswith(f"trained {row.a}")
        assert (run.folder / row.log / "model/weights").read_text() == str(row.b)
    with pytest.raises(optreward.InputError, match="needs 3 core"):
        hills.search({"trainer.cores": 3}, ray=ray, workers=2, out="wide")


def test_a_trainer_has_the_users_environment_and_only_the_gpus_that_it_asks_for(ray):
    hills.write("print(__import__('json').dumps(dict(os.environ))); return hill")
    run = hills.evaluate(lifetimes=1, ray=ray)
    seen = json.loads((run.folder / run.trainings["log"][0] / "output.log").read_text())
    assert [seen.get(name) for name in ("HOME", "TMPDIR")] == [HOME, TMPDIR]
    assert not {"RAY_AUTH_TOKEN", "RAY_JOB_ID", "RAY_RAYLET_PID"} & seen.keys()
    assert seen["CUDA_VISIBLE_DEVICES"] in ("", "-1")


@pytest.mark.parametrize("kind", ["function", "command"])
def test_a_trainers_code_travels_to_workers_that_lack_it(ray, kind):
    Path("project/tools").mkdir(parents=True)
    Path("project/tools/lift.py").write_text("BY = 2")
    Path("project/data.txt").write_text("3")
    Path("project/train.py").write_text(
        "def train(life):\n    from tools.lift import BY\n"
        "    return BY * int(open('data.txt').read())\n"
        "if __name__ == '__main__':\n    print(train(None))\n"
    )
    named = {"function": "project/train.py:train", "command": [sys.executable, "train.py"]}
    trainer = {kind: named[kind], "folder": "project", "files": "data.txt"}
    program = resolve({"trainer": trainer, "reward": {"values": {"x": 1}}}).program
    shutil.rmtree("project")
    with executing(ray, 2, Needs()) as executor:
        executor.submit(program, Job(optreward.Life({"x": 1}), Path.cwd()), 0, None)
        ((_, reply),) = executor.collect(120)
    assert reply.result.fitness == 6


def test_a_package_that_a_worker_lacks_is_named(ray, monkeypatch):
    Path("site").mkdir()
    Path("site/only_here.py").touch()
    Path("train.py").write_text("import only_here\ndef train(life):\n    return 1\n")
    with monkeypatch.context() as patch:
        patch.syspath_prepend("site")
        spec = {"trainer": {"function": "train.py:train"}, "reward": {"values": {"x": 1}}}
        program = resolve(spec).program
    with executing(ray, 2, Needs()) as executor:
        executor.submit(program, Job(optreward.Life({"x": 1}), Path.cwd()), 0, None)
        with pytest.raises(optreward.RunError, match=f"'only_here'.* on {socket.gethostname()}"):
            executor.collect(120)


@pytest.mark.parametrize("timeout", [None, 1])
def test_a_timeout_or_closing_ends_all_that_a_job_started(ray, timeout):
    script = f"setsid sleep 600 & echo $! > {Path.cwd()}/pid; wait"
    trainer = {"command": ["sh", "-c", script, "{x}", "{seed}"]}
    program = resolve({"trainer": trainer, "reward": {"values": {"x": 1}}}).program
    with executing(ray, 2, Needs(timeout=timeout)) as executor:
        executor.submit(program, Job(optreward.Life({"x": 1}), Path.cwd()), 0, None)
        pid = int(wait_for(lambda: Path("pid").exists() and Path("pid").read_text()))
        if timeout:
            assert "time limit" in executor.collect(120)[0][1].lost
    wait_for(lambda: not psutil.pid_exists(pid), 30)
