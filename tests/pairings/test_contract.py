"""Every reward, with every learner, in every kind of domain. `docs/reference/pairings.md` shows it.

A pairing either works or is one of the `gaps`. What it pays is worked out again here, from nothing
but the actions in its history.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest

import optreward
from optreward import InputError
from optreward.kinds.registry import resolve
from optreward.learners.catalogue import learners
from optreward.problems.interface import Unit
from optreward.workflows.given import gather
from tests.pairings.corridors import ACTIONS, DOMAINS, EPISODE, ERRAND, LAST, START, moved
from tests.support import assert_parts_agree

STEPS = 200
SUM = {"goal": 1, "rightward": 0.25}
SMALL_LEARNERS = {
    "deep-ppo": {"n_envs": 1, "n_steps": 50, "batch_size": 50, "n_epochs": 1, "net_arch": [8]},
    "dqn": {"n_envs": 1, "learning_starts": 20, "batch_size": 8, "net_arch": [8]},
}


class Step(NamedTuple):
    goal: float
    rightward: float
    previous_rightward: float
    progress: float
    novelty: float
    action_novelty: float
    machine: float
    withheld: float
    """The sum that an episode has earned, on its last step."""


class Pairing(NamedTuple):
    given: object
    pays: object
    settings: dict = {}
    is_formula: bool = False
    has_machine: bool = False


def formula(text, pays, **more):
    return Pairing(text, pays, is_formula=True, **more)


REWARDS = {
    "sum": Pairing(SUM, lambda step: step.goal + step.rightward / 4),
    "shift": Pairing(
        SUM | {"reward_shift": -0.125}, lambda step: step.goal + step.rightward / 4 - 0.125
    ),
    "delayed sum": Pairing(SUM, lambda step: step.withheld, {"reward.delayed": True}),
    "curiosity": Pairing(
        {"goal": 0.5, "action_novelty": 0.5},
        lambda step: (step.goal + step.action_novelty) / 2,
        {"reward.features": ["action_novelty"]},
    ),
    "formula of the step": formula(
        "max(goal, rightward / 4) - 0.125", lambda step: max(step.goal, step.rightward / 4) - 0.125
    ),
    "formula of the past": formula(
        "goal * novelty + previous(rightward) / 2",
        lambda step: step.goal * step.novelty + step.previous_rightward / 2,
    ),
    "schedule": formula(
        "goal + (1 - progress) * rightward",
        lambda step: step.goal + (1 - step.progress) * step.rightward,
    ),
    "machine": Pairing(None, lambda step: step.machine, has_machine=True),
    "machine with curiosity": Pairing(
        {"t1_0_to_1": 0.25, "t1_1_to_2": 1, "action_novelty": 0.5},
        lambda step: step.machine + step.action_novelty / 2,
        {"reward.features": ["action_novelty"]},
        has_machine=True,
    ),
    "formula of a machine": formula(
        "2 * machine - progress * novelty",
        lambda step: 2 * step.machine - step.progress * step.novelty,
        has_machine=True,
    ),
}


def gap(reward, learner, domain):
    """The words of the reason why a pairing is refused, if it is."""
    kind = learners()[learner]
    if domain != "tabular" and not kind.approximates:
        return "table"
    if kind.reads_machines and not reward.has_machine:
        return "needs reward machines"
    if kind.adapts_reward and reward.is_formula:
        return "adapts the weights of a sum"
    if (kind.adapts_reward or kind.reads_machines) and reward.settings.get("reward.delayed"):
        return "cannot use reward.delayed"
    return None


def spec_of(reward, learner, domain, score="life"):
    settings = {"lifetime.steps": STEPS, "lifetime.episode": EPISODE, "lifetime.score": score}
    settings |= {f"learner.{key}": value for key, value in SMALL_LEARNERS.get(learner, {}).items()}
    if learners()[learner].adapts_reward:
        settings["learner.alpha"] = 0  # So that it is paid what it was given.
    section = dict(DOMAINS[domain])
    if reward.has_machine:
        section["tasks"] = ERRAND
        if domain == "gymnasium":
            section["labels"] = {"a": "end", "g": "goal"}
    return {"domain": section, "learner": {"name": learner}}, settings | reward.settings


def action_numbers(history):
    return [ACTIONS.index(name) if name in ACTIONS else int(name) for name in history["action"]]


def steps_of(history, has_machine):
    """Each step's inputs, by the corridor's own rules."""
    visits = Counter()
    previous = 0
    age = EPISODE
    for clock, action in enumerate(action_numbers(history)):
        if age == EPISODE:
            position, age, errand, earned = START, 0, 0, 0.0
        reached = moved(position, action)
        goal = float(reached == LAST)
        rightward = float(reached > position)
        action_novelty = 1 / np.sqrt(1 + visits[position, action])
        visits.update([position, (position, action)])
        age += 1
        earned += goal + rightward / 4
        machine = 0.0
        place = reached
        if has_machine and errand == 0 and reached == 0:
            machine, errand = 0.25, 1
        elif has_machine and errand == 1 and reached == LAST:
            machine, age, place = 1.0, EPISODE, "the end"
        novelty = 1 / np.sqrt(1 + visits[place])
        if age == EPISODE:
            visits[place] += 1
        withheld = earned if age == EPISODE else 0.0
        yield Step(
            goal, rightward, previous, clock / STEPS, novelty, action_novelty, machine, withheld
        )
        position = reached
        previous = rightward


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("learner", learners())
@pytest.mark.parametrize("name", REWARDS)
def test_a_reward_is_paid_as_written_or_is_refused_with_its_reason(name, learner, domain):
    reward = REWARDS[name]
    spec, settings = spec_of(reward, learner, domain)
    if reason := gap(reward, learner, domain):
        with pytest.raises(InputError, match=reason):
            optreward.history(spec, reward.given, settings=settings)
        return
    experiment, candidates, _ = gather(resolve(spec, settings), reward.given, ())
    experiment.check()
    history = experiment.history(candidates[0], "test", 1)
    steps = list(steps_of(history, reward.has_machine))
    expected = np.array([reward.pays(step) for step in steps])
    if learners()[learner].adapts_reward:
        expected = expected.clip(-1, 1)
    if learner == "hrm":  # An option gets 1 more for taking its edge.
        expected += [step.machine > 0 for step in steps]
    assert history["reward"].to_numpy() == pytest.approx(expected, abs=1e-6)

    whole = Unit(candidates, "test", range(2), detailed=True)
    results = experiment.problem.run(whole, 10**12).arrays
    gains = [step.machine if reward.has_machine else step.goal for step in steps]
    assert results["fitness"][0, 1] == pytest.approx(sum(gains))
    comparable = {name: np.nan_to_num(array) for name, array in results.items()}
    problem = WithoutNans(experiment.problem)
    assert_parts_agree(problem, whole, comparable, ([0], range(1, 2), 1))


class WithoutNans(NamedTuple):
    """What a part of a formula paid may be unknown, and NaN equals nothing."""

    problem: object

    def run(self, unit, steps):
        reply = self.problem.run(unit, steps)
        for array in (reply.arrays or {}).values():
            np.nan_to_num(array, copy=False)
        return reply


def usual_reward(learner):
    return REWARDS["machine" if learners()[learner].reads_machines else "sum"]


LEARNERS_AT_HOME = [
    (learner, domain)
    for learner in learners()
    for domain in DOMAINS
    if not gap(usual_reward(learner), learner, domain)
]


def returns_of(history, has_machine):
    """Of each episode, with whether it is a test and whether it reached its end."""
    episodes = []
    ended = history["terminated"] | history["truncated"]
    for _, steps in history.groupby(ended.cumsum() - ended):
        inputs = list(steps_of(steps, has_machine))
        gained = sum(step.machine if has_machine else step.goal for step in inputs)
        is_whole = len(steps) == EPISODE or steps["terminated"].iloc[-1]
        episodes.append((gained, steps["testing"].iloc[0], is_whole))
    return episodes


@pytest.mark.parametrize("score", ["life", "episodes", "test-episodes", "final"])
@pytest.mark.parametrize(("learner", "domain"), LEARNERS_AT_HOME)
def test_every_score_is_what_its_episodes_gained(learner, domain, score):
    reward = usual_reward(learner)
    spec, settings = spec_of(reward, learner, domain, score)
    experiment, candidates, _ = gather(
        resolve(spec, settings | {"lifetime.bins": 1}), reward.given, ()
    )
    history = experiment.history(candidates[0], "test", 0)
    episodes = returns_of(history, reward.has_machine)
    learning = [gained for gained, is_test, _ in episodes if not is_test]
    whole = [gained for gained, is_test, is_whole in episodes if is_whole and not is_test]
    tests = [gained for gained, is_test, _ in episodes if is_test]
    expected = {
        "life": sum(learning),
        "episodes": np.mean(whole),
        "test-episodes": sum(tests),
        "final": sum(tests) / 10,
    }[score]
    assert len(tests) == {"test-episodes": len(learning), "final": 10}.get(score, 0)
    results = experiment.problem.run(Unit(candidates, "test", range(1)), 10**12).arrays
    assert results["fitness"][0, 0] == pytest.approx(expected)
    assert history["fitness"].sum() == pytest.approx(expected)


@pytest.mark.parametrize(("learner", "domain"), LEARNERS_AT_HOME)
def test_a_policy_earns_its_agents_final_fitness_and_the_diagnosis_its_pay(learner, domain):
    reward = usual_reward(learner)
    spec, settings = spec_of(reward, learner, domain, "final")
    run = optreward.evaluate(spec, reward.given, lifetimes=1, settings=settings, workers=1)
    (candidate,) = run.summary["candidates"]
    policy = optreward.policy(spec, reward.given, settings=settings)
    env = optreward.as_gymnasium(spec, reward.given, settings=settings)
    observation, _ = env.reset(seed=0)
    fitness = 0.0
    paid = 0.0
    has_ended = False
    while not has_ended:
        observation, pay, terminated, truncated, info = env.step(policy(observation))
        fitness += info["fitness"]
        paid += pay
        has_ended = terminated or truncated
    assert candidate["fitness"]["mean"] == pytest.approx(fitness)
    assert sum(candidate["diagnosis"]["earned"].values()) == pytest.approx(paid)
    assert candidate["diagnosis"]["sentence"]


@pytest.mark.parametrize(("written", "bounds"), [({}, [-1, 1]), ({"speed": [0, 1]}, [0, 0])])
def test_a_feature_that_a_table_of_bounds_leaves_out(written, bounds):
    reward = {"features": ["novelty"]} | ({"bounds": written} if written else {})
    experiment = resolve({"domain": {"name": "mountain-car"}, "reward": reward})
    assert experiment.space.bounds[-1] == bounds
