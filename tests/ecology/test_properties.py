import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import optreward
from optreward.ecology import layout
from optreward.ecology.learners import LEARNERS
from optreward.ecology.settings import STRATEGIES
from optreward.ecology.world import EcologyWorld
from tests.ecology.worlds import FOREVER, LIVELY, SMALL_RUN, setup

ALL = {"evolution.strategies": list(STRATEGIES), "evolution.action_genes": True}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return optreward.evolve(settings={**SMALL_RUN, **ALL}, out=tmp_path_factory.mktemp("run"))


def worlds(run):
    ends = run.replicates.set_index(["strategy", "replicate"])
    for world, rows in run.lineage.groupby(["strategy", "replicate"], observed=True):
        yield world[0], ends.loc[world], rows.set_index("id").sort_index()


@settings(max_examples=25)
@given(
    st.sampled_from(list(STRATEGIES)),
    st.sampled_from(list(LEARNERS)),
    st.fixed_dictionaries(
        {
            "width": st.integers(17, 40),
            "height": st.integers(17, 40),
            "walls": st.floats(0, 0.25),
            "plant_growth": st.floats(0, 1),
            "tree_growth": st.floats(0, 0.1),
            "tree_death": st.floats(0, 0.2),
            "agent_sight": st.integers(1, 30),
            "agent_breeds_at": st.floats(5, 12),
            "agent_limit": st.integers(30, 300),
            "adaptive_carnivores": st.booleans(),
            "alarm_calls": st.booleans(),
        }
    ),
)
def test_no_two_creatures_share_a_cell_and_the_counts_are_true(strategy, learner, changes):
    world = EcologyWorld(setup(strategy, learner, **{**LIVELY, **changes}))
    while not world.has_ended(60):
        world.advance(world.step + 3, FOREVER)
        state, cells = world.snapshot(), world.land.rows
        places = [state[f"{species} bodies"]["cell"] for species in ("agent", "carnivore")]
        assert len(set(np.concatenate(places))) == sum(map(len, places))
        for flag, occupied in zip((layout.AGENT, layout.CARNIVORE), places, strict=True):
            assert sorted(occupied) == np.flatnonzero(cells & flag).tolist()
            assert not (cells[occupied] & layout.WALL).any()
        assert len(places[0]) <= changes["agent_limit"]
        flags = (layout.PLANT, layout.TREE, layout.CORPSE)
        assert state["tally"].item()[1:4] == tuple(np.count_nonzero(cells & f) for f in flags)


def test_every_birth_has_exactly_one_row(run):
    assert 0 < run.replicates["extinct"].sum() < len(run.replicates)
    for _, end, rows in worlds(run):
        assert rows.index.tolist() == list(range(LIVELY["agents"] + end["births"]))
        assert rows["parent"].isna().sum() == (rows["born"] == 0).sum() == LIVELY["agents"]
        assert rows["died"].isna().sum() == rows["cause"].isna().sum() == end["agents"]
        assert (rows["lifespan"] == rows["died"].fillna(end["steps"]) - rows["born"]).all()
        assert rows["lifespan"].sum() == end["agent_steps"]


@pytest.mark.parametrize("role", ["parent", "mate"])
def test_parents_are_alive_at_a_birth_and_are_credited_with_it(run, role):
    assert run.lineage[role].notna().sum() > 100
    for _, _, rows in worlds(run):
        children = rows.dropna(subset=role)
        elders = rows.loc[children[role]].set_index(children.index)
        assert (elders["born"] < children["born"]).all()
        assert (elders["died"].fillna(np.inf) >= children["born"]).all()
        named = np.bincount(children[role].astype(int), minlength=len(rows))
        assert (rows[f"offspring_as_{role}"] == named).all()
        assert (rows["offspring"] == rows["offspring_as_parent"] + rows["offspring_as_mate"]).all()
        assert role == "mate" or (children["generation"] == elders["generation"] + 1).all()


def inheritance(run, rows):
    """Children's genes, and those of whichever elder each came from."""
    genes, children = run.record["genes"], rows.dropna(subset="parent")
    mates = children["mate"].fillna(children["parent"])
    from_mate = children[[f"{gene}_from_mate" for gene in genes]].to_numpy()
    sources = np.where(from_mate, rows.loc[mates, genes], rows.loc[children["parent"], genes])
    return children[genes].to_numpy(), sources, from_mate[children["mate"].notna()]


def test_genes_change_only_under_the_strategies_that_evolve_and_at_the_stated_rates(run):
    for strategy, _, rows in worlds(run):
        genes, sources, from_mate = inheritance(run, rows)
        changes = (genes - sources)[genes != sources]
        if strategy in ("L", "F", "B"):
            assert not len(changes) and rows["mate"].isna().all()
            continue
        assert abs(len(changes) / genes.size - 0.2) < 4 * np.sqrt(0.2 * 0.8 / genes.size)
        assert abs(changes.std() / 0.05 - 1) < 4 / np.sqrt(2 * len(changes))
        assert abs(from_mate.mean() - 0.5) < 4 * 0.5 / np.sqrt(from_mate.size)


def test_nothing_learned_is_inherited():
    world, newborns = EcologyWorld(setup(**{**LIVELY, "mutation": 0})), 0
    places, founders = world.setup.genes.table["place"], world.snapshot()["agent genomes"]
    while not world.has_ended(100):
        world.advance(world.step + 1, FOREVER)
        state = world.snapshot()
        genomes, age = state["agent genomes"], world.step - state["agent rows"]["born"]
        unlearned = (state["agent minds"][:, places] == genomes).all(axis=1)
        assert unlearned[age == 0].all() and not unlearned[age > 2].any()
        assert (genomes[:, None] == founders).any(axis=1).all()
        newborns += (age == 0).sum()
    assert newborns > 50


def test_a_replicate_starts_from_the_same_world_under_every_strategy(run):
    founders = run.lineage[run.lineage["born"] == 0].sort_values(["replicate", "id"])
    genomes = [
        rows[run.record["genes"]].to_numpy()
        for _, rows in founders.groupby("strategy", observed=True)
    ]
    assert all((each == genomes[0]).all() for each in genomes)
    assert len(np.unique(genomes[0], axis=0)) == len(genomes[0])
    assert abs(genomes[0].std() / 0.5 - 1) < 4 / np.sqrt(2 * genomes[0].size)


def test_the_series_agrees_with_the_lineage(run):
    genes = run.record["genes"]
    for (strategy, replicate), series in run.series.groupby(
        ["strategy", "replicate"], observed=True
    ):
        rows = run.table("lineage", strategy, replicate)
        last = rows["died"].max() if rows["died"].notna().all() else 300
        assert series["step"].tolist() == sorted({*range(0, int(last), 10), last})
        for _, sample in series.iterrows():
            born = rows[rows["born"] <= sample["step"]]
            alive = born[~(born["died"] <= sample["step"])]
            assert (sample["agents"], sample["births"]) == (len(alive), len(born) - 30)
            means = alive[genes].astype(float).mean()
            pd.testing.assert_series_equal(sample[genes].astype(float), means, check_names=False)
