import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

import optreward
from tests.analysis.logs import WEIGHTS, made_up, saved
from tests.cli.in_process import command
from tests.support import SMALL

NAMES = ["=1+1", "<script>x</script>", r"\input{x}", "[50%_&$#", "@a", "~^|", "plain"]


@pytest.fixture
def named():
    """An analysis of logs whose names and channels are code in some language."""
    columns = {old: f"eval_weight_{new}" for old, new in zip(WEIGHTS, NAMES, strict=True)}
    logs = [saved(made_up(seed=n).rename(columns=columns), f"=<b>{n}.csv") for n in range(2)]
    run = optreward.analyse(logs, out="run")
    optreward.export(run)
    return run


def test_users_text_stays_text_in_html_and_svg(named):
    page = Path("run/report.html").read_text("utf-8")
    assert not re.search("<script|<b>[01]", page)
    assert "&lt;script&gt;x" in page and "=&lt;b&gt;0.csv" in page
    figures = [ElementTree.parse(path).getroot() for path in Path("run/export").glob("*.svg")]
    assert len(figures) == 4
    assert all(set(NAMES) <= set(figure.itertext()) for figure in figures)


def test_users_text_stays_text_in_csv(named):
    for path in Path("run/export").glob("*.csv"):
        assert not re.search(r'(^|,)"?[=@]', path.read_text(), re.M), path
    table = pd.read_csv("run/export/channels.csv", dtype=str)
    assert [name.removeprefix("'") for name in table["channel"]] == NAMES
    assert list(map(float, table["corr_offspring"])) == named.channels["corr_offspring"].tolist()


def test_users_text_stays_text_in_latex(named):
    rows = Path("run/export/channels.tex").read_text().splitlines()[-9:-2]
    assert [row.split(" & ")[0] for row in rows] == [
        "=1+1",
        r"\textless{}script\textgreater{}x\textless{}/script\textgreater{}",
        r"\textbackslash{}input\{x\}",
        r"{[}50\%\_\&\$\#",
        "@a",
        r"\textasciitilde{}\textasciicircum{}\textbar{}",
        "plain",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_tables_compile(named):
    tables = "\n\n".join(rf"\input{{{path}}}" for path in Path("run/export").glob("*.tex"))
    head = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("all.tex").write_text(head + tables + r"\end{document}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], capture_output=True, input=b"")
    assert done.returncode == 0 and Path("all.pdf").exists(), done.stdout


def test_a_searchs_tables_hold_its_summary():
    run = optreward.search("hungry-thirsty", settings=SMALL)
    done = command("export", run.folder, "--out", "paper")
    assert {Path(line).suffix for line in done.stdout.split()} == {".csv", ".tex", ".svg", ".json"}
    best, fitness = pd.read_csv("paper/finalists.csv").iloc[0], run.summary["best"]["fitness"]
    assert [best["fitness"], best["fitness_low"]] == pytest.approx(
        [fitness["mean"], fitness["low"]]
    )
    headings = Path("paper/finalists.tex").read_text().splitlines()[3]
    assert "fitness" in headings and "noise" not in headings and best["q_noise"] == 0.001
    assert all(Path(f"paper/{name}.svg").exists() for name in ("best-by-environment", "histogram"))
    for path in Path("paper").glob("*.svg"):
        assert ElementTree.parse(path).getroot().tag == "{http://www.w3.org/2000/svg}svg"
    for bad, words in [([], "--force"), (["--format", "alife"], "lineage")]:
        done = command("export", run.folder, "--out", "paper", *bad)
        assert done.returncode == 2 and words in done.stderr
