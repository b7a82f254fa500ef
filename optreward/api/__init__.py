"""Each command as a function, in a file of its name."""
