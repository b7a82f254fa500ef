"""Compiling the methods of a user's class: a simulator, or rules for the ecology."""
