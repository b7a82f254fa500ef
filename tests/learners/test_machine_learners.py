import random
from pathlib import Path

import numpy as np
import pytest

import optreward
from optreward import Machine
from optreward.planning import incentives
from optreward.problems.interface import Unit
from tests.learners.twin_machines import MachineTwin
from tests.support import TANGLE, study

LEARNERS = ["q-learning", "crm", "qrm", "hrm"]
NOISY = {"learner.q_noise": 0.5, "learner.ties": "first"}


def random_machine(seed, letters="pq"):
    luck = random.Random(seed)
    literals = [*letters, *(f"!{letter}" for letter in letters)]
    edges = []
    for state in range(3):
        formulas = [luck.choice("&|").join(luck.sample(literals, 2)) for _ in range(2)]
        for formula in [*formulas, "True"][: luck.choice([2, 3, 3])]:
            target = luck.choice([0, 1, 2, 3, state, state])
            edges.append((state, target, formula, luck.choice([0, 0.25, 1, -0.5])))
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
    "a function": (TANGLE, {"domain.tasks": FUNCTIONAL, "domain.few_probabilities": True}),
}


def made_for(case, learner, steps):
    spec, settings = CASES[case]
    own = {"learner.name": learner, "learner.shaping": [False, True], "lifetime.steps": steps}
    made = study(spec, settings | own)
    values = np.random.default_rng(0).integers(-8, 9, (1, len(made.space.terms))) / 8
    return made, made.space.with_settings(values)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("case", CASES)
def test_the_kernel_equals_its_twin_after_every_step(case, learner):
    """The twin keeps a table for each state, so this is also QRM against CRM."""
    made, candidates = made_for(case, learner, 150)
    problem, world = made.fixed, made.fixed.backend.packed
    unit = Unit(candidates, "twin", range(1, 2), detailed=True)
    twins = [MachineTwin(made, candidate, "twin", 1) for candidate in candidates]
    lives, compared = [twin.live() for twin in twins], 0
    while (reply := problem.run(unit, 1)).continuation:
        unit = reply.continuation
        for lane, (twin, life) in enumerate(zip(twins, lives, strict=True)):
            if next(life, "over") != "over":
                known = np.array([list(table.values()) for table in twin.q.values()])
                columns, cells, actions = known.shape
                if learner == "q-learning":
                    q = unit.state[-1].reshape(-1, world.rows, world.row_size)[lane, 1:]
                    q = q.reshape(-1, columns, world.row_size).transpose(1, 0, 2)
                else:
                    q = unit.state[-1].reshape(
                        8, (world.rows - 1) // problem.wiring.states, actions, -1
                    )
                    q = q[lane].transpose(2, 0, 1)
                assert np.array_equal(q[:columns, :cells, :actions], known), (lane, twin.tick)
                compared += 1
    assert compared >= 300
    for lane, (twin, life) in enumerate(zip(twins, lives, strict=True)):
        assert next(life, "over") == "over"
        assert reply.arrays["steps"][lane, 0] == twin.tick
        assert reply.arrays["fitness"][lane, 0] == pytest.approx(twin.earned)


def test_the_pace_is_of_the_last_episodes_over_par():
    tasks = [Machine([(0, 1, letter, 2), (0, 0, f"!{letter}", 0)], terminal=[1]) for letter in "an"]
    made = study("office", {**CASES["office"][1], "domain.tasks": tasks, "lifetime.steps": 900})
    candidates = made.space.with_settings(made.baseline[None])
    twin = MachineTwin(made, candidates[0], "pace", 0)
    paces = []
    for _ in twin.live():
        paces.append(len(twin.episodes))
    ratios = [ratio / made.par[task] for task, ratio in twin.episodes]
    known = [np.mean(ratios[:ended][-3:] or [0]) for ended in [*paces[9::9], len(ratios)]]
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
    for rows, columns, steps in (([1], range(37), 10**9), ([0, 3], range(4, 9), 999)):
        unit = whole.part(np.array(rows), columns)
        while (reply := made.problem.run(unit, steps)).continuation:
            unit = reply.continuation
        for name, array in reply.arrays.items():
            assert np.array_equal(array, expected[name][np.ix_(rows, columns)]), name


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
