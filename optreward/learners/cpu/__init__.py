"""The back end that lives tabular lifetimes on a CPU, side by side in the lanes of vectors."""
