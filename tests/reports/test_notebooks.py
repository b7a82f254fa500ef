"""A run in a notebook, and its figures in matplotlib."""

import matplotlib.image
import nbclient
import nbformat
import numpy as np
import pytest

import optreward
from optreward import InputError
from tests.planted import REWARDS, Corridor
from tests.support import ROOT, SMALL


def test_the_example_notebook_runs_and_shows_its_results():
    notebook = nbformat.read(ROOT / "analysis/reward_design.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "it is stored without outputs"
    bars = []

    class Client(nbclient.NotebookClient):
        def process_message(self, message, *others):
            bars.append(message["content"].get("data", {}).get("text/html", ""))
            return super().process_message(message, *others)

    Client(notebook, timeout=600, resources={"metadata": {"path": "."}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [
        output
        for output in outputs
        if output["output_type"] == "stream" and output["name"] == "stderr"
    ]
    assert any("<progress" in html for html in bars)
    assert any("did best" in output.get("data", {}).get("text/html", "") for output in outputs)
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert "keep to a loop" in "".join(output.get("text", "") for output in outputs)


def test_a_plot_holds_the_runs_numbers():
    run = optreward.search("hungry-thirsty", settings=SMALL)
    (axes,) = run.plot().axes
    dots = [line.get_xdata()[0] for line in axes.lines if line.get_marker() == "o"]
    assert dots == [*run.finalists["mean"], run.summary["ceiling"]]
    (axes,) = run.plot("fitness so far").axes
    assert axes.lines[0].get_ydata()[-1] == pytest.approx(run.best["fitness"]["mean"])
    with pytest.raises(InputError, match="Choose from: policy-best"):
        run.plot("policy")


def test_every_figure_is_exported_as_pdf_and_png_with_names_as_plain_text():
    rewards = {r"$\frac{": REWARDS["guided"], "_hidden": REWARDS["farmer"]}
    run = optreward.evaluate(Corridor, rewards, lifetimes=3)
    paths = optreward.export(run, ["pdf", "png", "svg"])
    assert sorted(path.name for path in paths) == sorted(
        f"{name}.{kind}" for name in run.figures for kind in ("pdf", "png", "svg")
    )
    for name in run.figures:
        assert (run.folder / f"export/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert np.ptp(matplotlib.image.imread(run.folder / f"export/{name}.png")) > 0.5
    assert [text.get_text() for text in run.plot("histogram").legends[0].texts] == list(rewards)


def test_a_run_shows_its_headline_as_text():
    shown = optreward.evaluate(
        Corridor, {"<b>bold": {"forward": 1}, "other": {"pit": 1}}
    )._repr_html_()
    assert "&lt;b&gt;bold did best" in shown and "far end of a corridor" in shown
    assert "not for reports" not in shown


@pytest.mark.parametrize("spec", [Corridor, "office", "pendulum", "gymnasium:CartPole-v1"])
def test_as_gymnasium_renders_what_changes(spec):
    pictures, words = (
        optreward.as_gymnasium(spec, render_mode=mode) for mode in ("rgb_array", "ansi")
    )
    seen = []
    for env in (pictures, words):
        env.reset(seed=1)
        before = env.render()
        for _ in range(3):
            env.step(np.ones(1) if spec == "pendulum" else int(spec != "office"))
        assert not np.array_equal(before, env.render())
        seen.append(before)
    assert (seen[0].dtype, seen[0].shape[2], type(seen[1])) == (np.uint8, 3, str)
    with pytest.raises(InputError, match="HumanRendering"):
        optreward.as_gymnasium(spec, render_mode="human")
