"""Spaces of rewards, and rewards that users give."""
