"""Gene dropping, against exact answers on pedigrees and against planted causes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats

import optreward
from optreward import Gene, Rules
from optreward.analysis import gene_drop, selection
from optreward.analysis.logs import Heredity, Log
from tests.analysis.logs import made_up, saved
from tests.cli.in_process import summary_of
from tests.ecology.worlds import SMALL_RUN
from tests.support import SMALL


@dataclass
class MadeUp(Log):
    rows: pd.DataFrame
    cuts: int

    def pieces(self, columns, backwards=False):
        parts = np.array_split(self.rows.sort_values("died", kind="stable").index, self.cuts)
        tables = [pa.Table.from_pandas(self.rows.loc[part, columns]) for part in parts]
        return (lambda table=table: table for table in tables[:: -1 if backwards else 1])


def pedigree(seed, size=12, births=150, crossover=0.3, mutation=0.4, degrees=0, cuts=5):
    """Births and deaths in turn, with unequal parents, and a neutral gene from skewed founders."""
    generator = np.random.default_rng(seed)
    rows = [
        [n, None, None, 0, None, value] for n, value in enumerate(generator.exponential(size=size))
    ]
    living = list(range(size))
    for step in range(1, births + 1):
        parent, mate = generator.choice(
            living, 2, replace=False, p=generator.dirichlet([0.3] * size)
        )
        mate = mate if generator.random() < 0.7 else None
        donor = mate if mate is not None and generator.random() < crossover else parent
        change = 0.2 * (generator.standard_t(degrees) if degrees else generator.normal())
        rows[living.pop(generator.integers(size))][4] = step
        living.append(len(rows))
        rows.append(
            [
                len(rows),
                parent,
                mate,
                step,
                None,
                rows[donor][5] + change * (generator.random() < mutation),
            ]
        )
    table = pd.DataFrame(rows, columns=["id", "parent", "mate", "born", "died", "gene"])
    table = table.astype(dict.fromkeys(("parent", "mate", "died"), "Int64"))
    heredity = Heredity(seed, crossover, mutation, degrees, {"gene": 0.2}, size, size)
    return MadeUp("made up", None, 0, ["gene"], list(table), births, table, cuts, heredity=heredity)


def exact_variance(log):
    """Of a shift, from the covariance of every two individuals' genes."""
    rows, heredity = log.rows, log.heredity
    spread, size = rows["gene"][: heredity.founders].var(ddof=0), heredity.founders
    covariance = np.zeros((len(rows), len(rows)))
    covariance[:size, :size] = spread * (np.eye(size) - (1 - np.eye(size)) / (size - 1))
    for child, parent, mate in rows[["id", "parent", "mate"]].to_numpy()[size:]:
        donors = [parent, parent if pd.isna(mate) else mate]
        shares = np.array([1 - heredity.crossover, heredity.crossover])
        covariance[child] = covariance[:, child] = shares @ covariance[donors]
        covariance[child, child] = shares @ covariance[donors, donors] + heredity.mutation * 0.2**2
    living = np.flatnonzero(rows["died"].isna())
    return covariance[np.ix_(living, living)].mean()


@pytest.mark.parametrize(
    "law", [{}, {"crossover": 0, "mutation": 0, "births": 30}, {"crossover": 0.9, "mutation": 1}]
)
def test_the_draws_have_the_pedigrees_exact_mean_and_variance(law):
    log = pedigree(1, **law)
    _, (shift,), (nulls,) = gene_drop.drop(log, 40_000)
    genes = log.rows["gene"]
    assert shift == pytest.approx(genes[log.rows["died"].isna()].mean() - genes[:12].mean())
    assert abs(nulls.mean()) < 4 * stats.sem(nulls)
    assert abs(np.mean(nulls**2) - exact_variance(log)) < 4 * stats.sem(nulls**2)


def test_the_draws_depend_on_neither_pieces_nor_passes(monkeypatch):
    whole = gene_drop.drop(pedigree(2, cuts=1), 50).nulls
    monkeypatch.setattr(gene_drop, "MAX_LINES", 100)
    assert gene_drop.drop(pedigree(2, cuts=40), 50).nulls == pytest.approx(whole, abs=1e-12)


