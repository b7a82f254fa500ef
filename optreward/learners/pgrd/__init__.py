"""A planner that adapts its own reward by policy gradient."""
