"""Executors run units of work and know nothing of what the units mean."""
