"""Q-learning with tile coding."""
