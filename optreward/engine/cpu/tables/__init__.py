"""The back end that steps learners with tables side by side, in the lanes of vectors.

Read `lanes.py` for the words, `loop.py` for the loop, and `program.py` for what a learner adds.
"""
