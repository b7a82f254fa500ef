"""A user's own rules for the ecology."""
