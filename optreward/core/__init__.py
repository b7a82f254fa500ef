"""What every layer shares: the problem protocol, random streams, estimates and errors."""
