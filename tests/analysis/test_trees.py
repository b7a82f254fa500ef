"""Newick trees and the ALife format, beside DendroPy and phylotrackpy."""

import gzip
import itertools
import random
from pathlib import Path

import dendropy
import pandas as pd
import pytest

import optreward
from optreward.analysis import trees
from optreward.ecology import replicates
from tests.analysis.logs import as_array
from tests.ecology.worlds import SMALL_RUN

SMALL = """id,ancestor_list,origin_time,destruction_time,size,info
30,[12],4,inf,1.5,c
12,[7],2,,0.25,b
7,[NONE],0,3,-1,a
31,"[12, 30]",6,9,2,d
"""


def line_of(taxon):
    return [*line_of(taxon.get_parent()), taxon.get_id()] if taxon else []


@pytest.fixture
def systematics():
    return pytest.importorskip("phylotrackpy.systematics")


@pytest.fixture(params=[8, 300], ids=["several founders", "one founder"])
def evolved(request, monkeypatch):
    monkeypatch.setattr(replicates, "UNIT_BYTES", 1)  # The log has many pieces.
    monkeypatch.setattr(replicates, "LOG_ROWS", 50)
    settings = {**SMALL_RUN, "evolution.replicates": 1, "evolution.steps": 4 * request.param}
    return optreward.evolve(settings=settings)


def test_dendropy_reads_the_tree_that_the_whole_lineage_gives(evolved):
    lives, last = evolved.lineage.set_index("id"), int(evolved.replicates["steps"][0])
    (path,) = optreward.export(evolved, "newick")
    tree = dendropy.Tree.get(path=path, schema="newick", rooting="force-rooted")
    tips = {int(tip.taxon.label): tip for tip in tree.leaf_node_iter()}
    assert set(tips) == set(evolved.survivors["id"]) and len(tips) > 10
    assert {tip.distance_from_root() for tip in tips.values()} == {last}
    assert len(tree.nodes()) <= 3 * len(tips)

    def line(agent):
        return {agent} | (set() if pd.isna(up := lives["parent"][agent]) else line(int(up)))

    lines, distances = {agent: line(agent) for agent in tips}, tree.phylogenetic_distance_matrix()
    for one, other in itertools.combinations(tips, 2):
        parted = lives["born"][max(shared)] if (shared := lines[one] & lines[other]) else 0
        assert distances(tips[one].taxon, tips[other].taxon) == 2 * (last - parted)


def test_phylotrackpy_finds_the_same_survivors_and_ancestor_in_our_export(evolved, systematics):
    (path,) = optreward.export(evolved, "alife")
    theirs = systematics.Systematics()
    theirs.load_from_file(str(path), "id", False, True)  # Leaves are not taken to be alive.
    assert {taxon.get_id() for taxon in theirs.get_active_taxa()} == set(evolved.survivors["id"])
    for agent in list(theirs.get_active_taxa())[:3]:
        assert line_of(agent) == optreward.Lineage(evolved).descent(agent.get_id())["id"].tolist()


def test_our_export_is_analysed_as_its_run_is(evolved):
    (path,) = optreward.export(evolved, "alife", gzip=True)
    ours, read = (optreward.analyse(source, ancestry=True) for source in (evolved, path.parent))
    assert as_array(read.summary["channels"]) == pytest.approx(
        as_array(ours.summary["channels"]), abs=1e-5
    )
    assert read.table("common_ancestors").equals(ours.table("common_ancestors"))
    assert read.summary["selection"] is None and read.summary["drift"]


def test_a_pruned_phylogeny_from_phylotrackpy_gives_its_own_figures(systematics):
    generator, theirs = random.Random(0), systematics.Systematics(lambda trait: trait)
    theirs.add_snapshot_fun(lambda taxon: str(taxon.get_info()), "trait")
    living = [theirs.add_org(0.0)]
    for _ in range(600):
        theirs.update()
        parent = generator.choice(living)
        living.append(theirs.add_org(parent.get_info() + generator.gauss(0, 1), parent))
        if len(living) > 20:
            theirs.remove_org(living.pop(generator.randrange(20)))
    theirs.snapshot("theirs.csv")
    run = optreward.analyse("theirs.csv", ancestry=True, descent=living[-1].get_id())
    summary, ancestor = run.summary, theirs.get_mrca()
    assert (summary["lifetimes"], summary["censored"]) == (theirs.get_num_taxa(), 20)
    assert list(summary["channels"]) == ["trait"] and not run.record["cautions"]
    assert summary["common_ancestors"][0]["ancestor"] == ancestor.get_id()
    assert run.table("descent")["id"].tolist() == line_of(living[-1])
    assert run.table("trees")["is_tip"].sum() == 20


