"""Run folders: written by one driver, resumable, and readable without the code that made them."""

from optreward.runs.run import StoredRun

__all__ = ["StoredRun"]
