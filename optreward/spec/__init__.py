"""Specs: reading them, checking their sections, and writing them."""
