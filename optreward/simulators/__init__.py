"""Domains that are stepped and never enumerated: the class that users write, and its compiler."""
