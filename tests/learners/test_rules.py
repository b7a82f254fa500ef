"""The rules of learning on the numbers of one agent, as a device without vectors compiles them."""

import ast
import math
from pathlib import Path

import numba
import numpy as np
import pytest
from numpy import float32

import optreward
from optreward.engine import draws, epsilon_greedy
from optreward.engine.packed_tables import CERTAIN
from optreward.learners.catalogue import learners
from optreward.learners.counterfactual import rule as counterfactual
from optreward.learners.pgrd import rule as pgrd
from optreward.learners.policy_gradient import rule as policy_gradient
from optreward.learners.q_learning import rule as q_learning
from optreward.learners.sarsa import rule as sarsa
from optreward.numerics.kernels import shared
from tests.support import TANGLE, study

PACKAGE = Path(optreward.__file__).parent


def on_scalars(rule):
    return shared(lambda *arguments: rule(*arguments))


def on_float32(rule):
    """It takes Python's numbers, and checks that the rule does not widen them."""
    compiled = on_scalars(rule)

    def call(*arguments):
        result = compiled(*(float32(x) if type(x) in (int, float) else x for x in arguments))
        result_type = compiled.nopython_signatures[-1].return_type
        assert getattr(result_type, "dtype", result_type) == numba.float32
        return result

    return call


def test_q_learning():
    td_error = on_float32(q_learning.td_error)
    assert td_error(1, 0.5, 4, 1, 2.5) == 0.5
    assert td_error(1, 0.5, 4, 0, 2.5) == -1.5
    assert on_float32(q_learning.updated)(2.5, 0.25, -2) == 2
    assert on_scalars(q_learning.initial_value)(2.0, 0.5, 0.25) == 1.75


def test_sarsa():
    step_size = on_float32(sarsa.step_size)
    assert (step_size(0.5, 3), step_size(1e-20, 1e-20)) == (1.5, 0)
    updated = on_float32(sarsa.updated)
    assert (updated(1, 2, 0.25), updated(1, math.inf, 0)) == (1.5, 1)
    renewed = on_float32(sarsa.renewed)
    assert (renewed(0.5, 0), renewed(0.5, 1)) == (1, 1.5)
    faded = on_float32(sarsa.faded)
    assert (faded(0.5, 0.5), faded(1.5e-4, 0.5)) == (0.25, 0)
    trace = 1 / (1 - 0.9)  # as much as can accumulate
    for _ in range(sarsa.longest_trace(0.9)):
        trace = faded(trace, 0.9)
    assert trace == 0


def test_policy_gradient():
    assert on_float32(policy_gradient.td_error)(1, 0.5, 4, 1, 2.5) == 0.5
    advantage = on_float32(policy_gradient.advantage)
    assert (advantage(1, 0.5, True, 3), advantage(1, 0.5, False, 3)) == (2.5, 1)
    assert advantage(0, 0.5, True, 1e-15) == 0
    assert on_float32(policy_gradient.updated_value)(1, 0.5, 2, 3) == 3
    assert on_float32(policy_gradient.lowered)(1, 2, 0.25) == 0.5
    weight = on_float32(policy_gradient.softmax_weight)
    assert (weight(2, 2), weight(1, 2)) == (1, pytest.approx(1 / math.e, rel=3e-7))
    assert weight(-1000, 2) == pytest.approx(math.exp(-30), rel=3e-7, abs=0)
    assert on_scalars(policy_gradient.kl_penalty)(2.0, 0.5, 0.25) == pytest.approx(math.log(4))


def test_the_clip_leaves_out_only_steps_that_have_gone_far_in_their_own_direction():
    push = on_float32(policy_gradient.push)
    clip = np.float64(0.2)
    assert [push(0.5, ratio, 2, clip) for ratio in (0.5, 1.125, 1.25)] == [0.5, 1.125, 0]
    assert [push(0.5, ratio, -2, clip) for ratio in (0.5, 0.875, 1.25)] == [0, -0.875, -1.25]
    assert push(0.5, math.inf, 0, clip) == 0


