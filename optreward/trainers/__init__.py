"""What runs in a worker process, and below it, to train one lifetime with a user's own code."""
