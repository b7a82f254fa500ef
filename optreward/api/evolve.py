"""`evolve`: worlds in which agents inherit a reward, learn from it, and breed or die."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from optreward.analysis.survival import by_strategy
from optreward.core.errors import InputError, quote
from optreward.kinds.capabilities import Evolves
from optreward.kinds.registry import resolve
from optreward.reports.run import Run
from optreward.spec.reader import Source
from optreward.workflows.evolve import EvolvingWorlds
from optreward.workflows.lifecycle import Options, finish, running
from optreward.workflows.world_costs import of_worlds


def evolve(
    spec: Source = "ecology",
    *,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
) -> Run:
    """Run each of `evolution.strategies` in `evolution.replicates` worlds.

    The same `out` resumes, also with other `evolution.steps` or `evolution.replicates`.
    The arguments are as for `search`.
    """
    options = Options(out, workers, ray, progress)
    experiment = resolve(spec, settings)
    if not isinstance(experiment, Evolves):
        raise InputError(
            f"evolve runs the ecology, but this spec is for {quote(experiment.spec.title)}. Use "
            "the preset 'ecology', or search this domain with search.method = 'genetic'."
        )
    experiment.check_worlds()
    worlds = experiment.worlds()
    steps = len(worlds.evolution.strategies) * worlds.evolution.replicates * worlds.evolution.steps
    facts = {"genes": worlds.logged_genes, "tables": [*worlds.logs, "survivors"]}
    with running("evolve", experiment, facts, steps, partial(of_worlds, worlds), options) as going:
        folder, executor, meter, bulletin = going
        meter.begin("evolving")
        evolving = EvolvingWorlds(worlds, folder.path, executor, meter)
        bulletin.facts = evolving.so_far
        rows = evolving.run()
        table = pd.DataFrame(rows)
        folder.write_table("replicates", table)
        return finish(folder, {"replicates": rows, "strategies": by_strategy(table)})
