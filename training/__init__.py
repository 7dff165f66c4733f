"""Training and evaluation of the `adaptive` estimator's network."""
