"""Running other programs: their pipes, what they print, and leaving none behind."""
