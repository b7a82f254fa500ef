"""Learners that approximate their values or their policy, with networks or with tiles."""

from optreward.learners.approximate.settings import DQN, DeepPPO, TileQ

__all__ = ["DQN", "DeepPPO", "TileQ"]
