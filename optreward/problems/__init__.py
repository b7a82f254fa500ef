"""The one operation that every kind provides: candidates x lifetimes -> fitness."""
