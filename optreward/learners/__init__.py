"""Learners in Numba, and the tabular problem that puts one in a domain."""
