"""The opponent model: a particle filter whose only inputs are the map and the exchanged offers."""
