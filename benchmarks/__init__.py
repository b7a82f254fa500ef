"""Measurements of the targets. `python3 run.py benchmark` prints them all."""