@pytest.mark.parametrize("degrees", [0, 1])
def test_a_neutral_gene_has_uniform_p_values_alone_and_pooled(degrees):
    logs = [pedigree(seed, births=40, degrees=degrees, cuts=1) for seed in range(400)]
    for number, log in enumerate(logs):
        log.treatment = str(number // 4)
    tables = selection.tables(logs, 199, 1, lambda: None)
    for name in ("selection_by_log", "selection_by_treatment"):
        assert stats.kstest(tables[name]["p"], "uniform").pvalue > 0.001


def test_a_steady_shift_is_found_among_heavy_tails():
    logs = [pedigree(seed, births=60, degrees=1, cuts=1) for seed in range(40)]
    for log in logs:
        log.rows.loc[log.rows["died"].isna(), "gene"] += 1.5
    (found,) = selection.tables(logs, 199, 1, lambda: None)["selection"].to_dict("records")
    assert found["p"] == 1 / 200 and found["shift"] < found["drift_to"]


class Frailty(Rules):
    risk: float = 0.1
    genes = {"frailty": Gene(), "fixed": Gene(1, 0, 0)}

    def on_act(self, agent, world, random):
        if random.random() < self.risk * agent.genes.frailty:
            agent.die()


def test_a_planted_cause_is_found_and_named_and_differs_between_treatments():
    settings = {**SMALL_RUN, "domain.rules": Frailty, "evolution.replicates": 48}
    swept = optreward.sweep("ecology", {"domain.rule_settings.risk": [0, 0.1]}, settings=settings)
    run = optreward.analyse(swept, colour="frailty")
    idle, deadly = run.summary["selection_by_treatment"].values()
    assert deadly["frailty"]["shift"] < 0 and deadly["frailty"]["p_holm"] < 0.05
    assert min(idle["frailty"]["p"], idle["bias"]["p"], deadly["bias"]["p"]) > 0.001
    assert (deadly["fixed"]["shift"], deadly["fixed"]["p"]) == (0, 1)
    assert run.summary["differences"] == swept.summary["differences"]
    differences = run.table("differences").set_index("gene")
    assert differences["p_holm"].idxmin() == "frailty" and differences["p"]["fixed"] == 1
    for page in (made.folder / "report.html" for made in (run, swept)):
        assert "Under domain.rule_settings.risk=0.1, the shift of frailty is" in page.read_text(
            "utf-8"
        )
    assert "frailty fell by" in (run.folder / "report.html").read_text("utf-8")
    assert any(name.endswith("by-frailty") for name in run.figures)


def test_the_command_gives_each_genes_shift_and_corrected_p():
    evolved = optreward.evolve(settings={**SMALL_RUN, "domain.alarm_calls": True}, out="run")
    found = summary_of("analyse", "run", "--draws", "255")["selection"]
    series = evolved.series.groupby("replicate")[evolved.record["genes"]]
    shifts = (series.last() - series.first())[~evolved.replicates["extinct"]].mean()
    assert {gene: test["shift"] for gene, test in found.items()} == pytest.approx(shifts.to_dict())
    assert all(
        test["p"] <= test["p_holm"] and (256 * test["p"]) % 1 == 0 for test in found.values()
    )


def test_what_cannot_be_tested_says_why():
    genetic = {"search.method": "genetic", "search.generations": 3, "search.population": 6}
    small = {key: value for key, value in SMALL.items() if key != "reward.values"}
    for source, words in {
        saved(made_up()): "names no parents",
        optreward.search("hungry-thirsty", settings=small | genetic): "within bounds",
        optreward.evolve(settings={**SMALL_RUN, "domain.agent_upkeep": 5}): "Every world died out",
    }.items():
        run = optreward.analyse(source)
        page = (run.folder / "report.html").read_text("utf-8")
        assert run.summary["selection"] is None and words in page
        assert "How far each gene moved" in page
