"""Each paper's claims, tested by calls of the API."""

from optreward.papers.reproduction import reproduce

__all__ = ["reproduce"]
