import numpy as np
import pytest

import optreward
from optreward.estimation.deals import Deal
from optreward.kinds.registry import resolve
from tests.searches.toy import hill
from tests.support import TERMS


def lineage(**settings):
    small = {
        "domain.size": 4,
        "lifetime.steps": 2000,
        "search.confirm": 12,
        "search.generations": 6,
    }
    settings = {**small, "search.method": "genetic", **settings}
    return optreward.search("hungry-thirsty", settings=settings).lineage.set_index("id")


def test_the_lineage_is_consistent():
    table = lineage()
    children = table.dropna(subset="parent")
    assert table["died"].isna().sum() == 32
    assert (table["lifetimes"] > 12).any()  # Elites were scored again.
    for role in ("parent", "mate"):
        born = children.dropna(subset=role)["born"].to_numpy()
        elders = table.loc[children[role].dropna()]
        assert ((elders["born"] < born) & (elders["died"].fillna(99) >= born)).all()
    named = np.concatenate([children["parent"], children["mate"].dropna()]).astype(int)
    assert table["offspring"].tolist() == np.bincount(named, minlength=len(table)).tolist()


@pytest.mark.parametrize("term", TERMS[:2])
def test_without_mutation_each_gene_comes_from_the_parent_that_the_lineage_names(term):
    table = lineage(**{"search.mutation": 0})
    children = table.dropna(subset="parent")
    donors = children["mate"].where(children[f"{term}_from_mate"], children["parent"])
    assert children[f"{term}_from_mate"].any()
    assert children[term].tolist() == table.loc[donors, term].tolist()


def test_a_lucky_score_does_not_live_on():
    spec = resolve("hungry-thirsty", {"search.method": "genetic"})
    search, lucky = spec.search.begin(spec.space, Deal(0, "toy", np.ones(12)), None), None
    while batches := search.ask():
        for batch in batches:
            means = hill(batch.candidates)
            if lucky is None:
                lucky = means.argmin()
                means[lucky] = 1e6
            search.tell(batch, np.tile(means[:, None], len(batch.lifetimes)))
    table = search.scores().lineage
    assert table["died"][lucky].as_py() == 2
    assert table["score"][lucky] < 0.1
