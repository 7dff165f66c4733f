"""The `adaptive` estimator's feature extraction and value network."""
