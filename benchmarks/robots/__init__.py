"""Simulators whose rewards have many terms in very different units, as a robot's has."""
