"""`slurm`: the batch script that runs a command on a SLURM cluster."""

from importlib import resources


def slurm() -> str:
    """The text of `slurm.sh`, to save and give to `sbatch` with any optreward command."""
    return resources.files("optreward").joinpath("execution/slurm.sh").read_text("utf-8")
