"""Means of lifetimes and their intervals, and the dealing of environments to lifetimes."""
