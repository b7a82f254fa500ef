"""Tabular domains: the interface, its enumeration into arrays, and the built-in ones."""

from optreward.domains.grid import MOVES, Cell, Grid, Picture
from optreward.domains.interface import Domain, Outcome, Preset

__all__ = ["MOVES", "Cell", "Domain", "Grid", "Outcome", "Picture", "Preset"]
