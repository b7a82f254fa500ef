"""Which inherited weight is largest, and which goes with offspring, in words."""

import numpy as np
import pandas as pd

from optreward.analysis.means import Sample
from optreward.analysis.pooled_tables import UNNAMED
from optreward.estimation.estimates import LEVEL
from optreward.reports.wording import count, number, with_interval
from optreward.runs import StoredRun

TREATMENTS_TOLD = 5


def lead(run: StoredRun) -> list[str]:
    """A few sentences for each treatment."""
    if "channels" not in run.record["written"]:
        return []
    by_log = run.table("by_log").pivot(index="log", columns="channel", values="corr_offspring")
    if not run.has("by_treatment"):
        return _sentences("", run.channels, by_log, len(run.channels))
    table = run.table("by_treatment")
    told = []
    treatments = np.array([name or UNNAMED for name in run.record["treatments"]])[by_log.index]
    for name, rows in list(table.groupby("treatment", sort=False))[:TREATMENTS_TOLD]:
        logs = by_log[treatments == name]
        sentences = _sentences(f" under {name}", rows.set_index("channel"), logs, len(table))
        if sentences:
            told.append(" ".join(sentences))
    return told


def _sentences(where: str, channels: pd.DataFrame, by_log: pd.DataFrame, tests: int) -> list[str]:
    """The largest weight, and the largest correlation, which was picked among so many `tests`.

    `by_log` has each log's correlations.
    """
    if channels["corr_offspring"].isna().all():
        return []
    sizes = channels["mean_abs_weight"]
    size = f"a mean absolute value of {number(sizes.max())}"
    if len(channels) > 1:
        weights = count(len(channels), "inherited weight")
        largest = f"Of {weights}{where}, {sizes.idxmax()} is the largest in size, with {size}."
    else:
        largest = f"The only inherited weight{where} is {sizes.idxmax()}, with {size}."
    name = str(channels["corr_offspring"].abs().idxmax())
    columns = {"mean": "corr_offspring", "low": "corr_offspring_low", "high": "corr_offspring_high"}
    row = {key: channels[column][name] for key, column in columns.items()}
    correlation = {key: None if pd.isna(value) else value for key, value in row.items()}
    doubt = _doubt(correlation["low"], correlation["high"], by_log[name], tests)
    return [
        largest,
        f"The one that goes most with offspring is {name}, by a correlation of "
        f"{with_interval(correlation)}{doubt}.",
    ]


def _doubt(low: float | None, high: float | None, by_log: "pd.Series[float]", tests: int) -> str:
    """A clause of caution. A correlation over many logs counts only if single logs show it too."""
    singles = by_log.dropna().to_numpy()
    if low is None or high is None or low <= 0 <= high:
        return ", which could be chance"
    between = ", which may come from the differences between logs"
    if singles.size < 2:
        return between
    sign = np.sign(low)

    def is_shown(level: float) -> bool:
        interval = Sample.of(sign * singles).mean(level)
        return bool(interval.low[0] > 0)

    if not is_shown(LEVEL):
        return f"{between}: within a log it averages {number(singles.mean())}"
    if not is_shown(1 - (1 - LEVEL) / tests):
        return ", which could be chance among so many weights"
    return ""
