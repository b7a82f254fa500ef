"""The back end that lives one lifetime at a time, for learners with networks or tiles.

Read `life.py` for the words, `environment_steps.py` for a step, and `program.py` for what a
learner adds.
"""
