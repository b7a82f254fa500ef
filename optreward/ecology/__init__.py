"""Ackley and Littman's world of plants, agents and carnivores, in which rewards are inherited."""
