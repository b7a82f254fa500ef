"""Are the weights of health and energy selected, or do they only drift?

Under E no agent learns, so no weight can matter. That treatment checks the test itself.
"""

import pandas as pd

from optreward.analysis.means import interval
from optreward.estimation.estimates import Estimates
from optreward.papers import worlds
from optreward.papers.claims import POSITIVE, Claim, Findings, Quantities, ours
from optreward.papers.lab import Lab
from optreward.papers.worlds import Size
from optreward.reports import selection, wording
from optreward.reports.sheets import P_VALUES, Sheet

QUICK, FULL = Size(24, 20_000), Size(500, 20_000)
FULL_CLAIMED = Size(4000, 20_000)  # for the treatment that the claims are about
TREATMENTS = {
    "reinforce": {},
    "q-learning": {"learner.name": "q-learning"},
    "no-learning": {"evolution.strategies": "E"},
}


def test(lab: Lab, found: Findings) -> None:
    size = worlds.long_size(lab, QUICK, FULL_CLAIMED)
    sizes = dict.fromkeys(TREATMENTS, worlds.long_size(lab, QUICK, FULL))
    sizes["reinforce"] = size
    tables = {}
    charts = {}
    for name, settings in TREATMENTS.items():
        evolved = worlds.long_run(lab, f"selection-{name}", sizes[name], settings)
        run = worlds.analysed(lab, f"selection-{name}-analysis", evolved)
        if run.has("selection"):
            tables[name] = run.table("selection").set_index("gene")
            (charts[name],) = selection.charts(run)["selection"]
            charts[name].title += f": {name}"
    chart = charts.pop("reinforce", None)
    found.charts += charts.values()
    for gene in ("health_norm", "energy_norm"):
        measured = Estimates.unknown(1)
        note = ""
        shifts = {}
        if "reinforce" in tables:
            tested = tables["reinforce"].to_dict("index")[gene]
            shift = tested["shift"]
            ends = shift - tested["drift_to"], shift - tested["drift_from"]
            measured = interval(shift, *ends, tested["worlds"])
            drift = interval(0, tested["drift_from"], tested["drift_to"], tested["worlds"])
            shifts = {gene: measured, "a gene without effect": drift}
            note = f"corrected p = {tested['p_holm']:.2g}"
        claim = Claim(
            f"Selection raises the weight of {gene}",
            ours("The source has no test of selection against drift."),
            f"Its mean shift, give or take the band of drift from gene dropping. {size}.",
            measured,
            POSITIVE,
            "",
            note,
            Quantities("mean shift, from the founders to the survivors", shifts),
            chart,
        )
        needs = [worlds.long_enough(size, FULL_CLAIMED.steps)]
        found.add(["selection-reinforce-analysis"], claim, needs=needs, sample="lasting worlds")
    if tables:
        table = pd.concat(tables, names=["treatment"]).reset_index()
        studied = wording.listing([f"{sizes[name]} ({name})" for name in TREATMENTS])
        note = f"From the founders to the survivors, in those that lasted of {studied}."
        found.sheets.append(
            Sheet("selection", "Selection against drift", table, note, headings=P_VALUES)
        )
