"""What every layer shares: errors, settings, hashes, and small text files."""
