"""The back ends for the CPU."""
