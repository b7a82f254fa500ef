"""Reward machines in stepped domains, from a spec to the report."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest

import optreward
from optreward import InputError, Machine
from optreward.machines.recipes import visiting
from optreward.machines.wiring import numbered
from optreward.problems.interface import Unit
from tests.simulators import yard
from tests.simulators.drift import Drift
from tests.simulators.yard import ERRAND, HASTY, TASKS, ListedYard, SteppedYard
from tests.support import assert_parts_agree, study

LEARNERS = {
    "tile-q": {"name": "tile-q"},
    "dqn": {"name": "dqn", "net_arch": [8], "learning_starts": 20},
    "deep-ppo": {"name": "deep-ppo", "net_arch": [8], "n_steps": 25, "n_envs": 2, "n_epochs": 2},
}
FEW = {"lifetimes": 3, "confirm": 5, "explain": 2, "total_lifetimes": 90}


def spec_of(tasks=TASKS, learner=LEARNERS["tile-q"], **sections):
    domain = {"name": SteppedYard, "tasks": tasks}
    return {"domain": domain, "learner": learner, "search": FEW, **sections}


def paid_by(machines, steps, gamma=None):
    """What the machines pay for the steps of a history, with shaping if there is a `gamma`."""
    wiring = numbered(machines)
    places = zip(wiring.task + 1, wiring.number, strict=True)
    potential = dict(zip(places, wiring.potentials(wiring.values[None])[0], strict=False))
    paid = []
    for step in steps.itertuples():
        machine = machines[step.task - 1]
        matching = machine.matches(frozenset(step.labels))[step.machine_state]
        edge = machine.edges[matching[0]] if matching else None
        reward = edge.reward if edge else 0
        if gamma is not None:
            reward -= potential[step.task, step.machine_state]
            if edge and not step.terminated:
                reward += gamma * potential.get((step.task, edge.target), 0)
        paid.append(reward)
    return np.array(paid)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_history_holds_what_the_machines_paid_with_shaping_and_what_the_tasks_gave(learner):
    spec = spec_of(
        learner=LEARNERS[learner] | {"shaping": True, "gamma": 0.8},
        reward={"machines": HASTY},
        lifetime={"steps": 600, "score": "life"},
    )
    run = optreward.evaluate(spec, lifetimes=2)
    steps = optreward.history(spec, lifetime=1)
    assert np.allclose(steps["reward"], paid_by(HASTY, steps, gamma=0.8), atol=1e-6)
    assert (steps["task"] == steps["episode"] % 2 + 1).all()
    assert (steps["fitness"] == steps["task_pay"]).all()
    assert steps["fitness"].sum() == pytest.approx(run.lifetimes["fitness"][1])
    counted = ["bump", "task_finished", "task_failed", "task_pay", "term_east"]
    assert np.allclose(run.events.query("lifetime == 1")[counted].sum(), steps[counted].sum())
    assert steps["task_finished"].any()


def test_an_agent_learns_a_task_that_needs_the_machines_state():
    """The short way to the door and back to the alcove crosses two cells in both directions."""
    spec = spec_of([visiting(["da"], failed_by="p")], lifetime={"steps": 50_000, "tests": 1})
    test = optreward.history(spec).query("testing")
    assert test["action"].tolist() == ["right", "right", "left", "left", "left"]
    assert test["fitness"].sum() == 1


def test_the_same_gridworld_pays_the_same_as_a_tabular_domain_and_as_a_simulator():
    settings = {
        "domain.tasks": TASKS,
        "reward": {"machines": HASTY, "delayed": True},
        "learner": {"shaping": True, "gamma": 0.8},
        "lifetime.episode": 6,
    }
    values = (0.3, -0.2, 1, 0.1, -1, 0.5)
    listed = optreward.as_gymnasium(ListedYard, values, settings=settings)
    stepped = optreward.as_gymnasium(SteppedYard, values, settings=settings)
    listed.reset(seed=0)
    stepped.reset(seed=0)
    for action in np.random.default_rng(0).integers(4, size=500).tolist():
        _, expected_reward, *expected_ends, expected_info = listed.step(action)
        _, reward, *ends, info = stepped.step(action)
        assert reward == pytest.approx(expected_reward)
        assert ends == expected_ends
        assert info["fitness"] == pytest.approx(expected_info["fitness"])
        assert expected_info["events"].items() <= info["events"].items()
        if any(ends):
            listed.reset()
            stepped.reset()


def test_a_search_of_edges_has_three_controls_a_policy_a_report_and_a_replay():
    spec = spec_of(reward={"machines": HASTY, "bounds": {"t1_0_to_1": [0, 1]}})
    run = optreward.search(spec)
    assert list(run.finalists.index) == ["best", "shifted", "shaped", "baseline"]
    tried = run.candidates.dropna(subset="t1_0_to_1")
    assert tried["t1_0_to_1"].nunique() > 3
    assert (tried["t2_1_to_0"] == 3).all(), "it keeps what is written"
    for name, fitness in run.lifetimes.query("lifetime == 2")[["candidate", "fitness"]].to_numpy():
        assert optreward.history(run, name, lifetime=2)["fitness"].sum() == pytest.approx(fitness)
    baseline = optreward.history(run, "baseline")
    assert np.allclose(baseline["reward"], baseline["task_pay"])

    tests = optreward.history(run, lifetime=run.summary["kept_policy"]["lifetime"]).query("testing")
    assert (run.policy(np.stack(tests["observation"])) == tests["action"].cat.codes).all()
    observation, _ = optreward.as_gymnasium(run).reset(seed=0)
    assert observation.tolist() == tests["observation"].iloc[0].tolist()
    assert "a key" in (run.folder / "report.html").read_text("utf-8")
    assert "failing a task" in Path(optreward.replay(run)).read_text("utf-8")


def test_a_search_of_structures_saves_machines_that_score_as_the_winner_did():
    search = FEW | {"method": "structure", "population": 6, "total_lifetimes": 150}
    spec = spec_of([ERRAND], lifetime={"steps": 300}) | {"search": search}
    run = optreward.search(spec)
    assert run.candidates["machines"].nunique() > 5
    winner = Machine.read(run.folder / "best-1.txt")
    steps = optreward.history(run, lifetime=2)
    assert np.allclose(steps["reward"], paid_by([winner], steps), atol=1e-6)
    fitness = run.lifetimes.query("candidate == 'best' and lifetime == 2")["fitness"]
    assert steps["fitness"].sum() == pytest.approx(fitness.item())


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("machine + 0.5 * east - label_k", lambda pay, east, key: pay + 0.5 * east - key),
        ("machine + east * label_k", lambda pay, east, key: pay + east * key),
        ("2 * machine", lambda pay, east, key: 2 * pay),
        ("machine * x", lambda pay, east, key: pay * east),
    ],
)
def test_a_formula_reads_the_machine_the_labels_and_the_domains_terms(formula, expected):
    steps = optreward.history(spec_of(reward={"machines": HASTY, "formula": formula}))
    key = steps["labels"].str.contains("k")
    paid = expected(paid_by(HASTY, steps), steps["term_east"], key)
    assert np.allclose(steps["reward"], paid, atol=1e-6)


def test_a_formulas_constants_are_searched_beside_a_machine():
    reward = {"formula": "machine + a * east", "constants": ["a"]}
    search = FEW | {"total_lifetimes": 200}
    run = optreward.search(spec_of(reward=reward, lifetime={"steps": 300}) | {"search": search})
    assert {"best", "baseline"} < set(run.finalists.index)
    baseline = optreward.history(run, "baseline")
    assert np.allclose(baseline["reward"], baseline["task_pay"])


def test_every_split_and_interruption_gives_the_same_bits():
    experiment = study(spec_of(reward={"machines": HASTY}, learner=LEARNERS["deep-ppo"]))
    space = experiment.space
    rows = np.vstack([space.with_settings(space.written[None]), space.of_tasks(np.ones(1), True)])
    whole = Unit(rows, "packing", range(2), detailed=True)
    expected = experiment.problem.run(whole, 10**12).arrays
    assert_parts_agree(experiment.problem, whole, expected, ([1], range(2), 1), ([0], range(1), 1))


def test_an_edges_function_gives_fitness_and_an_edit_of_it_stops_a_resume():
    def spec_paying(scale):
        def eastward(state, action, reached):
            return scale * (reached.cell % 4 - state.cell % 4)

        return spec_of([Machine([(0, 0, "!p", eastward)])], lifetime={"steps": 200})

    steps = optreward.history(spec_paying(2), [0.5]).query("labels != 'p'")
    moved = np.stack(steps["next_observation"] - steps["observation"])[:, 0]
    assert np.allclose(steps["task_pay"], 2 * moved)
    assert np.allclose(steps["reward"], moved)
    optreward.evaluate(spec_paying(2), lifetimes=1, out="run")
    with pytest.raises(InputError, match="Nothing was changed"):
        optreward.evaluate(spec_paying(3), lifetimes=1, out="run")


class GymnasiumYard(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(12, start=3)
    action_space = gymnasium.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = yard.START
        return self.cell + 3, {}

    def step(self, action):
        self.cell = yard.moved(self.cell, action)
        info = {"on": {letter: letter in yard.LABELS[self.cell] for letter in "akpd"}}
        return self.cell + 3, 0.0, self.cell == yard.EXIT, False, info


def test_a_gymnasium_environment_gives_labels_from_its_numbers():
    gymnasium.register("Yard-v0", GymnasiumYard, max_episode_steps=20)
    labels = {letter: f"on.{letter}" for letter in "akpd"} | {"x": "terminated"}
    spec = spec_of(reward={"machines": HASTY}, lifetime={"steps": 500})
    spec["domain"] |= {"name": "gymnasium:Yard-v0", "labels": labels}
    try:
        steps = optreward.history(spec)
        run = optreward.evaluate(spec, lifetimes=1, workers=1)
    finally:
        del gymnasium.registry["Yard-v0"]
    cells = map(yard.moved, steps["domain_observation"] - 3, steps["action"].cat.codes)
    assert steps["labels"].tolist() == [yard.LABELS[cell] for cell in cells]
    assert np.allclose(steps["reward"], paid_by(HASTY, steps), atol=1e-6)
    place = steps["task"] - 1 + steps["machine_state"]
    assert (steps["observation"] == 3 * (steps["domain_observation"] - 3) + place).all()
    assert run.lifetimes["fitness"][0] == pytest.approx(steps["fitness"].sum())


def test_a_built_in_task_is_taken_where_one_is_needed_and_the_domains_bounds_are_not():
    experiment = study("mountain-car", {"learner.shaping": True})
    assert experiment.spec.sections["domain"].tasks == ["summit"]
    assert experiment.space.terms[0] == "t1_0_to_1"


def test_a_simulator_without_terms_takes_its_tasks_and_one_may_keep_a_setting_named_tasks():
    class OnlyTasks(SteppedYard):
        terms = ()
        built_in_tasks = {"errand": ERRAND}

    class Counting(SteppedYard):
        tasks: int = 3

    assert study({"domain": {"name": OnlyTasks, "tasks": None}}).task_machines.tasks == [ERRAND]
    assert study(Counting, {"domain.tasks": 4}).task_machines is None
    with pytest.raises(InputError, match="Rename that setting"):
        study(Counting, {"learner.shaping": True})


def test_only_a_label_that_is_neither_met_nor_declared_is_warned_of(caplog):
    optreward.evaluate(spec_of([ERRAND], lifetime={"steps": 10}), lifetimes=1)
    assert not caplog.text
    task = Machine([(0, 1, "z", 1), (0, 0, "!z", 0)], terminal=[1])
    optreward.evaluate(spec_of([task], lifetime={"steps": 10}), lifetimes=1)
    (warning,) = caplog.messages
    assert "the labels z never held in 2,000 steps" in warning


@pytest.mark.parametrize(
    ("spec", "settings", "message"),
    [
        (Drift, {"domain.tasks": [ERRAND]}, "Simulator Drift gives none"),
        (Drift, {"learner.shaping": True}, "Name some in domain.tasks"),
        (spec_of(), {"reward.baseline": {"own": 1}}, "Remove reward.baseline"),
        (spec_of(), {"reward.machines": [ERRAND]}, "1 machines for 2 tasks"),
        (spec_of(), {"learner.name": "crm"}, "needs a table of states"),
        ("gymnasium:CartPole-v1", {"domain.tasks": [ERRAND]}, "as in domain.labels"),
        ("gymnasium:CartPole-v1", {"domain.labels": {"g": "terminated"}}, "in domain.tasks"),
        ("gymnasium:CartPole-v1", {"domain.labels": {"go": "own"}}, "a single letter"),
    ],
)
def test_what_cannot_be_run_is_refused_at_once(spec, settings, message):
    with pytest.raises(InputError, match=message):
        optreward.evaluate(spec, settings=settings)
    assert not Path("runs").exists()


def test_a_window_is_ignored_with_a_warning(caplog):
    spec = spec_of(lifetime={"steps": 200, "window": 5})
    run = optreward.evaluate(spec, lifetimes=2)
    assert "pace" not in run.events
    assert caplog.text.count("lifetime.window is ignored") == 1


@pytest.mark.parametrize(
    "spec", [spec_of(), {"domain": {"name": "office"}}], ids=["yard", "office"]
)
@pytest.mark.parametrize("event", ["task_finished", "task_failed", "task_pay"])
def test_a_formula_that_reads_an_event_of_tasks_is_told_what_to_write(spec, event):
    with pytest.raises(InputError, match=f"'{event}' cannot be used, since .*`task`"):
        optreward.history(spec, f"machine - {event}")
