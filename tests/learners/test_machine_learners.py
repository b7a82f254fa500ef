import random
from pathlib import Path

import numpy as np
import pytest

import optreward
from optreward import Machine
from optreward.planning import incentives
from optreward.problems.interface import Unit
from tests.learners.twin import step_by_step
from tests.learners.twin_machines import MachineTwin
from tests.support import TANGLE, assert_parts_agree, study

LEARNERS = ["q-learning", "crm", "qrm", "hrm"]
NOISY = {"learner.q_noise": 0.5, "learner.ties": "first"}


def random_machine(seed, letters="pq"):
    generator = random.Random(seed)
    literals = [*letters, *(f"!{letter}" for letter in letters)]
    edges = []
    for state in range(3):
        formulas = [generator.choice("&|").join(generator.sample(literals, 2)) for _ in range(2)]
        if generator.choice([False, True, True]):
            formulas.append("True")
        for formula in formulas:
            target = generator.choice([0, 1, 2, 3, state, state])
            edges.append((state, target, formula, generator.choice([0, 0.25, 1, -0.5])))
    return Machine(edges, terminal=[3])


def distance(state, action, reached):
    return (reached - state) / 8


FUNCTIONAL = Machine([(0, 1, "p&q", 1), (0, 0, "!p|!q", distance), (1, 0, "True", distance)])
TWO = {"domain.tasks": [random_machine(1), random_machine(2)], "lifetime.episode": 9}
OTHERS = {**TWO, "reward.machines": [random_machine(3), FUNCTIONAL]}
CASES = {
    "office": ("office", {"lifetime.episode": 40, "lifetime.window": 3}),
    "tangle": (TANGLE, {**TWO, **NOISY}),
    "other machines": (TANGLE, OTHERS),
    "tested": (TANGLE, {**OTHERS, "lifetime.score": "test-episodes", "learner.ties": "random"}),
    "final": (TANGLE, {**OTHERS, "lifetime.score": "final", "lifetime.tests": 5}),
    "a function": (TANGLE, {"domain.tasks": FUNCTIONAL, "domain.few_probabilities": True}),
}


def made_for(case, learner, steps):
    spec, settings = CASES[case]
    varied = {"learner.name": learner, "learner.shaping": [False, True], "lifetime.steps": steps}
    made = study(spec, settings | varied)
    values = np.random.default_rng(0).integers(-8, 9, (1, len(made.space.terms))) / 8
    return made, made.space.with_settings(values)


def q_by_column(q, learner, backend):
    """A kernel's table as [lane, column, cell, action]."""
    tables = backend.packed
    states = backend.world.tables.wiring.states
    cells = (tables.rows - 1) // states
    if learner == "q-learning":
        rows = q.reshape(-1, tables.rows, tables.row_size)[:, 1:, : tables.actions]
        return rows.reshape(-1, cells, states, tables.actions).transpose(0, 2, 1, 3)
    return q.reshape(8, cells, tables.actions, -1).transpose(0, 3, 1, 2)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("case", CASES)
def test_the_kernel_equals_its_twin_after_every_step(case, learner):
    """The twin keeps a table for each state, so this is also QRM against CRM."""
    made, candidates = made_for(case, learner, 150)
    unit = Unit(candidates, "twin", range(1, 2), detailed=True)
    twins = [MachineTwin(made, candidate, "twin", 1) for candidate in candidates]
    lives = [twin.live() for twin in twins]
    compared = 0
    for state in step_by_step(made.problem, unit):
        q = q_by_column(state["agents.q"], learner, made.problem.backend)
        for lane, (twin, life) in enumerate(zip(twins, lives, strict=True)):
            if next(life, "over") != "over":
                columns, cells, _ = twin.all_q.shape
                assert np.array_equal(q[lane, :columns, :cells], twin.all_q), (lane, twin.tick)
                compared += 1
    assert compared >= 300
    arrays = made.problem.run(unit, 10**9).arrays
    for lane, (twin, life) in enumerate(zip(twins, lives, strict=True)):
        assert next(life, "over") == "over"
        assert arrays["steps"][lane, 0] == twin.tick
        assert arrays["fitness"][lane, 0] == pytest.approx(twin.earned)


@pytest.mark.parametrize("learner", ["crm", "hrm"])
def test_surprise_is_the_size_of_the_td_error_of_the_column_that_acts(learner):
    settings = {**TWO, **NOISY, "learner.name": learner, "learner.alpha": 0}
    terms = len(study(TANGLE, settings).space.terms)
    edges = np.random.default_rng(0).uniform(-1, 1, terms).tolist()
    plain = optreward.history(TANGLE, edges, settings=settings)
    settings["reward.features"] = ["surprise"]
    surprised = optreward.history(TANGLE, [*edges, 0.5], settings=settings)
    expected = plain["reward"] + 0.5 * abs(plain["td_error"])
    assert surprised["reward"].tolist() == pytest.approx(expected.tolist(), abs=1e-6)


