"""The alternating offers protocol, its channel and its events. Independent of either game."""
