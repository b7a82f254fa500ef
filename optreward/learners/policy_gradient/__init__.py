"""The learners with a table of softmax policies: REINFORCE, actor-critic and PPO."""
