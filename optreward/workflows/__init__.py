"""The steps of a run, for any kind of problem: choose, confirm, explain; or evolve."""
