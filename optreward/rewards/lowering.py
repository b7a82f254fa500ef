"""Lowering a formula: to a table of pay where it can be, and else to code for the interpreter.

A table has a *column* for each thing that a world counts, and a step pays the sum over the columns
of the table's entry times that step's count. In a tabular world a column is a kind of outcome, of
which each step has one. In a stepped world it is a term, an event, or the step itself.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from optreward.core.arrays import Floats
from optreward.formulas import trees
from optreward.formulas.evaluator import as_weighted, table_of
from optreward.formulas.trees import AGENT, CONSTANT, DOMAIN, MEMORIES, NUMBER, Tree
from optreward.rewards.reward import MACHINE
from optreward.rewards.settings import FEATURES

Constants = Mapping[Any, Floats]
"""The value of each of a formula's constants, for each of some candidates."""


class Columns(NamedTuple):
    """What a world's columns hold of the inputs that formulas read."""

    inputs: Sequence[str]
    values: Floats  # [input, column], and after them any that `before` reads
    steps: Floats  # [column] how many steps one count of it stands for
    are_outcomes: bool
    """If so, a column fixes all the inputs, and any function of those can be tabulated."""


class WeightedInput(NamedTuple):
    """A weight times one of the domain's inputs, or the weight alone."""

    weight: Tree
    input: str | None


class Split(NamedTuple):
    """A formula as the sum of three things."""

    tabulated: Tree
    curiosity: Mapping[str, Tree]
    """The weight of each feature of history that is simply added."""
    interpreted: Tree | None


def _is_weight(tree: Tree) -> bool:
    return not tree.has(DOMAIN, AGENT, *MEMORIES)


def _scaled(
    products: list[WeightedInput] | None, operation: str, factor: Tree
) -> list[WeightedInput] | None:
    if products is None:
        return None
    if operation == "*":
        return [
            WeightedInput(factor if weight == trees.ONE else trees.apply("*", weight, factor), name)
            for weight, name in products
        ]
    return [
        WeightedInput(trees.apply(operation, weight, factor), name) for weight, name in products
    ]


def _products(tree: Tree) -> list[WeightedInput] | None:
    if tree.operation == DOMAIN:
        return [WeightedInput(trees.ONE, tree.leaf)]
    if tree.operation in ("+", "-"):
        left, right = map(_products, tree.operands)
        if tree.operation == "-":
            right = _scaled(right, "*", trees.number(-1))
        return None if left is None or right is None else left + right
    if _is_weight(tree):
        return [WeightedInput(tree, None)]
    if tree.operation == "negate":
        return _scaled(_products(tree.operands[0]), "*", trees.number(-1))
    if tree.operation in ("*", "/") and _is_weight(tree.operands[1]):
        return _scaled(_products(tree.operands[0]), tree.operation, tree.operands[1])
    if tree.operation == "*" and _is_weight(tree.operands[0]):
        return _scaled(_products(tree.operands[1]), "*", tree.operands[0])
    return None


@functools.lru_cache(4096)
def linear_form(tree: Tree) -> list[WeightedInput] | None:
    """The products that a formula adds up, if it is linear in the domain's inputs."""
    return _products(tree)


def weight_of(weight: Tree, constants: Constants, count: int) -> Floats:
    """The value [candidate] of a formula that reads no input."""
    if weight.operation == CONSTANT:
        return constants[weight.leaf]
    if weight.operation == NUMBER:
        return np.full(count, weight.leaf)
    return table_of(weight, [], np.zeros((0, 1)), constants, count)[:, 0]


def can_tabulate(tree: Tree, columns: Columns) -> bool:
    if columns.are_outcomes:
        return tree.is_table
    products = linear_form(tree)
    return products is not None and {name for _, name in products} <= {None, *columns.inputs}


def add_to_table(table: Floats, tree: Tree, constants: Constants, columns: Columns) -> None:
    """Add what a formula that `can_tabulate` pays each [candidate, column].

    A plain weighted sum needs no interpreter. It is summed in order: BLAS would vary by machine.
    """
    products = linear_form(tree)
    if columns.are_outcomes and (products is None or any(w.operands for w, _ in products)):
        table += table_of(tree, columns.inputs, columns.values, constants, len(table))
        return
    assert products is not None
    places = {name: place for place, name in enumerate(columns.inputs)}
    for weight, name in products:
        amounts = columns.steps if name is None else columns.values[places[name]]
        table += weight_of(weight, constants, len(table))[:, None] * amounts


def tabulated(tree: Tree, constants: Constants, count: int, columns: Columns) -> Floats:
    """What a formula pays each [candidate, column], or NaN if no table can say."""
    table = np.zeros((count, len(columns.steps)))
    if not can_tabulate(tree, columns):
        return table + np.nan
    add_to_table(table, tree, constants, columns)
    return table


@functools.lru_cache(4096)
def _as_weighted(tree: Tree) -> tuple[Tree, dict[str, Tree]] | None:
    return as_weighted(tree, FEATURES)


def split(tree: Tree, columns: Columns) -> Split:
    """A formula that needs the interpreter at all goes to it whole, and is rounded once."""
    weighted = _as_weighted(tree)
    if weighted is not None and can_tabulate(weighted[0], columns):
        return Split(weighted[0], weighted[1], None)
    return Split(trees.ZERO, {}, tree)


def split_by_parts(tree: Tree, columns: Columns) -> Split:
    """Every part that can be tabulated is, for a learner that can use nothing but the table."""
    parts = trees.parts_of(tree)
    in_table = [part for part in parts if can_tabulate(part, columns)]
    others = [part for part in parts if part not in in_table]
    return Split(trees.sum_of(in_table), {}, trees.sum_of(others))


def without_machine(tree: Tree) -> Tree | None:
    """What else a formula adds to its machine's pay, if that is one of its parts."""
    parts = trees.parts_of(tree)
    if MACHINE not in parts:
        return None
    parts.remove(MACHINE)
    return trees.sum_of(parts)
