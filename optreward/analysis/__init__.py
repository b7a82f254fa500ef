"""Questions answered from the tables of a run."""
