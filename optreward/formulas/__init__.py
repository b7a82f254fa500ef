"""Rewards as formulas: reading and printing them, and working out what they pay."""
