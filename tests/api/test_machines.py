"""Machines as a space of rewards: their edges' pays, and their structure."""

import pickle
import random
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import optreward
from optreward import InputError, Machine
from optreward.domains.office import Office
from optreward.papers.toro_icarte_2022 import median_of
from optreward.problems.interface import Unit
from optreward.reports import reward_tables
from optreward.rewards.axes import Axis
from optreward.rewards.blueprint import Blueprint
from optreward.searches.mutations import Mutator
from tests.learners.twin_machines import take
from tests.support import KEY_AND_DOOR, ROOT, study

COFFEE = Office.built_in_tasks["coffee"]
SHORT = {"domain.tasks": "coffee", "lifetime.steps": 4000, "search.lifetimes": 24}
SHORT |= {"search.confirm": 48, "search.explain": 12}
EVOLVING = {**SHORT, "search.method": "structure", "search.generations": 3, "search.population": 12}


def fitness_of(spec, **settings):
    return optreward.evaluate(spec, lifetimes=12, settings=settings).lifetimes["fitness"].tolist()


def test_a_task_that_pays_for_meals_is_the_domain_itself():
    short = {"lifetime.steps": 4000, "domain.size": 4, "learner.q_init": 1}
    plain = fitness_of("hungry-thirsty", **short)
    assert sum(plain) and plain == fitness_of("hungry-thirsty", **short, **{"domain.tasks": "eat"})


def test_a_search_of_edges_has_the_tasks_machine_and_shaping_as_baselines():
    other = Machine([(0, 1, "f", 0), (0, 0, "!f", 0), (1, 1, "!g", 0), (1, 0, "g", 0)])
    race = {**SHORT, "search.method": "race", "reward.values": [-0.1, 0, 1], "search.confirm": 4800}
    own, foreign = (
        optreward.search("office", settings=race | more)
        for more in ({}, {"reward.machines": other})
    )
    for name in ("shifted", "shaped", "baseline"):
        for key in ("reward", "learner", "fitness"):
            assert own.summary[name][key] == foreign.summary[name][key]
    assert own.summary["shaped"]["learner"]["shaping"] is True
    assert own.summary["gain_over"]["baseline"]["low"] > 0
    best = Machine.read(foreign.folder / "best-1.txt")
    assert best == other.paying(foreign.summary["best"]["reward"].values())
    drawn = {path.name: path for path in optreward.export(foreign, "svg")}
    for name in ("machine-best-task-1.svg", "policy-best-task-1-state-0.svg"):
        assert ElementTree.parse(drawn[name]).getroot().tag == "{http://www.w3.org/2000/svg}svg"
    assert "http" not in (foreign.folder / "report.html").read_text("utf-8")


def test_an_evolved_winner_reads_back_and_the_search_resumes(caplog):
    run = optreward.search("office", settings=EVOLVING, out="run")
    assert run.candidates["edges"].nunique() > 2 < run.candidates["states"].nunique()
    assert optreward.analyse(run).summary["channels"].keys() == {"states", "edges"}
    again = study("office", {**SHORT, "reward.machines": "run/best-*.txt"})
    again.check()
    unit = Unit(again.space.with_settings(again.baseline[None]), "confirm", range(48))
    confirmed = run.lifetimes.query("candidate == 'best'")["fitness"]
    assert again.problem.run(unit, 10**9).arrays["fitness"][0].tolist() == confirmed.tolist()
    assert not caplog.text

    for part in sorted(Path("run/parts").iterdir())[::2]:
        part.unlink()
    assert optreward.search("office", settings=EVOLVING, out="run").summary == run.summary


def test_of_two_equal_machines_the_smaller_wins():
    """An agent that only explores earns the same from any machine."""
    blind = {**EVOLVING, "learner.epsilon": 1, "lifetime.steps": 100}
    best = Machine.read(optreward.search("office", settings=blind).folder / "best-1.txt")
    assert (len(best.states), len(best.edges)) == (1, 1)


def test_a_structure_search_keeps_its_budget_and_travels_as_plain_arrays():
    settings = {**EVOLVING, "search.budget": 3e6, "search.generations": None}
    assert 1e6 < optreward.search("office", settings=settings).summary["steps"] <= 3e6
    assert b"domains.maps" not in pickle.dumps(study("office", EVOLVING).problem)


def test_a_mutated_sketch_is_the_machine_that_it_spells():
    labellings = [frozenset(each) for each in ("", "f", "g", "n", "fn")]
    blueprint = Blueprint([COFFEE], labellings, extra=3)
    mutator = Mutator(blueprint, Axis(-1, 1, "log"), random.Random(0), lambda gene: gene)
    sketch, sizes = blueprint.founders[0], set()
    for _ in range(400):
        sketch = mutator.reshaped(sketch, blueprint.rooms[0])
        (machine,) = blueprint.machines(blueprint.row([sketch]))
        sizes.add(len(machine.states))
        for state, row in enumerate(sketch):
            steps = [take(machine, state, labels, ())[1:] for labels in blueprint.labellings]
            assert steps == [(None if target < 0 else target, pay) for target, pay in row]
    assert sizes == {1, 2, 3, 4, 5}


