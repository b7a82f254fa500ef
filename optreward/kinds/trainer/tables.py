"""The tables trainings and curves, which a trainer's run writes when it ends."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from optreward.kinds.trainer.attempts import Training
from optreward.rewards.space import Space
from optreward.runs.folder import Folder
from optreward.runs.trainings import Record


def write_tables(
    folder: Folder,
    space: Space,
    trainings: Sequence[Training],
    records: Sequence[Record],
    counted: Container[str],
) -> None:
    """`counted` has the keys of the trainings that are their lifetimes' results."""
    facts = ("purpose", "lifetime", "seed", "fitness", "failure", "traceback", "stopped")
    table: dict[str, Any] = {
        name: [record[name] for record in records] for name in (*facts, "seconds", "log")
    }
    table["retry"] = [training.retry for training in trainings]
    table["counted"] = [training.key in counted for training in trainings]
    table |= space.decode(np.array([training.row for training in trainings]))
    numbers = pd.DataFrame([record["numbers"] for record in records])
    taken = {*table, *numbers}
    others = {}
    for name, values in numbers.items():
        column = str(name)
        if name in table:
            while column in taken:
                column = f"own_{column}"
        others[column] = values
    folder.write_table("trainings", table | others)
    folder.note(numbers=list(others))
    curves = [np.reshape(record["curve"], (-1, 2)) for record in records]
    steps, fitness = np.vstack(curves).T
    training = pa.array(np.repeat(np.arange(len(curves)), list(map(len, curves))))
    folder.write_table("curves", {"training": training, "step": steps, "fitness": fitness})
