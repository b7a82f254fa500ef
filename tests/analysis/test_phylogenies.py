"""Files in the ALife format, with no more than its standard asks for."""

from pathlib import Path

import dendropy
import pandas as pd
import pytest

import optreward
from optreward import InputError
from tests.reports.random_runs import draw_everything

TIMED = "id,ancestor_list,origin_time,destruction_time\n"


def lives(text, *columns):
    """Some columns by the file's ids. The file is analysed and drawn on the way."""
    Path("log.csv").write_text(text)
    draw_everything(optreward.analyse("log.csv", ancestry=True))
    table = optreward.Lineage("log.csv").frame().set_index("name")
    return [table[column].to_dict() for column in columns]


def distances(path):
    """Of each tip from the root, as DendroPy reads them."""
    labels = dendropy.TaxonNamespace(is_case_sensitive=True)
    options = {"taxon_namespace": labels, "case_sensitive_taxon_labels": True}
    tree = dendropy.Tree.get(path=str(path), schema="newick", **options)
    return {tip.taxon.label: tip.distance_from_root() for tip in tree.leaf_node_iter()}


def test_a_founder_may_be_born_before_time_0():
    text = TIMED + "5,['2'],6,-1\n2,['none'],-1,7\n8,['5'],10,-1\n"
    born, lifespans = lives(text, "born", "lifespan")
    assert born == {"2": -1, "5": 6, "8": 10}
    assert lifespans == {"2": 8, "5": 4, "8": 0}
    assert distances(*optreward.export("log.csv", "newick")) == {"5": 11, "8": 11}


def test_a_history_may_lie_before_time_0(caplog):
    lifespans, alive = lives(TIMED + "0,[],-9,-4\n1,[0],-6,-1\n2,[0],-5,\n", "lifespan", "censored")
    assert lifespans == {"0": 5, "1": 5, "2": 4}
    assert alive == {"0": False, "1": False, "2": True}
    assert "steps count from -9" in caplog.text


@pytest.mark.parametrize(
    ("times", "born", "caution"),
    [
        (("", "", "NA", ""), [0, 1, 2, 3], "no origin_time, so a generation"),
        (("", "4", "", "9"), [4, 4, 4, 9], "Some rows have no origin_time"),
    ],
)
def test_times_of_birth_may_be_blank(times, born, caution, caplog):
    text = "id,ancestor_list,origin_time\n0,[None],{}\n1,[0],{}\n2,[1],{}\n3,[2],{}\n"
    assert list(lives(text.format(*times), "born")[0].values()) == born
    assert caution in caplog.text


@pytest.mark.parametrize(
    "listed", ["[1,2,3]", "['1', '2', '3']", "[1 2 3]", "[9, 1.0, 02, np.int64(3), 3]"]
)
def test_every_ancestor_in_a_list_has_the_child(listed):
    text = f'id,ancestor_list\n1,[none]\n2,[NONE]\n3,[]\n4,"{listed}"\n'
    offspring, alive, parents = lives(text, "offspring", "censored", "parent")
    assert offspring == {"1": 1, "2": 1, "3": 1, "4": 0}
    assert [name for name in alive if alive[name]] == ["4"] and parents["4"] == 1


@pytest.mark.parametrize(
    "ids",
    [
        ("aB", "Ab", "AB", "ab"),
        ("E. coli", "it's", "a_b (2)", "x:y"),
        ("1", "1.0", "1.1", "01"),
        ("5", "5'", "=1+1", "NA"),
    ],
)
def test_ids_are_any_text_and_come_out_as_they_went_in(ids):
    root, inner, left, right = ids
    table = {"id": ids, "ancestor_list": ["[none]", str([root]), str([inner]), f"[{inner}]"]}
    (generations,) = lives(pd.DataFrame(table).to_csv(index=False), "generation")
    assert generations == {root: 0, inner: 1, left: 2, right: 2}
    run = optreward.analyse("log.csv", ancestry=True, descent=f"0:{left}")
    assert run.table("descent")["name"].tolist() == [root, inner, left]
    assert run.summary["champions"][0]["name"] == inner
    assert run.summary["common_ancestors"][0]["ancestor_name"] == inner
    tree, again = optreward.export("log.csv", ["newick", "alife"])
    assert distances(tree) == {left: 2, right: 2}
    assert optreward.Lineage(again).frame().equals(optreward.Lineage("log.csv").frame())


def test_a_tree_keeps_fractions_of_time():
    Path("log.csv").write_text(TIMED + "0,[none],0.5,1\n1,[0],0.75,inf\n2,[0],0.875,inf\n")
    assert distances(*optreward.export("log.csv", "newick")) == {"1": 0.5, "2": 0.5}


def test_other_columns_never_stop_a_file_and_none_is_dropped_in_silence(caplog):
    text = (
        'id,ancestor_list,score,rate,log,note\n0,[none],1,,3,"a\nb"\n1,[0],2,4,3,\n2,[0],4,inf,3,\n'
    )
    assert lives(text, "score") == [{"0": 1, "1": 2, "2": 4}]
    assert all(f"'{name}'" in caplog.text for name in ("rate", "log", "note"))


def test_what_cannot_be_exported_is_refused_with_advice_that_works():
    Path("log.csv").write_text(TIMED + "0,[none],-1,3\n1,[0],2,inf\n")
    Path("dead.csv").write_text(TIMED + "0,[none],0,3\n")
    run = optreward.analyse("log.csv")
    for source, formats, words in [
        ("log.csv", None, "--format newick"),
        ("log.csv", "predpreygrass", "Use --format alife or newick"),
        (run, "newick", r"Export the run or the file that it read: .*log\.csv"),
        ("dead.csv", "newick", "died out"),
    ]:
        with pytest.raises(InputError, match=words):
            optreward.export(source, formats)
    assert not Path("export").exists()
    (written,) = optreward.export("log.csv", "alife")
    with pytest.raises(InputError, match="--force"):
        optreward.export("log.csv", "alife")
    with pytest.raises(InputError, match="itself"):
        optreward.export(written, "alife", out="export", force=True)


def test_a_time_that_may_have_a_thousands_separator_is_not_guessed():
    text = TIMED.replace(",", ";") + "0;[none];0;1.400\n1;[0];1;{}\n"
    Path("log.csv").write_text(text.format(900))
    with pytest.raises(InputError, match=r"'1\.400' may have a thousands separator"):
        optreward.analyse("log.csv")
    Path("log.csv").write_text(text.format(2.5))
    assert optreward.Lineage("log.csv").frame()["lifespan"].tolist() == [1.4, 1.5]
