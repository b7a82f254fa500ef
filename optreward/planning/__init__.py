"""Dynamic programming on a domain's tables: what an agent that knew them could do."""