def test_a_tree_may_be_deeper_than_the_stack():
    nodes = [(0, 5000, True, 2)]
    for n in range(1, 3000):
        nodes += [(n, 5000, True, 2 * n), (n, 3000 - n, False, 2 * n + 2 if n < 2999 else -1)]
    tree = pd.DataFrame(nodes, columns=["id", "step", "is_tip", "parent"])
    assert b"".join(trees.newick(tree)).count(b"(") == 2999


def test_worlds_that_died_out_have_no_tree():
    run = optreward.evolve(settings={**SMALL_RUN, "domain.agent_upkeep": 5})
    with pytest.raises(optreward.InputError, match="died out"):
        optreward.export(run, "newick")


@pytest.mark.parametrize(
    "changed",
    [
        lambda text: text,
        lambda text: text.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        lambda text: "\N{BYTE ORDER MARK}My run\n\n" + text.replace("\n12", "\n,,,,,\n\n12"),
        lambda text: text.replace("ancestor_list", "Ancestor List").replace("[NONE]", "[]"),
        lambda text: text.replace("[7]", "7.0").replace("ancestor_list", "ancestor_id"),
    ],
)
def test_a_phylogeny_is_read_however_it_was_saved(changed):
    Path("log.csv.gz").write_bytes(gzip.compress(changed(SMALL).encode()))
    lives = optreward.Lineage("log.csv.gz").frame(
        ["id", "generation", "lifespan", "offspring", "size"]
    )
    assert lives.to_numpy().tolist() == [
        [7, 0, 3, 1, -1],
        [12, 1, 7, 2, 0.25],
        [30, 2, 5, 1, 1.5],
        [31, 2, 3, 0, 2],
    ]


def test_descent_goes_by_the_files_own_ids_where_those_fall():
    Path("log.csv").write_text("id,ancestor_list\n1,[5]\n5,[9]\n9,[none]\n")
    assert optreward.Lineage("log.csv").descent(1)["name"].tolist() == ["9", "5", "1"]
    with pytest.raises(optreward.InputError, match="no individual with the id 0"):
        optreward.Lineage("log.csv").descent(0)


def test_a_bare_phylogeny_with_names_for_ids_says_what_is_assumed(caplog):
    Path("log.csv").write_text("id,ancestor_list\nkid,[mum]\nmum,[none]\nsis,[mum]\n")
    run = optreward.analyse("log.csv", ancestry=True)
    assert (run.summary["lifetimes"], run.summary["censored"]) == (3, 2)
    assert all(words in caplog.text for words in ("numbered anew", "no origin_time", "is alive"))


@pytest.mark.parametrize(
    ("text", "alive"),
    [
        ("id,ancestor_list,destruction_time\n0,[none],9\n1,[0],8\n2,[0],none\n3,[2],7\n", [2]),
        ('id,ancestor_list\n0,[none]\n1,[none]\n2,"[0,1]"\n', [2]),
    ],
)
def test_who_is_alive_follows_all_that_a_file_without_births_says(text, alive):
    Path("log.csv").write_text(text)
    assert optreward.Lineage("log.csv").frame().query("censored")["id"].tolist() == alive


def test_lifespans_keep_their_fractions():
    Path("log.csv").write_text(
        "id,ancestor_list,origin_time,destruction_time,size\n"
        "0,[none],0.75,2,1\n1,[0],1.25,2.75,2\n2,[1],1.5,inf,4\n"
    )
    assert optreward.Lineage("log.csv").frame()["lifespan"].tolist() == [1.25, 1.5, 1.25]
    found = optreward.analyse("log.csv", ancestry=True, descent=2).channels["corr_rate"]["size"]
    assert found == pytest.approx(pd.Series([1, 2, 4]).corr(pd.Series([1 / 1.25, 1 / 1.5, 0])))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("31,", "30,", "used twice"),
        ("[NONE]", "[30]", "descend from one another"),
        (",4,", ",1,", "before that of its ancestor"),
        (",9,", ",5,", "before its origin_time"),
        ("31,", "Total,,12,12,2.75,\n31,", "id 'Total': ancestor_list"),
        (SMALL.partition("\n")[2], "", "rows under its header"),
        ("0.25", "big", "id '12': size = 'big'"),
        ('"[12, 30]"', "[12, 30]", "quotes around"),
    ],
)
def test_a_faulty_phylogeny_is_refused(old, new, words):
    Path("log.csv").write_text(SMALL.replace(old, new))
    with pytest.raises(optreward.InputError, match=words):
        optreward.analyse("log.csv")
