"""The default negotiator's planner. docs/default-negotiator.md describes the method."""
