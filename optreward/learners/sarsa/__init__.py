"""SARSA(lambda) with a table."""
