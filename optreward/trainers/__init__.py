"""What runs in a worker process to train one lifetime with a user's own code."""
