"""What agents live in, as the engine meets it: a domain's tables, or dynamics that are stepped."""
