"""The back end that lives one lifetime at a time, for learners with networks or tiles."""