@pytest.mark.parametrize(
    ("spec", "settings", "words"),
    [
        (KEY_AND_DOOR, {"learner.name": "crm"}, "Name some in domain.tasks"),
        ("office", {"domain.tasks": "cofee"}, "Did you mean 'coffee'"),
        ("office", {"reward.machines": "coffee"}, "1 machines for 4 tasks"),
        ("office", {**EVOLVING, "reward.order": ["t1_0_to_0 < 0"]}, "changes the edges"),
        ("ecology", {"search.method": "structure"}, "list of weights in a genome"),
    ],
)
def test_what_does_not_fit_is_refused(spec, settings, words):
    with pytest.raises(InputError, match=words):
        optreward.search(spec, settings=settings)


def test_a_changed_task_file_is_another_run():
    settings = {"domain.tasks": "task.txt", "lifetime.steps": 10}
    COFFEE.save("task.txt")
    optreward.evaluate("office", (0, 0, 1, 0), settings=settings, out="run")
    COFFEE.paying([0, 0, 2, 0]).save("task.txt")
    with pytest.raises(InputError, match=r"its domain\.tasks is"):
        optreward.evaluate("office", (0, 0, 1, 0), settings=settings, out="run")


def test_a_map_with_other_letters_is_another_run():
    settings = {"domain.maps": "map.txt", "domain.tasks": "coffee", "lifetime.steps": 10}
    Path("map.txt").write_text("XXXXX\nXAfgX\nXXXXX")
    optreward.evaluate("office", np.zeros((9, 4)), settings=settings, out="run")
    Path("map.txt").write_text("XXXXX\nXAgfX\nXXXXX")
    with pytest.raises(InputError, match="tables' hash"):
        optreward.evaluate("office", np.zeros((9, 4)), settings=settings, out="run")


def test_every_task_can_be_done_in_a_generated_office():
    values = optreward.solve("office", settings={"domain.generated": 20})
    starts = values[(values["machine_state"] == 0) & (values["state"] == (2, 7))]
    assert len(starts) == 80 and starts["value"].min() > 0


def test_the_ceiling_fails_a_long_task_to_reach_a_short_one():
    """Coffee takes 15 steps. The patrol takes 30, and a decoration is 2 away."""
    settings = {"domain.tasks": ["coffee", "patrol"], "lifetime.steps": 1700}
    ahead = 1 - 15 / 17  # A life may end just after a coffee.
    assert study("office", settings).ceiling().value == pytest.approx(1700 / (15 + 2) + ahead)


def test_par_is_the_mean_pace_of_an_agent_that_has_learned():
    settings = {"learner.name": "crm", "lifetime.window": 400, "domain.tasks": ["coffee", "mail"]}
    events = optreward.evaluate("office", lifetimes=24, settings=settings).events
    last = events.query("step == 100_000")["pace"]
    assert abs(last.mean() - 1) < 4 * last.sem() < 0.03


def test_the_interval_of_a_median_covers_it():
    samples = np.random.default_rng(0).exponential(size=(1000, 20))
    covered = [(found := median_of(each)).low[0] < np.log(2) < found.high[0] for each in samples]
    assert 0.94 < np.mean(covered) < 0.98


def test_toro_icarte_at_a_small_size():
    run = optreward.reproduce("toro-icarte-2022", parts="office", settings={"search.confirm": 8})
    claims = {each["claim"]: each for each in run.summary["claims"]}
    assert len(claims) == 18 + 2 * 6
    assert claims["Office as intended: CRM beats Q"]["verdict"] == "reproduced"
    faulty = [each["verdict"] for name, each in claims.items() if "at step" in name]
    assert "differs" not in faulty


def test_toro_icartes_craft_takes_named_maps_and_tasks():
    named = {"domain.maps": ROOT / "domains/yard.txt", "domain.tasks": ROOT / "domains/errand.txt"}
    settings = {**named, "search.confirm": 1, "lifetime.steps": 500_000}
    run = optreward.reproduce("toro-icarte-2022", parts="craft", settings=settings)
    claims = {each["claim"]: each for each in run.summary["claims"]}
    assert claims["Craft: Q at step 500,000"]["estimate"]["mean"] > 0.9
    assert claims["Craft: Q at step 1,990,000"]["measured"] == "not measurable"


def test_a_winner_that_is_more_than_its_machines_is_said_to_be():
    settings = SHORT | {"reward.formula": "machine - a", "reward.constants": "a"}
    run = optreward.search("office", settings=settings | {"reward.values": [0.1]}, out="run")

    def note(**changes):
        run.summary["best"] |= changes
        return reward_tables.of_search(run)[1][-1]

    assert note(formula="task - 0.1", learner={}).endswith(
        "best-1.txt, without its formula. For the whole reward, use --from run."
    )
    assert "without its reward_shift." in note(formula="task", learner={"reward_shift": -0.1})
    assert note(learner={"reward_shift": 0}).endswith("best-1.txt.")
    assert "--from RUN" in (run.folder / "report.html").read_text("utf-8")
