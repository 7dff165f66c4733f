"""Reproductions of the two papers' experiments, and the evaluation of the convoy agent."""