def test_the_pace_is_of_the_last_episodes_over_par():
    tasks = [Machine([(0, 1, letter, 2), (0, 0, f"!{letter}", 0)], terminal=[1]) for letter in "an"]
    made = study("office", {**CASES["office"][1], "domain.tasks": tasks, "lifetime.steps": 900})
    candidates = made.space.with_settings(made.baseline[None])
    twin = MachineTwin(made, candidates[0], "pace", 0)
    completed = [len(twin.episodes) for _ in twin.live()]
    ratios = [ratio / made.par[task] for task, ratio in twin.episodes]
    known = [np.mean(ratios[:ended][-3:] or [0]) for ended in completed[8::9]]
    found = made.problem.run(Unit(candidates, "pace", range(1), True), 10**9).arrays["pace"]
    assert len(set(known)) > 20
    assert found[0, 0] == pytest.approx(known)


@pytest.mark.parametrize("learner", ["q-learning", "crm", "hrm"])
def test_every_packing_of_the_lanes_gives_the_same_bits(learner):
    made, candidates = made_for("tested", learner, 400)
    mixed = np.vstack([candidates, made.space.of_tasks(np.array([0, 0.5]), shaping=True)])
    whole = Unit(mixed, "packing", range(3, 40), detailed=True)
    expected = made.problem.run(whole, 10**9).arrays
    assert len(np.unique(expected["fitness"])) > 20
    parts = ([1], range(37), 10**9), ([0, 3], range(4, 9), 999)
    assert_parts_agree(made.problem, whole, expected, *parts)


def on_a_small_map(machine, **settings):
    Path("map.txt").write_text("XXXXXX\nXAAApX\nXqAXAX\nXXXXXX\n")
    return study("craft", {"domain.maps": "map.txt", "domain.tasks": machine, **settings})


@pytest.mark.parametrize("seed", range(12))
def test_shaping_keeps_the_optimal_policies(seed):
    settings = {"domain.tasks": random_machine(seed), "learner.shaping": [False, True]}
    made = study(TANGLE, {**settings, "learner.gamma": 0.8})
    plain, shaped = made.problem.paid(made.space.with_settings(made.baseline[None]))
    assert made.tables.ends_early and not np.allclose(plain, shaped)
    optimal = [incentives.solve(made.tables, paid, 0.8).optimal for paid in (plain, shaped)]
    assert np.array_equal(*optimal) and not optimal[0].all()


@pytest.mark.parametrize("seed", range(12))
def test_crm_converges_to_the_policy_of_value_iteration(seed):
    machine = random_machine(seed)
    machine = Machine([*machine.edges, (0, 0, "True", 0)], terminal=[3])
    machine = Machine([(4, 0, "p|q", 0), (4, 4, "True", 0), *machine.edges], 4, [3])
    settings = {"learner.name": "crm", "learner.epsilon": 1, "learner.shaping": seed % 2 == 0}
    made = on_a_small_map(machine, **settings, **{"lifetime.steps": 60_000})
    unit = Unit(made.space.with_settings(made.baseline[None]), "crm", range(1), True)
    policy = made.problem.run(unit, 10**9).arrays["policy"][0, 0][made.tables.observation]
    optimal = incentives.solve(made.tables, made.tables.gains, 0.9).optimal[:, 0]
    assert optimal[np.arange(len(policy)), policy].all() and not optimal.all()


def test_hrm_settles_for_the_nearer_subgoal_and_the_longer_way():
    """The nearer f is 2 steps away and 8 from g. The other is 3 away, and 3 from g."""
    Path("map.txt").write_text("XXXXXXXXXXX\nXf A  f  gX\nXXXXXXXXXXX\n")
    settings = {"domain.maps": "map.txt", "domain.tasks": "coffee", "lifetime.steps": 30_000}
    late = {}
    for learner in ("crm", "hrm"):
        run = optreward.evaluate(
            "office", lifetimes=8, settings={**settings, "learner.name": learner}
        )
        late[learner] = run.events.query("step > 15_000")["fitness"].mean() / 300
    assert run.summary["ceiling"] == pytest.approx(30_000 / 6)
    assert 1 / 10 < late["crm"] < 1 / 6
    assert 1 / 13 < late["hrm"] < 1 / 10
