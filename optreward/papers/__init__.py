"""Each paper's claims, tested by calls of the API."""

from optreward.papers.reproducing import reproduce

__all__ = ["reproduce"]
