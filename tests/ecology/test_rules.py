"""A user's rules: from a file to a run, and what is said of their faults."""

import itertools
import pickle
import shutil
import textwrap
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import pytest

import optreward
from optreward.ecology import world
from optreward.ecology.replicates import Stretch
from optreward.kinds.registry import resolve
from tests.ecology.meddling import MEDDLED_WORLD, Meddling
from tests.ecology.worlds import FOREVER, SMALL_RUN
from tests.support import ROOT, flags, summary_of

MEDDLED = {
    **SMALL_RUN,
    **{f"domain.{key}": value for key, value in MEDDLED_WORLD.items()},
    "evolution.steps": 120,
}
SHARING = {**SMALL_RUN, "domain.rules": "sharing.py"}


@pytest.fixture
def sharing():
    return Path(shutil.copy(ROOT / "domains/sharing.py", "."))


def written(body):
    head = (
        "import math\nimport numpy as np\nfrom optreward import Gene, Rules\n\nclass Mine(Rules):\n"
    )
    Path("mine.py").write_text(head + textwrap.indent(textwrap.dedent(body).strip(), "    "))
    return {**SMALL_RUN, "domain.rules": "mine.py"}


def test_the_examples_are_short():
    for name in ("sharing.py", "hazard.py"):
        assert len((ROOT / "domains" / name).read_text().splitlines()) < 40


def test_a_run_resumes_with_all_that_its_rules_keep():
    whole = optreward.evolve(settings=MEDDLED, out="whole")
    optreward.evolve(settings={**MEDDLED, "evolution.steps": 33}, out="parts")
    parts = optreward.evolve(settings=MEDDLED, out="parts")
    assert parts.lineage.equals(whole.lineage) and parts.series.equals(whole.series)
    assert whole.series["world_falls"].max() > 0 and "world_trails" not in whole.series
    with pytest.raises(optreward.InputError, match="pass it again"):
        optreward.replay(whole, steps=5)
    assert optreward.replay(whole, steps=5, settings={"domain.rules": Meddling}).is_file()


def test_its_genes_are_logged_and_analysed_without_its_file(sharing):
    run = optreward.evolve(settings=SHARING, out="run")
    worlds = pickle.loads(cloudpickle.dumps(resolve("ecology", SHARING).worlds()))
    assert optreward.replay(run, steps=5).is_file()
    assert optreward.evolve("run/spec.toml").summary == run.summary
    sharing.unlink()
    reply = worlds.run(Stretch("ERL", 0, None, 300, False), FOREVER)
    assert worlds.outcome(reply.continuation.snapshot)["births"] == run.replicates["births"][0]
    founders = run.lineage.query("born == 0")["generosity"]
    assert founders.mean() == pytest.approx(0.5, abs=4 * 0.2 / len(founders) ** 0.5)
    found = optreward.analyse(run).summary
    assert "generosity" in found["selection"] and "generosity" in found["channels"]


def test_changed_rules_do_not_resume_but_changed_comments_do(sharing):
    optreward.evolve(settings=SHARING, out="run")
    sharing.write_text("# A comment.\n" + sharing.read_text())
    assert optreward.evolve(settings=SHARING, out="run").record["attempts"][1]["simulated"] == 0
    with pytest.raises(optreward.InputError, match="rule_settings"):
        optreward.evolve(settings={**SHARING, "domain.rule_settings.gift": 1}, out="run")
    sharing.write_text(sharing.read_text().replace("gifts += 1", "gifts += 2"))
    with pytest.raises(optreward.InputError, match="rules' hash"):
        optreward.evolve(settings=SHARING, out="run")