def test_counterfactual():
    updated_column = on_float32(counterfactual.updated_column)
    assert (updated_column(2, 0.5, 1, 0.5, 4, 1), updated_column(2, 0.5, 1, 0.5, 4, 0)) == (
        2.5,
        1.5,
    )
    extended = on_float32(counterfactual.extended)
    option_return, discount = extended(*extended(0, 1, 2, 0.5), 4, 0.5)
    assert (option_return, discount) == (4, 0.25)
    assert on_float32(counterfactual.updated_controller)(2, 0.5, option_return, discount, 8) == 4


def test_pgrd():
    assert on_scalars(pgrd.backed_up)(1.0, 0.5, 4.0) == 3
    weight = on_scalars(pgrd.softmax_weight)
    assert weight(0.5, 1.0, 4.0) == pytest.approx(math.exp(-2))
    assert weight(0.0, 1.0, 1e6) == pytest.approx(pgrd.FAINTEST, rel=1e-12, abs=0)
    score = on_scalars(pgrd.score)
    assert (score(True, 0.25, 4.0), score(False, 0.25, 4.0)) == (3, -1)
    faded = on_scalars(pgrd.faded)
    assert (faded(-2.0, 0.5), faded(1e-101, 0.5)) == (-1, 0)
    adapted = on_scalars(pgrd.adapted)
    assert adapted(0.125, 0.25, 0.5, 0.5) == 0.375
    assert adapted(0.125, 0.25, 0.5, 8.0) == 0.75
    assert adapted(0.0, 3.0, 0.5, 0.0) == 0


def test_greedy_choice_breaks_ties_evenly():
    row = np.array([1, 3, 0, 3, 3], float32)
    assert on_scalars(epsilon_greedy.highest)(row) == 3
    assert on_scalars(epsilon_greedy.first_best)(row) == 1
    any_best = on_scalars(epsilon_greedy.any_best)
    chosen = [any_best(row, tie_draw) for tie_draw in range(0, 1 << draws.PICK_BITS, 16)]
    assert chosen[0] == 1
    assert np.bincount(chosen).tolist() == [0, 1366, 0, 1365, 1365]


def test_an_agent_explores_with_the_chance_epsilon():
    threshold_of = on_scalars(epsilon_greedy.threshold_of)
    assert list(map(threshold_of, (0.0, 0.25, 1.0))) == [0, CERTAIN // 4, CERTAIN]
    or_explore = on_scalars(epsilon_greedy.or_explore)
    assert (or_explore(1, 2, 99, 100), or_explore(1, 2, 100, 100)) == (2, 1)


def test_a_steps_draw_is_split_and_sampled_from():
    tables = study(TANGLE, {"domain.few_probabilities": True}).problem.backend.packed
    bits = np.uint64(0x123456_8000_600000)
    found = on_scalars(draws.split)(bits, tables)
    assert found == (0x123456, 4, 0x600000, tables.band_size)
    sample = on_scalars(draws.sample)
    chances = np.array([0.25, 0, 0.5, 0.25], float32)
    assert [sample(chances, fraction) for fraction in (0.2, 0.25, 0.7, 0.99)] == [0, 2, 2, 3]


def imports_of(path):
    nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    return [node.module for node in nodes if isinstance(node, ast.ImportFrom)]


def test_each_learner_with_a_table_has_a_rule_that_knows_no_device():
    tabular = [learner for learner in learners().values() if not learner.approximates]
    folders = {learner.__module__.split(".")[-2] for learner in tabular}
    rules = [PACKAGE / "learners" / folder / "rule.py" for folder in folders]
    for path in [*rules, PACKAGE / "engine/draws.py", PACKAGE / "engine/epsilon_greedy.py"]:
        assert not [module for module in imports_of(path) if "cpu" in module], path
