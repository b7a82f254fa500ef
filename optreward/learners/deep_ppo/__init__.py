"""PPO with networks."""
