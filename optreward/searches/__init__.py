"""Searches ask for candidates to be scored and are told the fitness. They do nothing else."""