def test_rules_that_do_nothing_change_nothing():
    idle = written("""
        on: bool = False
        def on_act(self, agent, world, random):
            if self.on:
                agent.die()
    """)
    plain, ruled = (optreward.evolve(settings=settings).summary for settings in (SMALL_RUN, idle))
    assert plain == ruled
    killed = optreward.evolve(settings={**idle, "domain.rule_settings.on": True}).lineage
    assert set(killed["died"]) == {1} and "rule" in set(killed["cause"])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("agent.enrgy += 1", "Did you mean 'energy'"),
        ("agent.x = 3", "`x` cannot be changed"),
        ("agent.genes.bias = 0", "`bias` cannot be changed"),
        ("agent.events.hug += 1", "no `hug` in `events`"),
        ("agent.energy = math.nan", "must be finite"),
        ("agent.energy += agent.ate == 'plant'", "world.foods.plant"),
        ("agent.energy += np.random.rand()", "does not follow the run's seed"),
        ("agent.energy += len(open(__file__).name)", "Numba cannot use `open`"),
        ("agent.energy += random.randint(3)", "It has random, uniform"),
        ("agent.energy += sum(each.x for each in world.agents())", "square brackets"),
        ("world.put_food(1, 1, 7)", "needs a food"),
        ("agent.energy += world.agent_at(0, 0).energy", "NoneType"),
        # These are not reached in the trial, and so are met only in compiled code.
        ("if world.step > 200: agent.genes.bias = 0", "`bias` cannot be changed"),
        ("if world.step > 200: agent.id = 0", "`id` cannot be changed"),
        ("if world.step > 200: agent.enrgy = 0", "no `enrgy` there to set"),
        ("if world.step > 200: agent.energy = world.foods.bery", "no `bery` there"),
        ("agent.state.last[world.step // 100] = 1", "IndexError"),
        ("agent.events.met += 1 / (250 - world.step)", "ZeroDivisionError"),
        ("agent.events.met += math.inf if world.step > 200 else 0", "no finite number"),
        (
            "agent.events.met += 2 ** (200 - world.step) if world.step > 199 else 0",
            "negative power",
        ),
        ("agent.events.met += world.step**8 > 0", "outgrows 64 bits"),
        # Python and compiled code part in the trial.
        ("agent.events.met = np.full(10, 0.1).sum() >= 1", "on_act made agent.events.met 1.0"),
    ],
)
def test_a_fault_is_named_with_its_line(line, words):
    settings = written(f"""
        events = ("met",)
        state = {{"last": (float, 2)}}
        def on_act(self, agent, world, random):
            {line}
    """)
    with pytest.raises(optreward.InputError, match=words) as raised:
        optreward.evolve(settings=settings)
    assert "Rules Mine" in str(raised.value) and "mine.py, line 9" in str(raised.value)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("def on_action(self, agent, world, random): pass", "Did you mean `on_act`"),
        ("def on_act(self, agent): pass", "positional argument"),
        ("channels = ('a',)", "both `channels` and `sense`"),
        ("channels = ('a', 'b')\ndef sense(self, agent, world, random): return 1", "2 channel"),
        ("def wants_child(self, agent, world, random): return 0.5", "True or False"),
        ("genes = 'size'", "needs a comma"),
        ("genes = {'size': 0.5}", "a Gene for each name"),
        ("genes = {'size': Gene(sd=-1)}", "a Gene for each name"),
        ("genes = ('bias',)", "'bias' is taken"),
        ("genes = ('parent',)", "'parent' is taken"),
        ("events = ('meal',)", "'meal' is taken"),
        ("state = {'a': (float, 2000)}", "past the limit of 1,000"),
        ("gift = 2", "Annotate a setting"),
        ("channel = ('a',)", "Did you mean 'channels'"),
    ],
)
def test_a_faulty_declaration_is_refused_before_any_work(body, words):
    with pytest.raises(optreward.InputError, match=words):
        optreward.evolve(settings=written(body), out="run")
    assert not Path("run").exists()


def test_an_agent_that_may_be_none_is_compared_as_in_python():
    settings = written("""
        world_state = {"calls": int, "itself": int, "others": int, "last": (int, 2)}
        def on_act(self, agent, world, random):
            here, nobody = world.agent_at(agent.x, agent.y), world.agent_at(0, 0)
            world.state.calls += 1
            world.state.itself += here is agent and here == agent and agent in world.agents()
            world.state.others += nobody is not agent and nobody != agent
            world.state.last = np.array([agent.x, agent.y])
    """)
    last = optreward.evolve(settings=settings).series.iloc[-1]
    assert last["world_itself"] == last["world_others"] == last["world_calls"] > 0


def test_an_arrays_own_methods_work_in_a_fresh_process():
    settings = written("""
        world_state = {"grid": (float, 3), "total": float}
        def each_step(self, world, random):
            world.state.grid[:] += 1
            world.state.total = world.state.grid.sum() + world.state.grid.max()
    """)
    summary_of("evolve", *flags(settings), "--out", "run")
    series = optreward.load("run").series
    assert (series["world_total"] == 4 * series["step"]).all()


def test_slow_rules_make_short_stretches(monkeypatch):
    clock = itertools.count(0, 0.1)
    monkeypatch.setattr(world, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(world, "TIMED_TURNS", 1)
    worlds = resolve("ecology", MEDDLED).worlds()
    assert worlds.run(Stretch("ERL", 0, None, 120, False), world.STEPS_A_SECOND).steps in (10, 11)


def test_no_rules_can_be_the_control_of_a_sweep(sharing):
    settings = {**SMALL_RUN, "domain.rule_settings.gift": 1}
    run = optreward.sweep("ecology", {"domain.rules": ["none", "sharing.py"]}, settings=settings)
    assert set(run.table("shifts")["treatment"]) == {"domain.rules=none", "domain.rules=Sharing"}


def test_the_class_is_found_or_asked_for(sharing):
    Path("two.py").write_text(sharing.read_text() + "\nclass Other(Rules):\n    pass\n")
    assert resolve("ecology", {"domain.rules": "two.py:Other"}).rules.name == "Other"
    for name, words in {
        "two.py": "Name one, as in two.py:Sharing",
        "two.py:Others": "Did you mean",
        "absent.py": "there is no file",
        "sharing": "it should be a file",
    }.items():
        with pytest.raises(optreward.InputError, match=words):
            resolve("ecology", {"domain.rules": name})


def test_a_setting_of_the_rules_under_domain_is_sent_to_its_place():
    key = next(iter(Meddling.model_fields))
    with pytest.raises(optreward.InputError, match=f"Write domain.rule_settings.{key}"):
        optreward.evolve(settings={"domain.rules": Meddling, f"domain.{key}": 1})
