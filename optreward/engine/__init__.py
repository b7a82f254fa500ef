"""What lives a batch of lifetimes: one call, one schedule and one form of results."""
