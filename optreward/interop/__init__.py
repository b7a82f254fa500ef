"""Gymnasium's environments as domains, and domains as its environments."""
